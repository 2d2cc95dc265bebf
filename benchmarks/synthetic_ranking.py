"""Synthetic judged lists whose relevance has thresholds and interactions."""

import numpy as np
import pandas as pd


def stepped_table(lists: int, seed: int, size: int = 50, width: int = 40) -> pd.DataFrame:
    """Labels from 0 to 4. A third of the features are raw counts, and many say nothing."""
    rule = np.random.default_rng(0)
    rng = np.random.default_rng(seed)
    rows = lists * size
    x = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(lists, width)).repeat(size, axis=0)
    used = width * 3 // 5
    appeal = x[:, :used] @ (0.12 * rule.normal(size=used))
    for terms in (1, 2, 2, 3) * 8:
        columns = rule.choice(used, terms, replace=False)
        limits = rule.normal(size=terms) * 0.7
        appeal += rule.normal() * 0.8 * (x[:, columns] > limits).all(axis=1)
    for left, right in rule.choice(used, (4, 2), replace=False):
        appeal += 0.25 * x[:, left] * x[:, right]
    appeal = (appeal - appeal.mean()) / appeal.std() + 0.5 * rng.normal(size=rows)
    x[:, ::3] = np.floor(np.exp(4 + 2 * x[:, ::3]))
    table = pd.DataFrame(x.astype(np.float32)).add_prefix("f")
    return table.assign(
        qid=np.arange(rows) // size + seed * 10**6, label=np.digitize(appeal, [0, 0.9, 1.7, 2.3])
    )
