"""Turns the counts of a scan into warnings: what trains, but is probably not meant."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rankview.console import named
from rankview.errors import first_few, plural
from rankview.options import ColumnOptions
from rankview.records.checks._counts import FeatureKey, FeatureScan, FileScan, Sightings, total_rows
from rankview.records.checks._findings import Finding, warning_at
from rankview.records.io import _kinds

# The message and the remedy of each code.


class _Sighting(NamedTuple):
    """A tally, and the file that it is of."""

    scan: FileScan
    tally: Sightings


def warnings_of(
    splits: Mapping[str, Sequence[FileScan]],
    features: Mapping[FeatureKey, FeatureScan],
    options: ColumnOptions,
) -> list[Finding]:
    """Returns the warnings, each counted over all files.

    `features` is what `merged_features` gives for the scans of all splits.
    """
    scans = [scan for split in splits.values() for scan in split]
    has_label = options.label is not None and FeatureKey(options.label, False) in features
    if options.other_labels:  # The scan counts by the first, which says little of their sum.
        has_label = False
    inputs = _model_inputs(features, options)
    return [
        *_list_warnings(scans, has_label),
        *_not_finite_values(scans, inputs),
        *_constant_features(scans, inputs, options),
        *_repeated_queries(splits),
        *_shared_groups(splits),
    ]


def _model_inputs(
    features: Mapping[FeatureKey, FeatureScan], options: ColumnOptions
) -> dict[FeatureKey, FeatureScan]:
    """Returns the features that a model would read."""
    not_inputs = options.not_inputs
    inputs = {key: seen for key, seen in features.items() if key.name not in not_inputs}
    if not options.config:
        return inputs
    declared = {feature.name for feature, _ in options.config.placed() if feature.is_input}
    return {key: seen for key, seen in inputs.items() if key.name in declared}


def _sightings(scans: list[FileScan], key: FeatureKey, tally_key: str | int) -> list[_Sighting]:
    """Returns one of a feature's tallies from each file that has it."""
    return [
        _Sighting(scan, scan.features[key].tallies[tally_key])
        for scan in scans
        if key in scan.features and tally_key in scan.features[key].tallies
    ]


def _warning_over(sightings: list[_Sighting], code: str, message: str, remedy: str) -> Finding:
    """Returns a warning with the place of the first sighting, and the count of them all."""
    count = sum(sighting.tally.count for sighting in sightings)
    return _warning_counting(count, sightings[0], code, message, remedy)


def _warning_counting(
    count: int, sighting: _Sighting, code: str, message: str, remedy: str
) -> Finding:
    """Returns a warning with the place of a sighting, and a count of its own."""
    return warning_at(sighting.scan, Sightings(count, sighting.tally.first), code, message, remedy)


def _list_warnings(scans: list[FileScan], has_label: bool) -> Iterator[Finding]:
    """Yields the lists and documents that teach little or nothing."""
    texts = (_about_lists() | _about_labels()) if has_label else _about_lists()
    scans_of_lists = [scan for scan in scans if scan.kind != _kinds.EXAMPLE]
    for code, (message, remedy) in texts.items():
        # Flat rows are not lists yet, so only what is said of a document holds for them.
        concerned = scans if code == "missing_label" else scans_of_lists
        sightings = [
            _Sighting(scan, scan.problems[code]) for scan in concerned if code in scan.problems
        ]
        if not sightings:
            continue
        if code == "single_document" and sightings[0].scan.looks_transposed():
            remedy = _kinds.transposed_hint()
        yield _warning_over(sightings, code, message, remedy)


def _not_finite_values(
    scans: list[FileScan], inputs: Mapping[FeatureKey, FeatureScan]
) -> Iterator[Finding]:
    keys = [key for key, seen in inputs.items() if "not_finite" in seen.tallies]
    if not keys:
        return
    sightings = []
    for key in keys:
        sightings += _sightings(scans, key, "not_finite")
    message = f"NaN or infinite values in {first_few(repr(key.name) for key in keys)}"
    yield _warning_over(sightings, "not_finite", message, "The model treats them as missing.")


