"""Turns the counts of a scan into errors and warnings, each with its place and remedy."""

import dataclasses
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rankview.column_options import ColumnOptions
from rankview.errors import first_few, plural, suggest
from rankview.features import Feature, is_sparse
from rankview.records.checks._logged_ranks import logged_ranks
from rankview.records.checks._scan import FeatureScan, FileScan, Key, Spot, Tally, merged_features
from rankview.records.io import _kinds
from rankview.records.io._framing import Damage, place
from rankview.records.io._writer import length_problem

LABEL_ERRORS = {
    "negative_label": (
        "a label is negative, which TF-Ranking takes for padding",
        "Shift the labels to start at 0, or leave the label out.",
    ),
    "nan_label": ("a label is NaN or infinite", "Leave the label out where there is none."),
    "multiple_labels": ("a document has several labels", "Keep one."),
}
_WEIGHT_ERRORS = {"negative": "negative", "not_finite": "NaN or infinite"}
_LIST_WARNINGS = {
    "empty_list": ("a list has no documents", "It teaches nothing; consider leaving it out."),
    "single_document": (
        "a list has one document",
        "It has no order to learn; check the query ids.",
    ),
    "repeated_document": (
        "a list repeats a document id",
        "Keep one row for each document. If the list is several searches, name what tells them "
        "apart, as in --query query,session_id.",
    ),
}
_LABEL_WARNINGS = {
    "nothing_relevant": (
        "a list has nothing relevant",
        "It counts as 0 in metrics; --no-relevant changes that.",
    ),
    "missing_label": ("a document has no label", "Training and metrics leave it out."),
}
_LEAK_MIN_LISTS, _LEAK_SHARE = 20, 0.98  # Fewer lists can be separated by chance.


@dataclasses.dataclass(frozen=True)
class Finding:
    severity: str
    code: str
    message: str
    remedy: str
    file: str
    record: int | None = None
    offset: int | None = None
    count: int = 1


def _at(
    severity: str, code: str, scan: FileScan, tally: Tally, message: str, remedy: str
) -> Finding:
    return Finding(severity, code, message, remedy, scan.path, *tally.first, tally.count)


def findings_of(splits: Mapping[str, Sequence[FileScan]], options: ColumnOptions) -> list[Finding]:
    """Errors, grouped within each file, then warnings, grouped over all files."""
    scans = [scan for split in splits.values() for scan in split]
    features = merged_features(scans)
    errors = [finding for scan in scans for finding in _file_errors(scan, features, options)]
    errors += [*_mixed_files(scans), *_undeclared(scans, features, options)]
    errors = errors or list(_nothing_to_learn(scans, features, options))
    warnings = [
        *_list_warnings(scans, (options.label, False) in features),
        *_feature_warnings(scans, features, options),
        *_query_warnings(splits),
    ]
    return errors + warnings


def looks_transposed(scan: FileScan) -> bool:
    per_document = [found for (_, in_context), found in scan.features.items() if not in_context]
    return (
        scan.kinds[0] == _kinds.SEQUENCE_EXAMPLE
        and max(scan.sizes, default=0) == 1
        and all(max(found.lengths, default=2) > 1 for found in per_document)
    )


def _file_errors(
    scan: FileScan, features: dict[Key, FeatureScan], options: ColumnOptions
) -> Iterator[Finding]:
    for code, tally in scan.problems.items():
        if isinstance(tally.detail, Damage):
            message, remedy = tally.detail.cause, tally.detail.remedy
        elif code == "unparsed":
            message, _, remedy = tally.detail.rpartition(". ")
        elif code == "mixed_kinds":
            message = f"a record is {tally.detail} in a file of {_kinds.KIND_TITLES[scan.kinds[0]]}"
            remedy = "Write each kind to its own files."
        elif code == "uneven_steps":
            message, remedy = tally.detail, _kinds.UNEVEN_REMEDY
        elif code in LABEL_ERRORS:
            message, remedy = LABEL_ERRORS[code]
            if code == "multiple_labels" and looks_transposed(scan):
                remedy = _kinds.TRANSPOSED_HINT
        else:
            continue
        yield _at("error", code, scan, tally, message, remedy)

    declared = dict(_declared(scan, options))
    for key, found in scan.features.items():
        name = key[0]
        if unusual := found.tallies.get("unusual"):
            message = f"feature {name!r} is encoded in a way that TensorFlow misreads or refuses"
            remedy = "Parse the record with a protobuf library and serialize it again."
            yield _at("error", "unusual_encoding", scan, unusual, message, remedy)
        for fault, words in _WEIGHT_ERRORS.items() if name in options.weights else ():
            if seen := found.tallies.get(fault):
                message = f"weight {name!r} is {words}"
                yield _at("error", "bad_weight", scan, seen, message, "Make it 0 or more.")
        if key in declared:
            continue
        for dtype in found.dtypes:
            tally, usual = found.tallies[dtype], features[key].dtypes[0]
            if key == (options.label, False) and dtype == "string":
                message = f"label {name!r} holds strings"
                yield _at("error", "text_label", scan, tally, message, "Write labels as numbers.")
            elif dtype != usual:
                message = f"feature {name!r} holds {dtype} values here and {usual} elsewhere"
                remedy = "Write it with one type everywhere."
                yield _at("error", "type_change", scan, tally, message, remedy)
    for key, feature in declared.items():
        if key in features:
            yield from _mismatches(scan, key, feature, is_label=feature.name == options.label)


