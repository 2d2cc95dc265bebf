"""Permutation importance: how far the metric falls when one feature is shuffled."""

from collections.abc import Iterator

import numpy as np

from rankview._threads import ordered_map
from rankview.evaluation._naming import Ranker, boosts_of
from rankview.evaluation._settings import Evaluation, measure
from rankview.evaluation.metrics import _metrics
from rankview.features import Feature
from rankview.records import (
    BatchDecoder,
    Column,
    encode_columns,
    select_records,
    sized_batches,
    splits_of,
)
from rankview.tables import as_stored

# Every feature costs one scoring of the sample, so wide data gets a smaller sample.
_TOTAL_BYTES = 2**28
_SAMPLE_BYTES = (2**19, 2**22)


def permutation_importance(
    ranker: Ranker, files: list[str], evaluation: Evaluation
) -> dict[str, object]:
    config = ranker.config
    used = [f for f in (*config.context, *config.examples) if f.is_input]
    size = np.clip(_TOTAL_BYTES // sum(len(f.columns or [0]) for f in used), *_SAMPLE_BYTES)
    records = next(sized_batches(select_records(files, config, shuffle_seed=0), size))
    batch = BatchDecoder(config).decode(records)
    generator, boosts = np.random.default_rng(0), boosts_of(ranker, batch)

    def quality(changed: dict[str, Column]) -> float:
        columns = batch.columns | changed
        context, documents = (
            {f.name: as_stored(f, columns[f.name]) for f in place if f in used}
            for place in (config.context, config.examples)
        )
        scores = ranker.scores(list(encode_columns(context, documents, batch.document_splits)))
        return _metrics.ratio(measure(evaluation, batch.labels, scores, batch.list_sizes, boosts))

    intact = quality({})
    shuffles = (
        (title, {feature.name: column})
        for feature in used
        for title, column in _shuffles(feature, batch.columns[feature.name], generator)
    )
    drops = dict(ordered_map(lambda one: (one[0], intact - quality(one[1])), shuffles))
    return {"lists": len(batch), "drops": dict(sorted(drops.items(), key=lambda item: -item[1]))}


def _shuffles(
    feature: Feature, column: Column, generator: np.random.Generator
) -> Iterator[tuple[str, Column]]:
    splits = column.splits()
    order = generator.permutation(len(splits) - 1)
    for index, title in enumerate(feature.columns or ()):
        matrix = column.values.reshape(-1, column.width).copy()
        matrix[:, index] = matrix[order, index]
        yield title, column._replace(values=matrix.ravel())
    if not feature.columns:
        lengths = np.diff(splits)[order]
        moved = splits_of(lengths)
        values = column.flat()[
            np.repeat(splits[order] - moved[:-1], lengths) + np.arange(moved[-1])
        ]
        is_text = feature.dtype == "string"
        yield (
            feature.name,
            Column.of_strings(list(values), moved) if is_text else Column(values, moved),
        )
