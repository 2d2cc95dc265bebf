"""The text signals, as `signals._text` defines them. The measures are in `native/text.h`."""

import numpy as np

from rankview.signals import _native
from rankview.signals._numeric import LIST_VARIANCE_FLOOR
from rankview.signals._text import (
    BUCKET_STRIDE,
    HASHES,
    IDF_BUCKETS,
    MEASURE_SCALE,
    MIN_IDF,
    UNITS,
    TextPlan,
)
from rankview.signals.arrays._terms import Words, terms_of


class TextSignals:
    def __init__(self, plan: TextPlan, totals: np.ndarray) -> None:
        self._plan = plan
        if not plan.fields:
            return
        documents = totals[-1]
        idf = 1 - np.log1p(totals[:IDF_BUCKETS]) / np.log(documents + 2.0)
        self._idf = np.maximum(idf, MIN_IDF)
        total_lengths = totals[IDF_BUCKETS:-1].reshape(-1, len(UNITS))
        self._mean_lengths = total_lengths / max(documents, 1)

    def __call__(self, words: dict[str, Words], splits: np.ndarray) -> list[np.ndarray]:
        """Returns `[documents, n]` blocks, in the order of the plan's signals."""
        queries = [terms_of(words[name]) for name in self._plan.queries]
        blocks = []
        for number, name in enumerate(self._plan.fields):
            field = terms_of(words[name])
            offsets = _bucket_offsets(number)
            lengths = self._mean_lengths[number]
            blocks.append(
                _native.text_measures(field, queries, splits, self._idf, offsets, lengths)
            )
        measures = np.concatenate(blocks, axis=1)
        z_scores = _native.list_z_scores(measures, splits, LIST_VARIANCE_FLOOR)
        return [MEASURE_SCALE * measures, z_scores]


def text_totals(plan: TextPlan, words: dict[str, Words], documents: int) -> np.ndarray:
    """Returns what one batch adds to the totals that `TextPlan` describes."""
    by_bucket = np.zeros(IDF_BUCKETS, np.int64)
    lengths = []
    for number, name in enumerate(plan.fields):
        terms = terms_of(words[name])
        row_lengths = np.diff(terms.splits)
        lengths.append(row_lengths.reshape(len(UNITS), documents).sum(axis=1))

        # A document counts once for a term, however often it holds it.
        row_of_term = np.repeat(np.arange(len(row_lengths)), row_lengths)
        keys = np.sort(row_of_term * HASHES + terms.hashes)
        distinct = keys[np.diff(keys, prepend=-1) > 0]
        units = distinct // HASHES // max(documents, 1)
        buckets = (distinct + _bucket_offsets(number)[units]) % IDF_BUCKETS
        by_bucket += np.bincount(buckets, minlength=IDF_BUCKETS)
    return np.concatenate([by_bucket, *lengths, [documents]])


def _bucket_offsets(field_number: int) -> np.ndarray:
    return (field_number * len(UNITS) + np.arange(len(UNITS))) * BUCKET_STRIDE