def _declared(scan: FileScan, options: ColumnOptions) -> Iterator[tuple[Key, Feature]]:
    is_flat = scan.kinds[0] == _kinds.EXAMPLE  # Its context features stand among the others.
    for feature, in_context in options.config.placed() if options.config else ():
        yield (feature.name, in_context and not is_flat), feature


def _mismatches(scan: FileScan, key: Key, feature: Feature, is_label: bool) -> Iterator[Finding]:
    found = scan.features.get(key) or FeatureScan({}, scan.first_row.get(key[1]))

    def error(tally: Tally, problem: str) -> Finding:
        message, _, remedy = f"feature {feature.name!r} {problem}".rpartition(". ")
        if looks_transposed(scan):
            remedy = _kinds.TRANSPOSED_HINT
        return _at("error", "config_mismatch", scan, tally, message, remedy)

    for dtype in found.dtypes:
        if dtype != feature.stored_dtype:
            yield error(
                found.tallies[dtype],
                f"is declared {feature.stored_dtype} but holds {dtype} values. "
                f"Declare it as {dtype} in the feature config, or rewrite the data.",
            )
    if indivisible := found.tallies.get("indivisible"):
        problem = f"holds bytes that do not divide into {feature.bytes_of}. Check its bytes_of."
        yield error(indivisible, problem)
    by_length = {length: found.tallies[length] for length in found.lengths}
    if found.first_gap:
        by_length[0] = Tally(scan.rows(key[1]) - found.present, found.first_gap)
    misfits = [length for length in by_length if length_problem(feature, length) and not is_label]
    for too_many in (False, True):
        if side := [length for length in misfits if (length > (feature.length or 0)) == too_many]:
            first = min(side, key=lambda length: by_length[length].first)
            tally = Tally(sum(by_length[length].count for length in side), by_length[first].first)
            yield error(tally, str(length_problem(feature, first)))


def _mixed_files(scans: list[FileScan]) -> Iterator[Finding]:
    telling = [scan for scan in scans if len(scan.kinds) < len(_kinds.KINDS)]
    votes = Counter(scan.kinds[0] for scan in telling)
    usual = max(votes, key=votes.__getitem__, default=_kinds.ELWC)
    for scan in telling:
        if usual not in scan.kinds:
            titles = _kinds.KIND_TITLES[scan.kinds[0]], _kinds.KIND_TITLES[usual]
            message = "the file holds {} records and the others {}".format(*titles)
            tally = Tally(scan.records, Spot(1, 0))
            yield _at("error", "mixed_kinds", scan, tally, message, "Use one kind at a time.")


def _undeclared(
    scans: list[FileScan], features: dict[Key, FeatureScan], options: ColumnOptions
) -> Iterator[Finding]:
    """Features that were asked for and are in no record."""
    readable = [scan for scan in scans if scan.lists]
    if not readable:
        if scans and not any(scan.problems for scan in scans):
            yield Finding(
                "error", "no_records", "there are no records", "Check the path.", scans[0].path
            )
        return
    wanted = [key for key, f in _declared(readable[0], options) if not is_sparse(f)]
    if options.label:
        wanted.append((options.label, False))
    for name in () if options.config else options.given("log").values():
        wanted.append((name, (name, True) in features))
    for name, in_context in dict.fromkeys(wanted):
        if (name, in_context) in features:
            continue
        if (name, not in_context) in features:
            remedy = f"It is stored under {'examples' if in_context else 'context'}: move it there."
        else:
            remedy = suggest(name, [known for known, _ in features])
        tally = Tally(sum(scan.lists for scan in scans), readable[0].first_row[True])
        message = f"feature {name!r} is in no record"
        yield _at("error", "absent_feature", readable[0], tally, message, remedy)


def _nothing_to_learn(
    scans: list[FileScan], features: dict[Key, FeatureScan], options: ColumnOptions
) -> Iterator[Finding]:
    unused = set(options.not_inputs)
    unused |= (
        {f.name for f, _ in options.config.placed() if not f.is_input} if options.config else set()
    )
    has_input = any(
        not shared and name not in unused and found.present
        for (name, shared), found in features.items()
    )
    for scan in [scan for scan in scans if scan.documents and not has_input][:1]:
        message = "the documents have no feature to learn from"
        yield Finding(
            "error", "no_features", message, "Add features to the labels and ids.", scan.path
        )


def _overall(code: str, seen: list[tuple[FileScan, Tally]], message: str, remedy: str) -> Finding:
    scan, first = seen[0]
    total = Tally(sum(tally.count for _, tally in seen), first.first)
    return _at("warning", code, scan, total, message, remedy)