def _constant_features(
    scans: list[FileScan], inputs: Mapping[FeatureKey, FeatureScan], options: ColumnOptions
) -> Iterator[Finding]:
    """Yields one warning for all the features that have the same values in every row."""
    rows = total_rows(scans)
    declared = options.config.examples if options.config else ()
    # Where nobody clicks a document twice, some of these never vary.
    counted = {feature.name for feature in declared if feature.is_history}
    constant = []
    for key, seen in inputs.items():
        row_count = rows[key.in_context]
        if (
            row_count > 1
            and seen.present == row_count
            and not seen.varies
            and key.name not in counted
        ):
            constant.append(key)
    if not constant:
        return
    first_key = constant[0]
    sighting = _sightings(scans, first_key, inputs[first_key].dtypes[0])[0]
    names = first_few(repr(key.name) for key in constant)
    message = f"{plural(len(constant), 'constant feature')}: {names}"
    remedy = "They teach nothing; check how they are made."
    yield _warning_counting(len(constant), sighting, "constant_feature", message, remedy)


def _repeated_queries(splits: Mapping[str, Sequence[FileScan]]) -> Iterator[Finding]:
    """Yields the queries that are in several records of a split, or in two splits."""
    has_texts = all(
        any(scan.query_texts) for scans in splits.values() for scan in scans if scan.queries
    )
    for (first_split, split), (scan, tally) in _find_repeats(splits, has_texts).items():
        query = tally.detail.decode(errors="backslashreplace")
        subject = f"query {query!r:.80}"
        if split == first_split:
            message = f"{subject} is in several records"
            yield warning_at(scan, tally, "repeated_query", message, "Each counts as its own list.")
        else:
            message = f"{subject} is in both {first_split} and {split}"
            remedy = "That flatters the metrics: split by query."
            if not has_texts:
                remedy += " If ids only count up within each file, ignore this."
            yield warning_at(scan, tally, "query_overlap", message, remedy)


def _shared_groups(splits: Mapping[str, Sequence[FileScan]]) -> Iterator[Finding]:
    """Yields the groups that are in two splits, though their lists have different ids."""
    first_split_of: dict[bytes, str] = {}
    shared: dict[tuple[str, str], dict[bytes, _Sighting]] = {}
    for split, scans in splits.items():
        for scan in scans:
            for group, spot in scan.groups.items():
                first_split = first_split_of.setdefault(group, split)
                if first_split != split:
                    sightings = shared.setdefault((first_split, split), {})
                    sightings.setdefault(group, _Sighting(scan, Sightings(1, spot)))
    for (first_split, split), sightings in shared.items():
        example = next(iter(sightings)).decode(errors="backslashreplace")
        message = f"group {example!r:.80} is in both {first_split} and {split}"
        remedy = f"That flatters the metrics: split by group, or by time with {named('time')}."
        yield _warning_over(list(sightings.values()), "group_overlap", message, remedy)


def _find_repeats(
    splits: Mapping[str, Sequence[FileScan]], has_texts: bool
) -> dict[tuple[str, str], _Sighting]:
    """Tallies the queries that come again, by the split of their first record and of the later.

    Ids often start again in each file, so with `has_texts` one id with two texts is two queries.
    """
    first_split_of: dict[bytes, str] = {}
    repeats: dict[tuple[str, str], _Sighting] = {}
    for split, scans in splits.items():
        for scan in scans:
            for index, query in enumerate(scan.queries):
                identity = b"%s:%x" % (query, scan.query_texts[index]) if has_texts else query
                if identity not in first_split_of:
                    first_split_of[identity] = split
                    continue
                pair = (first_split_of[identity], split)
                if pair not in repeats:
                    repeats[pair] = _Sighting(scan, Sightings(0, scan.query_spot(index), query))
                repeats[pair].tally.count += 1
    return repeats


def _about_lists() -> dict[str, tuple[str, str]]:
    """Returns a message and a remedy for each code."""
    return {
        "empty_list": ("a list has no documents", "It teaches nothing; consider leaving it out."),
        "single_document": (
            "a list has one document",
            "It has no order to learn; check the query ids.",
        ),
        "repeated_document": (
            "a list repeats a document id",
            "Keep one row for each document. If the list is several searches, name what tells "
            f"them apart, as in {named('query', ['query', 'session_id'])}.",
        ),
    }


def _about_labels() -> dict[str, tuple[str, str]]:
    return {
        "nothing_relevant": (
            "a list has nothing relevant",
            f"It counts as 0 in metrics; {named('no_relevant')} changes that.",
        ),
        "missing_label": ("a document has no label", "Training and metrics leave it out."),
    }
