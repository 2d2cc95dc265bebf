"""Before TFX is loaded: converts tables, infers the config, and refuses bad data at once."""

import dataclasses
import hashlib
import os
import re
from typing import NamedTuple

from rankview import _files
from rankview._version import __version__
from rankview.errors import DataError, UsageError
from rankview.features import Feature, FeatureConfig
from rankview.records import ScanOptions, findings_of, infer_config, raise_errors, scan_files
from rankview.tables import (
    CONFIG_FILE,
    TableOptions,
    are_tables,
    convert_groups,
    group_files,
    open_sources,
)

Groups = dict[str, list[str]]
_SPAN = re.compile(r"\{SPAN(?::\d+)?\}")


class Staged(NamedTuple):
    patterns: Groups
    config: FeatureConfig


def stage(
    paths: Groups, options: TableOptions, transposed: bool, work: str, served: FeatureConfig | None
) -> Staged:
    files = {group: _files.expand(found) for group, found in paths.items() if found}
    everything = [path for found in files.values() for path in found]
    if are_tables(everything):
        given = options.config
        if given and served:
            options = dataclasses.replace(options, config=_with_dropped(given, served))
        key = hashlib.sha256(
            repr((fingerprint(everything), files, options, __version__)).encode()
        ).hexdigest()[:16]
        folder = os.path.join(work, "converted", key)
        if not os.path.exists(folder):
            _files.remove(os.path.dirname(folder))  # Earlier conversions are already imported.
            sources = {group: open_sources(found, options) for group, found in files.items()}
            convert_groups(sources, folder, options)
        patterns = {group: [_literal(os.path.join(folder, group)) + "/*"] for group in files}
        return Staged(patterns, given or FeatureConfig.load(os.path.join(folder, CONFIG_FILE)))
    patterns = {group: [_literal(path) for path in found] for group, found in files.items()}
    return Staged(patterns, _checked_config(files, options, transposed))


def _with_dropped(config: FeatureConfig, served: FeatureConfig) -> FeatureConfig:
    """Keeps the columns that only the served model reads, so that it can be compared fairly."""
    taken = {name for f, _ in config.placed() for name in (f.name, *(f.columns or ()))}
    context, examples = (
        [
            Feature(f.name, f.dtype, bytes_of=f.bytes_of)
            for f in place
            if f.name not in (*taken, config.list_size) and f.is_input and not f.columns
        ]
        for place in (served.context, served.examples)
    )
    return dataclasses.replace(
        config, context=[*config.context, *context], examples=[*config.examples, *examples]
    )


def _checked_config(files: Groups, options: TableOptions, transposed: bool) -> FeatureConfig:
    if options.context or options.pack or options.weight or options.categorical or options.ignore:
        raise UsageError(
            "--context, --categorical, --ignore, --weight and --pack are for tables. For "
            "records, edit "
            "the features.yaml that `rankview inspect --write-features` writes, and pass "
            "--features."
        )
    config = options.config
    keys = [(options.label, config.label), (options.query, config.query_id)] if config else []
    for name, declared in keys:
        if name and name != getattr(declared, "name", None):
            raise UsageError(
                f"The config does not give {name!r} that role. Leave the option out, or "
                "edit the config."
            )
    names = ScanOptions(config, options.label, options.query, options.doc_id, transposed)
    names = names.completed(files["train"])
    scans = {group: scan_files(found, names) for group, found in files.items()}
    raise_errors(map(dataclasses.asdict, findings_of(scans, names)))
    return config or infer_config(
        [s for found in scans.values() for s in found], names, options.text
    )


def fingerprint(files: list[str]) -> str:
    """Finer than TFX's own, which misses a change within one second. Covers LibSVM's side files."""
    sides = [side for path in files for side in group_files(path) if _files.exists(side)]
    facts = [
        (_files.absolute(path), _files.size(path), _files.modified(path)) for path in files + sides
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _literal(path: str) -> str:
    """A pattern that matches this name alone, and is not taken for a folder."""
    folder, name = os.path.split(re.sub(r"([*?\[\\])", r"\\\1", _files.absolute(path)))
    return os.path.join(
        folder, name if "." in name or os.path.isdir(path) else f"{name[:-1]}[{name[-1]}]"
    )


def has_spans(paths: Groups) -> bool:
    marked = [bool(_SPAN.search(path)) for found in paths.values() for path in found]
    if any(marked) and not all(marked):
        raise UsageError("Put {SPAN} in every path or in none.")
    return any(marked)


def span_files(pattern: str) -> dict[int, list[str]]:
    """The files of each span that a path with {SPAN} stands for."""
    before, after = _SPAN.split(_files.absolute(pattern), maxsplit=1)
    spans: dict[int, list[str]] = {}
    for path in _files.matches(f"{before}*{_SPAN.sub('*', after)}"):
        head = re.escape(before).replace(r"\*", "[^/]*?")
        if number := re.match(rf"{head}(\d+)", path):
            spans.setdefault(int(number[1]), []).append(path)
    if not spans:
        raise DataError(f"{pattern}: no file matches. Check the path.")
    return dict(sorted(spans.items()))
