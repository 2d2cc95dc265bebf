"""A synthetic click log that flatters a careless split: fashions last a day, and queries recur."""

import numpy as np
import pandas as pd

_SHOWN = 10
_QUERIES = 300
_PROMOTIONS = 8  # New ones on each day.


def fashion_log(days: int, searches_a_day: int, seed: int) -> pd.DataFrame:
    """Returns a row for each document shown, with the number of its `day`."""
    rng = np.random.default_rng(seed)
    # Each query always shows the same documents, and only clicks tell part of their appeal.
    match, quality, hidden = rng.normal(size=(3, _QUERIES, _SHOWN))
    popularity = 1 / np.arange(10, _QUERIES + 10)
    searches = days * searches_a_day
    queries = rng.choice(_QUERIES, searches, p=popularity / popularity.sum())
    day = np.arange(searches) // searches_a_day
    seconds = day * 86_400 + rng.integers(0, 86_400, searches)
    promotion = day[:, None] * _PROMOTIONS + rng.integers(0, _PROMOTIONS, (searches, _SHOWN))
    # Each day's fashions are as strong as another's, so that the days are equally hard to rank.
    strengths = [rng.permutation(np.linspace(-2.3, 2.3, _PROMOTIONS)) for _ in range(days)]
    fashion = np.concatenate(strengths)[promotion]
    appeal = (match + 0.5 * quality + hidden)[queries] + fashion + rng.gumbel(size=fashion.shape)
    is_clicked = (-appeal).argsort(axis=1).argsort(axis=1) < 2
    return pd.DataFrame(
        {
            "search_id": np.arange(searches).repeat(_SHOWN),
            "timestamp": (pd.Timestamp("2026-03-01") + pd.to_timedelta(seconds, "s")).repeat(
                _SHOWN
            ),
            "query": np.char.add("words ", queries.astype(str)).repeat(_SHOWN),
            "doc_id": (queries[:, None] * _SHOWN + np.arange(_SHOWN)).ravel(),
            "match": match[queries].ravel().round(4),
            "quality": quality[queries].ravel().round(4),
            "promotion": np.char.add("p", promotion.astype(str)).ravel(),
            "clicked": is_clicked.ravel().astype(int),
            "day": day.repeat(_SHOWN),
        }
    )
