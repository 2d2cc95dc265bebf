"""The feature config that follows from what was seen in the data."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from rankview._progress import log
from rankview.column_options import ColumnOptions
from rankview.errors import DataError, suggest
from rankview.features import (
    MAX_LENGTH,
    Feature,
    FeatureConfig,
    looks_like_id,
    looks_like_text,
    unused_name,
    with_log_roles,
)
from rankview.records.checks._scan import FileScan, merged_features


class FeatureSummary(NamedTuple):
    """One feature or column, over all rows."""

    dtype: str
    lengths: Sequence[int]  # The different numbers of values that a row has.
    is_list: bool
    is_complete: bool
    share_with_spaces: float
    lowest: float | None


def infer_feature(name: str, seen: FeatureSummary, role: str | None = None) -> Feature:
    """A declaration under which every row decodes. Without a `role`, it is guessed."""
    if role is None and seen.dtype != "float32" and looks_like_id(name):
        role = "categorical"  # Not a quantity; values that do not recur get no embedding.
    if role is None and seen.dtype == "string" and looks_like_text(name, seen.share_with_spaces):
        role = "text"
    is_bag = seen.is_list and (role == "categorical" or seen.dtype == "string")
    if role == "text" or is_bag or len(seen.lengths) > 1 or seen.lengths[0] > MAX_LENGTH:
        return Feature(name, seen.dtype, role=role)
    default = None if seen.is_complete else _missing_value(seen.dtype, seen.lowest)
    return Feature(name, seen.dtype, default, seen.lengths[0], role=role)


def _missing_value(dtype: str, lowest: float | None) -> float | int | str:
    """A default that no stored value equals, so that missing stays distinct from 0."""
    if dtype == "int64":
        return max(min(int(lowest or 0), 0) - 1, -(2**63))
    return "" if dtype == "string" else float("nan")


def infer_config(scans: Sequence[FileScan], options: ColumnOptions) -> FeatureConfig:
    """A config under which every scanned record decodes."""
    features = {
        key: found for key, found in merged_features(scans).items() if found.lengths and key[0]
    }
    names = [name for name, _ in features]
    for name in (options.query, options.doc_id, *options.text, *options.given("log").values()):
        if name and name not in names:
            raise DataError(
                f"{scans[0].path}: feature {name!r} is in no record. {suggest(name, names)}"
            )
    places: dict[bool, list[Feature]] = {True: [], False: []}
    label = None
    for (name, in_context), found in features.items():
        if in_context and (name, False) in features:
            log.warning("%r is in both the context and the examples; the first is left out.", name)
        elif (name, in_context) == (options.label, False) and found.dtypes[0] != "string":
            label = Feature(name, found.dtypes[0])
        else:
            rows = sum(scan.rows(in_context) for scan in scans)
            is_key = name == (options.query if in_context else options.doc_id)
            seen = FeatureSummary(
                found.dtypes[0],
                found.lengths,
                is_list=found.lengths[-1] > 1,
                is_complete=found.present == rows,
                share_with_spaces=found.with_spaces / found.present,
                lowest=min(found.extremes, default=None),
            )
            role = "id" if is_key else "text" if name in options.text else None
            feature = infer_feature(name, seen, role)
            places[in_context].insert(0 if is_key else len(places[in_context]), feature)
    list_size = unused_name(str(FeatureConfig.list_size), names)
    return with_log_roles(
        FeatureConfig(places[True], places[False], label, list_size), options.given("log")
    )


def without_lengths(config: FeatureConfig) -> FeatureConfig:
    """The config under which values stay as stored."""
    context, examples = (
        [Feature(f.name, f.dtype, bytes_of=f.bytes_of) for f in place]
        for place in (config.context, config.examples)
    )
    return dataclasses.replace(config, context=context, examples=examples)
