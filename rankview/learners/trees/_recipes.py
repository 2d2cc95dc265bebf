"""Which forests to grow for how much data, and with what settings.

On a few hundred queries, random thresholds and slow learning beat LambdaMART, and three objectives
err in different ways. On much data, or sharp rules, greedy splits win. So there is always a greedy
forest, with companions beside it, and the eval split weighs them.
"""

from typing import Any, NamedTuple

import numpy as np

from rankview._threads import core_count
from rankview.learners.trees._boosting import suits_lambdarank
from rankview.learners.trees._samples import Sample

# In documents.
_MEDIUM_DATA = 30_000
_LARGE_DATA = 150_000

_COMMON = {
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
}
_GREEDY = {"feature_fraction": 0.6, "learning_rate": 0.08, "max_depth": 12}
_RANDOMIZED = {
    "extra_trees": True,
    "feature_fraction": 0.3,
    "learning_rate": 0.03,
    "max_bin": 63,
    "max_depth": 10,
}
_RANDOMIZED_TREES = 350
_PLAIN = {"learning_rate": 0.08, "max_depth": 12, "num_leaves": 31}
_MOST_FORESTS = 4


class Recipe(NamedTuple):
    """How to grow one forest."""

    objective: str
    settings: dict[str, Any]  # LightGBM's parameters.
    trees: int | None = None  # By default, as many as help on the eval split.
    reads_list_signals: bool = True


class Recipes(NamedTuple):
    greedy: Recipe
    companions: list[Recipe]
    usual_greedy_share: float


def choose_recipes(train: Sample, impressions_per_search: float, seed: int) -> Recipes:
    # Impressions of one search repeat its documents, and so do not make the data larger.
    documents = len(train.labels) / impressions_per_search
    is_large = documents >= _LARGE_DATA
    by_size = {
        # A tenth of the square root of the documents, and in each leaf a fiftieth of them.
        "num_leaves": int(np.clip(documents**0.5 / 10, 15, 127)),
        "min_data_in_leaf": round(np.clip(documents / 50, 2, 20) * impressions_per_search),
        # Large data has two forests, which grow at the same time.
        "num_threads": max(core_count() // 2, 1) if is_large else 1,
    }

    def settings(number: int, kind: dict[str, Any]) -> dict[str, Any]:
        return _COMMON | by_size | kind | {"seed": (_MOST_FORESTS * seed + number) % 2**31}

    objectives = ["softmax", "l2"]
    best_objective = "softmax"
    if suits_lambdarank(train):
        objectives.append("lambdarank")
        best_objective = "lambdarank"

    if is_large:
        # In-list signals only distract where a label follows from a document's own values.
        companions = [Recipe(best_objective, settings(1, _PLAIN), reads_list_signals=False)]
    else:
        companions = [
            Recipe(objective, settings(number, _RANDOMIZED), _RANDOMIZED_TREES)
            for number, objective in enumerate(objectives, 1)
        ]
    usual_greedy_share = 0.15 if documents < _MEDIUM_DATA else 0.4
    return Recipes(Recipe(best_objective, settings(0, _GREEDY)), companions, usual_greedy_share)
