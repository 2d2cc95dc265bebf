"""Estimates the examination curve, under the model P(click) = examination(position) * relevance.

Relevance is unknown too. It drops out where one document was shown at several positions for one
search. Failing enough of those, it is modelled from the features. Each source gives the curve's
likelihood, and a weak prior draws the result toward a power of the rank.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rankview._progress import log
from rankview.errors import DataError
from rankview.features import FeatureConfig
from rankview.learners.clicks._counts import Cells, count_clicks
from rankview.learners.clicks._examination import Examination
from rankview.records import BatchDecoder, ListBatch, positions_of, select_records, sized_batches

_KNOTS = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50, 100, 300, 1000, 10_001])
_USUAL_POWER, _POWER_SPREAD, _BEND_SPREAD = 0.5, 0.7, 0.25
# Standard errors of the curve's logarithm over the first positions.
_PRECISE, _DOUBTFUL = 0.15, 0.3
_SAMPLE_NUMBERS, _RIDGE = 2**24, 3.0

Features = Callable[[ListBatch], np.ndarray]


class _Evidence(NamedTuple):
    """A Gaussian likelihood of the curve's powers, one between each two knots."""

    precision: np.ndarray
    pull: np.ndarray  # The precision times the mean.

    def plus(self, other: "_Evidence") -> "_Evidence":
        return _Evidence(self.precision + other.precision, self.pull + other.pull)

    def mean(self) -> np.ndarray:
        return np.linalg.solve(self.precision, self.pull)

    def error(self, basis: np.ndarray) -> float:
        return float(
            np.sqrt(np.diag(basis[:5] @ np.linalg.solve(self.precision, basis[:5].T)).max())
        )


def find_examination(
    files: list[str], config: FeatureConfig, given: Any, features_of: Features
) -> Examination:
    """`features_of` gives `[documents, n]` numbers of unit scale that do not depend on the list."""
    cells, totals = count_clicks(files, config)
    shown = np.flatnonzero(totals[0])
    if not len(shown):
        raise DataError(
            "No labelled training document has a position. Fill them in, or leave --position out."
        )
    if not totals[1].any():
        raise DataError("No training document with a position was clicked. Check the label.")
    top, (views, clicks) = int(shown[0]), totals[:, shown[0] : shown[-1] + 1]
    rates = [float(c / v) if v else None for c, v in zip(clicks, views)]
    if given:
        if len(given) < len(views):
            log.warning(
                "The log has %d positions and the propensities %d. The last one holds for "
                "the rest.",
                len(views),
                len(given),
            )
        curve = np.pad(given, (0, max(0, len(views) - len(given))), "edge")
        return Examination((curve / curve[0]).tolist(), top, "given", rates)

    basis = _basis(len(views))
    evidence = _prior(basis.shape[1])
    evidence, source = evidence.plus(_from_swaps(cells, basis, top, evidence)), "swaps"
    doubt = None
    if evidence.error(basis) > _PRECISE:
        evidence, source = (
            evidence.plus(_from_features(files, config, features_of, basis, top)),
            "features",
        )
        is_guess = evidence.error(basis) > _DOUBTFUL
        doubt = (
            "The log seldom shows one document at several positions, so by itself it cannot "
            "separate position bias from relevance. The curve rests on the features, and is "
            f"{'largely a guess' if is_guess else 'too steep if the old ranker knew more'}. "
            "Shuffle the results for a share of searches, or pass --propensities."
        )
    return Examination(np.exp(basis @ evidence.mean()).tolist(), top, source, rates, doubt)


def _basis(positions: int) -> np.ndarray:
    """`[positions, powers]`: the curve's logarithm is this times the powers."""
    knots = np.log(_KNOTS[: max(2, np.searchsorted(_KNOTS, positions) + 1)])
    return -np.clip(np.log(np.arange(1, positions + 1))[:, None] - knots[:-1], 0, np.diff(knots))


def _prior(count: int) -> _Evidence:
    covariance = _POWER_SPREAD**2 + _BEND_SPREAD**2 * np.eye(count)
    precision = np.linalg.inv(covariance)
    return _Evidence(precision, precision @ np.full(count, _USUAL_POWER))


def _from_swaps(cells: Cells, basis: np.ndarray, top: int, prior: _Evidence) -> _Evidence:
    """A document's clicks fall on its positions in the ratio of views times examination."""
    documents = np.unique(cells.documents, return_inverse=True)[1]
    is_telling = ((np.bincount(documents) > 1) & (np.bincount(documents, cells.clicks) > 0))[
        documents
    ]
    documents = np.unique(documents[is_telling], return_inverse=True)[1]
    views, clicks, rows = (
        cells.views[is_telling],
        cells.clicks[is_telling],
        basis[cells.positions[is_telling] - top],
    )
    totals, powers = np.bincount(documents, clicks), prior.mean()
    for _ in range(50):
        exposure = views * np.exp(rows @ powers)
        shares = exposure / np.bincount(documents, exposure)[documents]
        centres = np.stack([np.bincount(documents, shares * column) for column in rows.T], axis=1)
        centred = rows - centres[documents]
        information = (centred.T * (shares * totals[documents])) @ centred
        evidence = _Evidence(information, centred.T @ clicks + information @ powers)
        step = prior.plus(evidence).mean() - powers
        powers += np.clip(step, -1, 1)
        if abs(step).max() < 1e-6:
            break
    return evidence


def _from_features(
    files: list[str], config: FeatureConfig, features_of: Features, basis: np.ndarray, top: int
) -> _Evidence:
    """A Poisson regression of clicks on position and features, in a sample of the lists."""
    decoder, parts, room = BatchDecoder(config), [], _SAMPLE_NUMBERS
    for batch in map(decoder.decode, sized_batches(select_records(files, config, shuffle_seed=0))):
        positions, features = np.asarray(positions_of(batch)), features_of(batch)
        is_seen = ~np.isnan(positions) & (batch.labels >= 0)
        # The second half lets each feature bend at its mean.
        matrix = np.hstack(
            [
                basis[np.nan_to_num(positions - top).astype(int) * is_seen],
                np.ones((len(features), 1)),
                features,
                abs(features),
            ]
        )
        parts.append((matrix[is_seen], batch.labels[is_seen] > 0))
        if (room := room - matrix.size) < 0:
            break
    matrix, clicks = map(np.concatenate, zip(*parts))
    count = basis.shape[1]
    ridge = np.diag(np.repeat([1e-3, _RIDGE], [count + 1, matrix.shape[1] - count - 1]))
    weights = np.zeros(matrix.shape[1])
    weights[count] = np.log(clicks.mean() + 1e-9)
    for _ in range(25):
        rates = np.exp(np.minimum(matrix @ weights, 1))
        information = (matrix.T * rates) @ matrix + ridge
        step = np.linalg.solve(information, matrix.T @ (clicks - rates) - ridge @ weights)
        weights += step / max(1, abs(step).max())
        if abs(step).max() < 1e-4:
            break
    # Views of one document share its errors, so they count as one in the uncertainty.
    cells = np.unique(
        matrix @ np.random.default_rng(0).normal(size=len(weights)), return_inverse=True
    )[1]
    residuals = np.bincount(cells, clicks - rates)
    spread = max(1, (residuals**2).sum() / rates.sum())
    precision = np.linalg.inv(np.linalg.inv(information)[:count, :count] * spread)
    return _Evidence(precision, precision @ weights[:count])
