"""Ranking metrics straight from their definitions, sharing nothing with the package."""

import numpy as np


def list_metrics(labels, scores):
    """For one list. Ties keep the given order, and nothing relevant counts as 0."""
    pairs = [(score, label) for score, label in zip(scores, labels) if label >= 0]
    ranked = [label for _, label in sorted(pairs, key=lambda pair: -pair[0])]
    hits = [rank for rank, label in enumerate(ranked, 1) if label > 0]

    def dcg(order, k):
        return sum((2.0**label - 1) / np.log2(rank + 1) for rank, label in enumerate(order[:k], 1))

    values = {
        "mrr": hits and 1 / hits[0],
        "map": hits and np.mean([n / r for n, r in enumerate(hits, 1)]),
    }
    for k in (1, 3, 5, 10, None):
        values[f"ndcg@{k}" if k else "ndcg"] = hits and dcg(ranked, k) / dcg(
            sorted(ranked)[::-1], k
        )
    for k in (1, 5, 10):
        values[f"precision@{k}"] = hits and sum(rank <= k for rank in hits) / min(k, len(ranked))
    return {name: value or 0.0 for name, value in values.items()}
