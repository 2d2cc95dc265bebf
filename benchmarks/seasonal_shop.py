"""A synthetic shop's click log, any day of a year, in which nothing is broken and much changes.

The traffic, the click rate and the mix of departments follow the seasons. Prices creep up and fall
in sales, ages and view counts grow, new brands appear, and more users are on phones at weekends.
"""

import numpy as np
import pandas as pd

_FIRST_DAY = 1_767_225_600  # 2026-01-01.
_DEPARTMENTS = ["garden", "sport", "toys", "kitchen", "books", "winter"]
_BRANDS = 60
_SHOWN = 10


def shop_day(day: int, seed: int) -> pd.DataFrame:
    """Returns a row for each document shown. `chance` is that of a click on it, once it is seen."""
    rng = np.random.default_rng([day, seed])
    season = 2 * np.pi * day / 365
    is_weekend = day % 7 >= 5
    is_sale = day % 45 < 4
    searches = int(700 * (1 + 0.4 * np.cos(season)) * (1.3 if is_weekend else 1))
    rows = searches * _SHOWN

    def of_search(values):
        return np.repeat(values, _SHOWN)

    department_weights = np.exp(1.2 * np.cos(season + np.arange(len(_DEPARTMENTS))))
    department = rng.choice(len(_DEPARTMENTS), rows, p=_shares(department_weights))
    # A new brand becomes popular every twelve days, and the oldest fades.
    brand = day // 12 + rng.choice(
        _BRANDS // 2, rows, p=_shares(np.hanning(_BRANDS // 2 + 2)[1:-1])
    )
    brand_appeal = np.random.default_rng(0).normal(0, 0.7, 2 * _BRANDS)[brand]
    match, quality, cost = rng.normal(size=(3, rows))
    age = rng.exponential(60, rows) + 0.7 * day
    appeal = match + 0.6 * quality - 0.7 * cost + brand_appeal + 0.3 * (department % 2)
    chance = 1 / (1 + np.exp(1.8 - appeal)) * (0.75 + 0.25 * np.cos(season))

    old_score = (match + rng.normal(0, 1.5, rows)).reshape(searches, _SHOWN)
    position = (-old_score).argsort(axis=1).argsort(axis=1).ravel() + 1
    rating = (3.8 + 0.5 * quality + rng.normal(0, 0.2, rows)).clip(1, 5).round(1)
    is_on_phone = rng.random(searches) < (0.7 if is_weekend else 0.45)
    return pd.DataFrame(
        {
            "qid": of_search([f"{day}-{seed}-{number}" for number in range(searches)]),
            "timestamp": of_search(_FIRST_DAY + 86_400 * day + rng.integers(0, 86_400, searches)),
            "weekday": f"day {day % 7}",
            "device": of_search(np.where(is_on_phone, "phone", "desktop")),
            "department": np.array(_DEPARTMENTS)[department],
            "brand": [f"brand-{number}" for number in brand],
            "bm25": (8 + 2 * match).clip(0).round(3),
            "price": (40 * 1.8**cost * (1 + day / 2000) * (0.7 if is_sale else 1)).round(2),
            "rating": np.where(rng.random(rows) < 0.8 + day / 4000, rating, np.nan),
            "age_days": age.round(),
            "total_views": (age * rng.lognormal(2 + 0.5 * quality, 0.7)).astype(int),
            "stock": rng.poisson(12 + 6 * np.sin(season), rows),
            "position": position,
            "label": (rng.random(rows) < chance / np.sqrt(position)).astype(int),
            "chance": chance,
        }
    )


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()