def _list_warnings(scans: list[FileScan], has_label: bool) -> Iterator[Finding]:
    for code, (message, remedy) in (
        _LIST_WARNINGS | (_LABEL_WARNINGS if has_label else {})
    ).items():
        seen = [(scan, scan.problems[code]) for scan in scans if code in scan.problems]
        if code != "missing_label":  # Flat rows are not lists yet.
            seen = [(scan, tally) for scan, tally in seen if scan.kinds[0] != _kinds.EXAMPLE]
        if seen:
            if code == "single_document" and looks_transposed(seen[0][0]):
                remedy = _kinds.TRANSPOSED_HINT
            yield _overall(code, seen, message, remedy)


def _feature_warnings(
    scans: list[FileScan], features: dict[Key, FeatureScan], options: ColumnOptions
) -> Iterator[Finding]:
    def seen(key: Key, what: str | int) -> list[tuple[FileScan, Tally]]:
        found = [(scan, scan.features[key].tallies) for scan in scans if key in scan.features]
        return [(scan, tallies[what]) for scan, tallies in found if what in tallies]

    not_inputs = options.not_inputs
    inputs = {key: found for key, found in features.items() if key[0] not in not_inputs}
    if options.config:
        used = {f.name for f, _ in options.config.placed() if f.is_input}
        inputs = {key: found for key, found in inputs.items() if key[0] in used}

    if odd := [key for key, found in inputs.items() if "not_finite" in found.tallies]:
        message = f"NaN or infinite values in {first_few(repr(name) for name, _ in odd)}"
        tallies = [item for key in odd for item in seen(key, "not_finite")]
        yield _overall("not_finite", tallies, message, "The model treats them as missing.")

    rows = {place: sum(scan.rows(place) for scan in scans) for place in (True, False)}
    constant = [
        k for k, found in inputs.items() if found.present == rows[k[1]] > 1 and not found.varies
    ]
    if constant:
        scan, tally = seen(constant[0], features[constant[0]].dtypes[0])[0]
        names = first_few(repr(name) for name, _ in constant)
        message = f"{plural(len(constant), 'constant feature')}: {names}"
        remedy = "They teach nothing; check how they are made."
        yield _at(
            "warning", "constant_feature", scan, Tally(len(constant), tally.first), message, remedy
        )

    has_position = options.position or (options.config and options.config.with_role("position"))
    for name, why in () if has_position else logged_ranks(scans, inputs, options.transposed):
        scan, tally = seen((name, False), 1)[0]
        message = f"feature {name!r} {why}, so it may tell where a document was shown"
        remedy = (
            "A model that reads it copies the old ranker. If the labels are clicks, pass "
            f"--position {shlex.quote(name)}."
        )
        yield _at("warning", "logged_rank", scan, Tally(1, tally.first), message, remedy)

    judged = sum(scan.lists_with_both for scan in scans)
    for key, found in inputs.items():
        separated = max(found.lists_above, found.lists_below)
        if judged >= _LEAK_MIN_LISTS and separated >= _LEAK_SHARE * judged:
            scan, tally = seen(key, 1)[0]
            message = (
                f"feature {key[0]!r} alone separates the relevant documents, so it may give "
                "the label away"
            )
            remedy = "Remove it unless it is known before ranking."
            yield _at("warning", "label_leak", scan, Tally(separated, tally.first), message, remedy)


def _query_warnings(splits: Mapping[str, Sequence[FileScan]]) -> Iterator[Finding]:
    """Ids often start again in each file, so one id with two texts is two queries."""
    homes: dict[bytes, str] = {}
    has_texts = all(any(s.query_texts) for scans in splits.values() for s in scans if s.queries)
    found: dict[tuple[str, str], tuple[FileScan, Tally]] = {}
    for split, scans in splits.items():
        for scan in scans:
            for index, query in enumerate(scan.queries):
                key = b"%s:%x" % (query, scan.query_texts[index]) if has_texts else query
                if key not in homes:
                    homes[key] = split
                    continue
                spot = Spot(*scan.query_spots[2 * index : 2 * index + 2])
                found.setdefault((homes[key], split), (scan, Tally(0, spot, query)))[1].count += 1
    for (home, split), (scan, tally) in found.items():
        subject = f"query {tally.detail.decode(errors='backslashreplace')!r:.80}"
        if home == split:
            message, remedy = f"{subject} is in several records", "Each counts as its own list."
            yield _at("warning", "repeated_query", scan, tally, message, remedy)
        else:
            message = f"{subject} is in both {home} and {split}"
            remedy = "That flatters the metrics: split by query."
            remedy += "" if has_texts else " If ids only count up within each file, ignore this."
            yield _at("warning", "query_overlap", scan, tally, message, remedy)


def describe_place(finding: Mapping[str, Any]) -> str:
    if finding["offset"] is not None:
        return place(finding["file"], finding["record"], finding["offset"])
    return finding["file"] + (f", list {finding['record']:,}" if finding["record"] else "")


def describe_finding(finding: Mapping[str, Any]) -> str:
    """A finding as one line."""
    repeats = finding["count"] > 1 and finding["code"] != "constant_feature"
    times = f" ({finding['count']:,} times)" if repeats else ""
    return f"{describe_place(finding)}: {finding['message']}{times}. {finding['remedy']}"
