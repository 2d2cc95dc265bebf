"""Small synthetic logs with times, for history."""

import numpy as np
import pandas as pd

FIRST_SECOND = 1_772_323_200  # 2026-03-01.
DAY = 86_400


def shown_documents(searches=60, days=8, seed=0, items=12, page=4):
    """Returns a row for each document shown, in no order of time. Low item numbers get clicks."""
    random = np.random.default_rng(seed)
    shown = np.concatenate([random.permutation(items)[:page] for _ in range(searches)])
    of_search = {
        "qid": [f"s{seed}-{number}" for number in range(searches)],
        "time": FIRST_SECOND + random.integers(days * DAY, size=searches),
        "user_id": random.choice(["u1", "u2", "u3"], searches),
    }
    table = pd.DataFrame({name: np.repeat(cells, page) for name, cells in of_search.items()})
    chances = np.where(shown < items / 3, 0.7, 0.05)
    return table.assign(
        doc_id=[f"d{item}" for item in shown],
        position=np.tile(np.arange(1, page + 1), searches),
        noise=random.random(len(shown)).round(3),
        label=(random.random(len(shown)) < chances).astype(int),
    )


def days_of(table):
    return (table.time - FIRST_SECOND) // DAY
