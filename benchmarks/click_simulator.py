"""Synthetic clicks on judged lists, under a position-based model with a known curve."""

import numpy as np
import pandas as pd

SHOWN, IMPRESSIONS, CARELESS = 10, 20, 0.05


def weak_logger(features: np.ndarray, seed: int = 0) -> np.ndarray:
    """The weights of a linear ranker that was never trained. It is little better than chance."""
    weights = np.random.default_rng(seed).normal(size=features.shape[1]) / (features.std(0) + 1e-3)
    return weights / (features @ weights).std()


def simulate(
    judged: pd.DataFrame,
    logged: np.ndarray,
    power: float,
    shuffling: float,
    seed: int,
    impressions: int = IMPRESSIONS,
) -> pd.DataFrame:
    """A row for each document shown. `judged` has `qid`, a `label` from 0 to 2, and features.

    Args:
      logged: The old ranker's score for each row, of unit variance.
      power: A position is looked at with the chance 1 / rank ** power.
      shuffling: The noise on those scores in each impression.
    """
    rng = np.random.default_rng(seed)
    rows = np.tile(np.arange(len(judged)), impressions)
    searches = pd.factorize(judged.qid)[0]
    lists = searches[rows] * impressions + np.arange(len(rows)) // len(judged)
    order = np.lexsort((-logged[rows] - shuffling * rng.normal(size=len(rows)), lists))
    rows, lists = rows[order], lists[order]
    ranks = np.arange(len(rows)) - np.searchsorted(lists, lists) + 1
    rows, lists, ranks = (column[ranks <= SHOWN] for column in (rows, lists, ranks))
    appeal = CARELESS + (1 - CARELESS) * (2 ** judged.label.to_numpy()[rows] - 1) / 3
    clicks = rng.random(len(rows)) < appeal / ranks**power
    shown = judged.iloc[rows].reset_index(drop=True)
    return shown.assign(
        search=shown.qid,
        qid=[f"{q}-{n % impressions}" for q, n in zip(shown.qid, lists)],
        rank=ranks,
        label=clicks.astype(int),
    )
