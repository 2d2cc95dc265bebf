"""Small synthetic tables for pipeline tests."""

import numpy as np
import pandas as pd

import rankview


def plain_table(queries=60, seed=0):
    rng = np.random.default_rng(seed)
    qid = np.repeat([f"s{seed}-{n}" for n in range(queries)], rng.integers(3, 12, queries))
    a, b = rng.normal(size=(2, len(qid))).round(3)
    return pd.DataFrame({"qid": qid, "a": a, "b": b, "label": np.digitize(a + b, [0.5, 1.5])})


def awkward_table(queries=120):
    """Every kind of feature, under names and ids that have broken other tools."""
    rng = np.random.default_rng(0)
    words = ["東京", "大阪", "Москва", "café", "tent", "<script>"]
    rows = []
    for number in range(queries):
        wanted = rng.choice(words)
        direction = rng.normal(size=3).round(2).tolist()
        for position in range(rng.integers(2, 14)):
            title = rng.choice(words, 2)
            count = int(10 ** rng.uniform(0, 8))
            rows.append(
                {
                    "qid": f"=q{number}",
                    "query": f"{wanted} <b>",
                    "a/b": ["<i>phone", "desk\ntop"][number % 2],
                    "direction": direction,
                    "doc_id": f"00{position}",
                    "title": " ".join(title).upper(),
                    "bm25(title)": rng.choice([rng.random(), np.nan]),
                    "1": count,
                    "X": 7,
                    "x": rng.normal(size=3).round(2).tolist(),
                    "é $x$": list(rng.choice(["red", "blue"], rng.integers(0, 3))),
                    "visits": rng.integers(0, 9, rng.integers(0, 4)).tolist(),
                    "trust": 1.0 if position % 3 else 0.0,
                    # A third of the labels are reversed, and their weight of 0 must hide that.
                    "label": int((wanted in title) == bool(position % 3)) + (count > 10**6),
                }
            )
    return pd.DataFrame(rows)


def wide_config(name_bytes=0):
    """10,000 features, under names as a feature store makes them, or under random ones."""
    rng = np.random.default_rng(0)
    parts = [
        ["user", "item", "shop", "query"],
        ["clicks", "orders", "dwell", "returns"],
        ["1d", "7d", "30d"],
    ]
    names = [
        rng.bytes(name_bytes).hex() or "_".join([*map(rng.choice, parts), f"segment_{number}"])
        for number in range(10_000)
    ]
    features = [rankview.Feature(name, "float32", 0.0, 1) for name in names]
    return rankview.FeatureConfig([], features, rankview.Feature("y", "int64"))
