"""Lists from Amazon's grocery purchases, and the features that one would write for them by hand.

The data is by McAuley and others, as prepared by ReChorus. It has purchases only. Each list is one
user's day, with 14 items that the user never bought, drawn by their popularity.
"""

from pathlib import Path

import numpy as np
import pandas as pd

ITEMS = 1500
UNBOUGHT = 14
EVAL_FROM, TEST_FROM = (int(pd.Timestamp(day).timestamp()) for day in ("2013-10-01", "2014-01-01"))
_HALF_LIVES = (7, 30, 180)
_DAY = 86_400


def grocery_lists(data: Path, seed: int = 0) -> pd.DataFrame:
    """Returns a row for each candidate, in the order of time, and shuffled within its list."""
    random = np.random.default_rng(seed)
    purchases = pd.read_csv(data / "grocery/purchases.tsv", sep="\t")
    popularity = purchases[purchases.time < EVAL_FROM].item_id.value_counts()[:ITEMS]
    purchases = purchases[purchases.item_id.isin(popularity.index)]
    ever_bought = purchases.groupby("user_id").item_id.agg(set)
    items, chances = popularity.index.to_numpy(), (popularity / popularity.sum()).to_numpy()
    rows = []
    for number, ((time, user), bought) in enumerate(purchases.groupby(["time", "user_id"]).item_id):
        drawn = dict.fromkeys(random.choice(items, 10 * UNBOUGHT, p=chances).tolist())
        unbought = [item for item in drawn if item not in ever_bought[user]][:UNBOUGHT]
        shown = [(item, 1) for item in bought] + [(item, 0) for item in unbought]
        rows += [(number, time, user, *shown[place]) for place in random.permutation(len(shown))]
    return pd.DataFrame(rows, columns=["qid", "time", "user_id", "item_id", "label"])


def splits_of(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "train": table.time < EVAL_FROM,
        "eval": table.time.between(EVAL_FROM, TEST_FROM - 1),
        "test": table.time >= TEST_FROM,
    }


def features_by_hand(table: pd.DataFrame, data: Path) -> pd.DataFrame:
    """Item counts with recency, category shares and co-purchase cosines, from the earlier days."""
    item_of_row, ids = pd.factorize(table.item_id)
    categories = pd.read_csv(data / "grocery/items.tsv", sep="\t", index_col=0).i_category
    categories = categories[ids].to_numpy()
    decayed = np.zeros((len(_HALF_LIVES), len(ids)))
    first, last = np.full((2, len(ids)), np.nan)
    together = np.zeros((len(ids), len(ids)), np.float32)  # Its diagonal is each item's count.
    pasts: dict[int, list[int]] = {}
    rows = []
    yesterday = 0
    for time, of_day in table.assign(item=item_of_row).groupby("time"):
        day = time // _DAY
        decayed *= 0.5 ** ((day - yesterday) / np.array(_HALF_LIVES))[:, None]
        yesterday = day
        counts = together.diagonal()
        for user, items in of_day.groupby("qid")[["user_id", "item"]].agg(list).to_numpy():
            past = pasts.get(user[0], [])
            personal = np.full((5, len(items)), np.nan)
            if past:
                cosines = together[np.ix_(items, past)] / np.sqrt(
                    np.outer(counts[items], counts[past]).clip(1)
                )
                shares = (categories[items][:, None] == categories[past]).mean(axis=1)
                recent = cosines[:, -5:].mean(axis=1)
                personal = [
                    shares,
                    cosines.max(axis=1),
                    cosines.mean(axis=1),
                    cosines[:, -1],
                    recent,
                ]
            of_items = [counts[items], *decayed[:, items], day - first[items], day - last[items]]
            sizes = np.full(len(items), len(past))
            rows.append(np.column_stack([*of_items, categories[items], sizes, *personal]))
        for user, item in of_day.query("label > 0")[["user_id", "item"]].to_numpy():
            past = pasts.setdefault(user, [])
            together[item, past] += 1
            together[past, item] += 1
            together[item, item] += 1
            past.append(item)
            decayed[:, item] += 1
            first[item], last[item] = np.fmin(first[item], day), day
    return pd.DataFrame(np.concatenate(rows), index=table.index).add_prefix("f")
