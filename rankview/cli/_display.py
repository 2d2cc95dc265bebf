"""Results as text for a terminal."""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from rankview import _progress, storage
from rankview._progress import log
from rankview.errors import first_few, plural
from rankview.evaluation import NO_RELEVANT_WORDS, baseline_titles
from rankview.features import FeatureConfig
from rankview.records import KIND_TITLES
from rankview.records.checks import describe_finding, describe_place

_SHOWN_FILES = 8


def show(text: str) -> None:
    with _progress.surviving_closed_pipe(sys.stdout), storage.failing_as("standard output"):
        print(text, flush=True)


def warn(message: str) -> None:
    log.warning("%s", message)


def table(rows: Sequence[Sequence[Any]], numeric_from: int = 99) -> str:
    """Aligned columns. Control characters in users' names are shown, not sent to the terminal."""
    cells = [
        [text if (text := str(cell)).isprintable() else repr(text) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if at >= numeric_from else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in cells
    )


def config_table(config: FeatureConfig) -> str:
    """Features with the same declaration share a line."""
    groups = defaultdict(list)
    places = {"context": config.context, "examples": config.examples, "label": [config.label]}
    for place, features in places.items():
        for f in filter(None, features):
            default = "" if f.default_value is None else repr(f.default_value)
            role, length = ("", "") if place == "label" else (f.role, f.length or "any")
            groups[place, f.dtype, role, length, default].append(f.name)
    header = ("place", "type", "role", "length", "default", "names")
    return table([header, *((*key, first_few(names, 8)) for key, names in groups.items())])


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


def _span(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return ""
    return _number(low) if low == high else f"{_number(low)} to {_number(high)}"


def inspection(result: dict[str, Any]) -> str:
    files = result["files"]
    compressions = Counter(file["compression"] for file in files)
    overview = [
        ("Files", f"{len(files):,}, {sum(file['bytes'] for file in files) / 1e6:,.2f} MB"),
        *(("", file["path"]) for file in files[:_SHOWN_FILES]),
        *([("", f"and {len(files) - _SHOWN_FILES:,} more")] if len(files) > _SHOWN_FILES else []),
        ("Kind", KIND_TITLES.get(result["kind"], result["kind"] or "unknown")),
        ("Compression", ", ".join(compressions)),
        ("Records", f"{result['records']:,}"),
        ("Documents", f"{result['documents']:,}"),
    ]
    if sizes := result["list_sizes"]:
        overview.append(
            ("List sizes", ", ".join(f"{name} {_number(size)}" for name, size in sizes.items()))
        )
    labels = [f"{label}: {count:,}" for label, count in result["labels"].items()]
    overview.append(
        (
            "Label",
            f"{result['label']} ({first_few(labels)})"
            if result["label"]
            else "none found; name it with --label",
        )
    )
    features = [
        (
            f["name"][:60],
            f["place"],
            f["dtype"] or "empty",
            _span(f["min_length"], f["max_length"]),
            "<0.1%" if 0 < f["missing"] < 0.001 else f"{f['missing']:.1%}",
            _span(f["min"], f["max"]),
        )
        for f in result["features"]
    ]
    notes = [f"note: {note}" for note in result["notes"][:_SHOWN_FILES]]
    notes += [f"error: {describe_finding(error)}" for error in result["errors"][:_SHOWN_FILES]]
    header = ("feature", "place", "type", "length", "missing", "range")
    return "\n\n".join(
        filter(
            None,
            [table(overview), table([header, *features]) if features else "", "\n".join(notes)],
        )
    )


def verification(result: dict[str, Any]) -> str:
    groups = defaultdict(list)
    for finding in result["findings"]:
        groups[finding["severity"], finding["message"]].append(finding)
    lines = []
    for (severity, _), (first, *others) in groups.items():
        lines.append(f"{severity}: {describe_finding(first)}")
        lines += [
            f"  also in {describe_place(other)}, {plural(other['count'], 'time')}"
            for other in others
        ]
    severities = Counter(finding["severity"] for finding in result["findings"])
    checked = ", ".join(plural(result[f"{noun}s"], noun) for noun in ("file", "record", "document"))
    lines.append(
        f"{checked}: {plural(severities['error'], 'error')}, "
        f"{plural(severities['warning'], 'warning')}"
    )
    if salvage := result.get("salvage"):
        kept, left = plural(salvage["kept"], "sound record"), f"{salvage['left_behind']:,}"
        lines.append(
            f"Copied {kept} to {salvage['folder']}, and left {left} behind (a damaged "
            "stretch counts as one)."
        )
    return "\n".join(lines)


def metrics(result: dict[str, Any]) -> str:
    counts = result["counts"].items()
    notes = (f"{c['lists_without_relevant']:,} of {c['lists']:,} in {split}" for split, c in counts)
    rule = NO_RELEVANT_WORDS[result["conventions"]["no_relevant"]]
    text = f"{_contest(result, result)}\nLists with nothing relevant {rule}: {', '.join(notes)}."
    for split, trec in result.get("trec", {}).items():
        titles = {"model": "the model"} | {
            k: t[0].lower() + t[1:] for k, t in baseline_titles(result).items()
        }
        figures = (
            f"{own[result['metric']]:.4f} for {titles[key]}"
            for key, own in trec["scorers"].items()
            if key in ("model", "baseline")
        )
        text += (
            f"\nIn {split}, the candidates hold {trec['recall']:.1%} of the relevant "
            "documents. Under "
            f"trec_eval's rules, {result['metric']} is {' and '.join(figures)}."
        )
    if "corrected" not in result:
        return text
    curve = ", ".join(f"{value:.2f}" for value in result["position_bias"][:10])
    return (
        f"On raw clicks, which favour the logged order:\n{text}\n\nCorrected for position:\n"
        f"{_contest(result, result['corrected'])}\nExamination by position: {curve}."
    )


def lead(value: float, interval: list[float]) -> str:
    return "{:+.4f} ({:+.4f} to {:+.4f})".format(value, *interval)


def _contest(result: dict[str, Any], figures: dict[str, Any]) -> str:
    names = list(dict.fromkeys([result["metric"], "ndcg@5", "mrr", "map"]))
    titles = {key: title[0].lower() + title[1:] for key, title in baseline_titles(result).items()}
    rows = [["", "", *names, f"lead in {names[0]} (95% interval)"]]
    for split, baselines in figures["baselines"].items():
        rows.append([split, "model", *(f"{figures[split][name]:.4f}" for name in names), ""])
        for key, values in (figures.get("parts", {}).get(split, {}) | baselines).items():
            shown = lead(values["lead"], values["lead_interval"])
            rows.append(["", titles[key], *(f"{values[name]:.4f}" for name in names), shown])
    return table(rows, 2)
