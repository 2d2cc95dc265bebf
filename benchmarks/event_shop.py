"""A synthetic shop's raw logs, in which the chance of each click is known.

A document's appeal depends on the item's hidden quality, a passing trend, its hidden fit with the
query, its price and its age, and on the user's hidden taste for its brand. The old ranker knows a
noisy part of the fit, and users look at position k with the chance 1/k^0.7.
"""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

FIRST_DAY = np.datetime64("2026-03-01", "s")
PAGE = 20
GRADES = {"click": 1, "purchase": 2}
_CANDIDATES = 60  # For each query.
_BRANDS = 12
_SECONDS_A_DAY = 86_400


@dataclasses.dataclass
class Shop:
    """`searches` has a row for each search, and `appeal` is `[searches, PAGE]`."""

    searches: pa.Table
    events: pd.DataFrame
    catalogue: pd.DataFrame
    users: pd.DataFrame
    appeal: np.ndarray
    days: np.ndarray

    def write(self, folder: Path, before_day: int, as_json: bool = True) -> Path:
        """Writes the four files as they were when a day began. Returns that of the searches."""
        folder.mkdir(parents=True, exist_ok=True)
        self.catalogue.to_csv(folder / "catalogue.csv", index=False)
        self.users.to_csv(folder / "users.csv", index=False)
        self.events_before(before_day).to_csv(folder / "events.csv", index=False)
        searches = self.searches.filter(pa.array(self.days < before_day))
        if not as_json:
            pyarrow.parquet.write_table(searches, folder / "searches.parquet")
            return folder / "searches.parquet"
        path = folder / "searches.jsonl"
        searches.to_pandas().to_json(path, orient="records", lines=True, date_format="iso")
        return path

    def events_before(self, day: int) -> pd.DataFrame:
        return self.events[self.events.timestamp < FIRST_DAY + day * _SECONDS_A_DAY]


def make_shop(searches: int, days: int, seed: int) -> Shop:
    """The numbers of items, users and queries grow with that of the searches."""
    random = np.random.default_rng(seed)
    item_count = max(searches // 15, 4 * _CANDIDATES)
    user_count = max(searches // 20, 10)
    query_count = max(searches // 150, 5)

    brands = np.array([f"brand{number}" for number in range(_BRANDS)])
    item_brands = random.integers(_BRANDS, size=item_count)
    prices = np.round(np.exp(random.normal(3.5, 0.7, item_count)), 2)
    listed_days = -np.round(random.exponential(120, item_count))
    quality = random.normal(0, 0.6, item_count)
    trend_phases = random.uniform(0, 2 * np.pi, item_count)
    item_ids = np.array([f"sku-{number}" for number in range(item_count)], object)
    catalogue = pd.DataFrame(
        {
            "item_id": item_ids,
            "brand": brands[item_brands],
            "price": prices,
            "stars": np.round(
                np.clip(4 + 0.3 * quality + random.normal(0, 0.5, item_count), 1, 5), 1
            ),
            "listed": (FIRST_DAY + (listed_days * _SECONDS_A_DAY).astype(int)).astype(
                "datetime64[D]"
            ),
        }
    )

    usual_brands = random.integers(_BRANDS, size=user_count)
    tastes = random.normal(0, 0.5, (user_count, _BRANDS))
    tastes[np.arange(user_count), usual_brands] += 0.8
    budgets = np.round(np.exp(random.normal(3.5, 0.5, user_count)))
    user_ids = np.array([f"u{number}" for number in range(user_count)], object)
    users = pd.DataFrame(
        {"user_id": user_ids, "usual_brand": brands[usual_brands], "budget": budgets}
    )

    first_candidates = random.integers(item_count, size=(query_count, 1))
    candidates = (first_candidates + np.arange(_CANDIDATES)) % item_count
    text_fits = random.normal(0, 0.6, candidates.shape)
    hidden_fits = random.normal(0, 0.6, candidates.shape)

    seconds = np.sort(random.integers(days * _SECONDS_A_DAY, size=searches))
    queries = (query_count * random.random(searches) ** 2).astype(int)
    searchers = (user_count * random.random(searches) ** 1.5).astype(int)
    old_scores = text_fits[queries] + random.normal(0, 0.5, (searches, _CANDIDATES))
    places = np.argsort(-old_scores, axis=1)[:, :PAGE]
    items = candidates[queries[:, None], places]
    bm25 = text_fits[queries[:, None], places]

    elapsed = seconds[:, None] / _SECONDS_A_DAY
    logits = -2.4 + bm25 + hidden_fits[queries[:, None], places] + quality[items]
    logits += 0.4 * np.sin(2 * np.pi * elapsed / 20 + trend_phases[items])
    logits += 0.8 * np.exp(-(elapsed - listed_days[items]) / 40)
    logits += tastes[searchers[:, None], item_brands[items]]
    logits -= 0.5 * abs(np.log(prices[items] / budgets[searchers, None]))
    appeal = 1 / (1 + np.exp(-logits))
    is_clicked = random.random(appeal.shape) < appeal / np.arange(1, PAGE + 1) ** 0.7

    search_ids = np.array([f"s{number}" for number in range(searches)], object)
    times = FIRST_DAY + seconds
    offsets = pa.array(np.arange(searches + 1) * PAGE, pa.int32())
    table = pa.table(
        {
            "search_id": search_ids,
            "timestamp": times,
            "user_id": user_ids[searchers],
            "query": np.array([f"q{number}" for number in range(query_count)], object)[queries],
            "item_ids": pa.ListArray.from_arrays(offsets, pa.array(item_ids).take(items.ravel())),
            "bm25": pa.ListArray.from_arrays(offsets, np.round(10 + 3 * bm25, 2).ravel()),
        }
    )
    rows, columns = np.nonzero(is_clicked)
    clicks = pd.DataFrame(
        {
            "search_id": search_ids[rows],
            "item_id": item_ids[items[rows, columns]],
            "action": "click",
            "timestamp": times[rows] + random.integers(2, 120, len(rows)),
            "dwell_seconds": random.integers(1, 300, len(rows)),
        }
    )
    purchases = clicks[random.random(len(clicks)) < 0.15].assign(action="purchase")
    delays = random.exponential(_SECONDS_A_DAY / 2, len(purchases)).astype(int)
    purchases["timestamp"] += pd.to_timedelta(delays, "s")
    events = pd.concat([clicks, purchases]).sort_values("timestamp", kind="stable")
    return Shop(table, events, catalogue, users, appeal, seconds // _SECONDS_A_DAY)
