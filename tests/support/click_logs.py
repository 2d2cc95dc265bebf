"""Synthetic judgments, and a position-biased log of clicks on them."""

import numpy as np
import pandas as pd

from benchmarks.click_simulator import simulate


def judged(searches=150, seed=0):
    """Only `good` matters, and the old ranker sorts by `liked`."""
    good, liked = np.random.default_rng(seed).normal(size=(2, searches * 8)).round(3)
    rows = np.arange(searches * 8)
    return pd.DataFrame(
        {
            "qid": rows // 8,
            "doc_id": rows,
            "good": good,
            "liked": liked,
            "label": np.digitize(good, [0.3, 1]),
        }
    )


def click_log(power=1, shuffling=0.7, **options):
    table = judged()
    return simulate(table, table.liked.to_numpy(), power, shuffling, seed=1, **options)
