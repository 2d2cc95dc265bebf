"""Each feature's contribution to each score, as Shapley values from sampled orders.

A list starts with every feature missing, where all its documents have one base score. The features
come back one by one, and each is credited with the change in score. So the base and the
contributions add up to the score exactly. Each order is also taken in reverse, which makes the
result exact where features interact only in pairs.
"""

import numpy as np

from rankview._threads import ordered_map
from rankview.features import MISSING_INTEGER, Feature, FeatureConfig
from rankview.records import Column, ListBatch, encode_columns
from rankview.serving._saved import SavedRanker
from rankview.tables import as_stored

_SCORINGS, _MAX_PAIRS = 200, 8  # Few features get more orders.


def explained_names(config: FeatureConfig) -> list[str]:
    return [name for f, _ in config.inputs().placed() for name in f.columns or [f.name]]


def explain(ranker: SavedRanker, batch: ListBatch) -> np.ndarray:
    """`[documents, 1 + features]`: the base score, then the contributions."""
    inputs = ranker.config.inputs()
    names = explained_names(inputs)

    def scores(present: set[str]) -> np.ndarray:
        context, documents = (
            {f.name: as_stored(f, _only(present, f, batch.columns[f.name])) for f in place}
            for place in (inputs.context, inputs.examples)
        )
        return ranker.scores(
            list(encode_columns(context, documents, batch.document_splits))
        ).astype(float)

    generator, base = np.random.default_rng(0), scores(set())
    pairs = int(np.clip(_SCORINGS // (2 * len(names)), 1, _MAX_PAIRS))
    totals = np.zeros((len(base), len(names)))
    for forward in (generator.permutation(len(names)) for _ in range(pairs)):
        for order in (forward, forward[::-1]):
            before, growing = (
                base,
                ({names[at] for at in order[: end + 1]} for end in range(len(order))),
            )
            for at, after in zip(order, ordered_map(scores, growing)):
                totals[:, at] += after - before
                before = after
    return np.column_stack([base, totals / (2 * pairs)]).astype(np.float32)


def _only(present: set[str], feature: Feature, column: Column) -> Column:
    """The column, with whatever is not present as missing."""
    if feature.columns:
        matrix = column.values.reshape(-1, len(feature.columns))
        is_present = [name in present for name in feature.columns]
        return column._replace(values=np.where(is_present, matrix, np.float32("nan")).ravel())
    if feature.name in present:
        return column
    splits = np.arange(len(column.splits()), dtype=np.int64) * (feature.length or 0)
    if feature.dtype == "string":
        return Column.of_strings([b""] * splits[-1], splits)
    # An array of small integers has no value for "missing".
    missing = np.nan if feature.dtype == "float32" else 0 if feature.bytes_of else MISSING_INTEGER
    return Column(np.full(splits[-1], missing, feature.dtype), splits)
