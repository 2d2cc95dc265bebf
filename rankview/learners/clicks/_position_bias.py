"""Estimates the examination curve, under the model P(click) = examination(position) * relevance.

Relevance is unknown too. It drops out where one document was shown at several positions for one
search. Failing enough of those, it is modelled from the features. Each source gives the curve's
likelihood, and a weak prior draws the result toward a power of the rank.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from rankview import cluster
from rankview.console import log, named
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.learners.clicks._counts import count_clicks
from rankview.learners.clicks._evidence import (
    Evidence,
    curve_basis,
    evidence_from_features,
    evidence_from_swaps,
    prior,
    regression_rows,
)
from rankview.model import Examination
from rankview.records import (
    BatchDecoder,
    ListBatch,
    Lists,
    list_sums,
    positions_of,
    sized_batches,
    sizes_among,
)

# Standard errors of the curve's logarithm.
_PRECISE_ERROR = 0.15
_DOUBTFUL_ERROR = 0.3

_MAX_SAMPLE_NUMBERS = 2**24
_MAX_FEATURES = 300

Features = Callable[[ListBatch], np.ndarray]


def find_examination(
    lists: Lists,
    config: FeatureConfig,
    propensities: Sequence[float] | None,
    features_of: Features,
) -> Examination:
    """Returns the curve that the user gave as `propensities`, or else estimates one.

    `features_of` gives `[documents, n]` numbers of unit scale that do not depend on the list.
    """
    counts = count_clicks(lists, config)
    shown = np.flatnonzero(counts.views)
    if not len(shown):
        raise DataError(
            "No labelled training document has a position. Fill them in, or leave "
            f"{named('position')} out."
        )
    if not counts.clicks.any():
        raise DataError("No training document with a position was clicked. Check the label.")
    top = int(shown[0])
    page = slice(top, shown[-1] + 1)
    click_rates = [
        float(clicks / views) if views else None
        for clicks, views in zip(counts.clicks[page], counts.views[page])
    ]
    if propensities:
        return Examination(_given_curve(propensities, len(click_rates)), top, "given", click_rates)

    basis = curve_basis(len(click_rates))
    powers = basis.shape[1]
    evidence = prior(powers)
    evidence = evidence.plus(evidence_from_swaps(counts.sample, basis, top, evidence))
    source = "swaps"
    doubt = None
    if evidence.error(basis) > _PRECISE_ERROR:
        work = functools.partial(_evidence_in_sample, lists, config, features_of, basis, top)
        evidence = evidence.plus(cluster.on_a_worker(work))
        source = "features"
        doubt = _describe_doubt(is_guess=evidence.error(basis) > _DOUBTFUL_ERROR)
    curve = np.exp(basis @ evidence.mean())
    return Examination(curve.tolist(), top, source, click_rates, doubt)


def _given_curve(propensities: Sequence[float], positions: int) -> list[float]:
    if len(propensities) < positions:
        log.warning(
            "The log has %d positions and the propensities %d. The last one holds for the rest.",
            positions,
            len(propensities),
        )
    curve = np.pad(propensities, (0, max(0, positions - len(propensities))), "edge")
    return (curve / curve[0]).tolist()


def _describe_doubt(is_guess: bool) -> str:
    weakness = "largely a guess" if is_guess else "too steep if the old ranker knew more"
    return (
        "The log seldom shows one document at several positions, so by itself it cannot separate "
        f"position bias from relevance. The curve rests on the features, and is {weakness}. "
        f"Shuffle the results for a share of searches, or pass {named('propensities')}."
    )


def _evidence_in_sample(
    lists: Lists, config: FeatureConfig, features_of: Features, basis: np.ndarray, top: int
) -> Evidence:
    """Fits the regression to some lists with a click."""
    decoder = BatchDecoder(config)
    matrices = []
    clicks = []
    sizes = []
    numbers = 0
    for records in sized_batches(lists.to_decode(shuffle_seed=0)):
        batch = decoder.decode(records)
        positions = np.asarray(positions_of(batch))
        is_seen = ~np.isnan(positions) & (batch.labels >= 0)
        has_click = list_sums(is_seen & (batch.labels > 0), batch.list_sizes) > 0
        is_seen &= has_click.repeat(batch.list_sizes)
        sizes.append(sizes_among(is_seen, batch.list_sizes)[has_click])
        places = np.where(is_seen, positions - top, 0).astype(int)
        matrix = regression_rows(basis[places], features_of(batch)[:, :_MAX_FEATURES])
        matrices.append(matrix[is_seen])
        clicks.append(batch.labels[is_seen] > 0)
        numbers += matrices[-1].size
        if numbers > _MAX_SAMPLE_NUMBERS:
            break
    return evidence_from_features(
        np.concatenate(matrices), np.concatenate(clicks), np.concatenate(sizes), basis.shape[1]
    )
