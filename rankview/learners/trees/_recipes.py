"""Which forests to grow for how much data, and with what settings.

On a few hundred queries, random thresholds beat LambdaMART, and three objectives
err in different ways. On much data, or sharp rules, greedy splits win. So there is always a greedy
forest, with companions beside it, and the eval split weighs them.
"""

from typing import Any, NamedTuple

import numpy as np

from rankview.learners._settings import Training
from rankview.learners.trees._options import lightgbm_settings
from rankview.learners.trees._samples import LabelFacts
from rankview.threads import core_count

# In documents.
_TINY_DATA = 5000
_MEDIUM_DATA = 30_000
LARGE_DATA = 150_000

# Early stopping, in trees.
_MAX_TREES = 1500
_PATIENCE = 100
_PATIENCE_ON_SMALL_DATA = 50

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
    "max_bin": 63,
    "max_depth": 10,
}
# A rate and its number of trees. On tiny data more and smaller steps gain, and cost little.
_PACE = (0.07, 140)
_SLOW_PACE = (0.03, 350)
_PLAIN = {"learning_rate": 0.08, "max_depth": 12, "num_leaves": 31}
# To save time on large data.
_SHARE_OF_THREE_FORMS = 0.3  # A tree still sees two features in three, in one form or another.
_BY_ROWS = {"force_col_wise": False, "force_row_wise": True}  # Quicker if all columns are read.

_MOST_FORESTS = 4

# Under --max-trees.
_LEAST_COMPANION = 20  # Fewer trees are better spent on the greedy forest.
_GREEDY_TREES_NEEDED = 200  # With fewer, it must learn faster to get as far.
_FASTEST_RATE = 0.2


class Recipe(NamedTuple):
    """How to grow one forest."""

    objective: str
    settings: dict[str, Any]  # LightGBM's parameters.
    trees: int
    patience: int | None = None  # If set, it stops after so many trees that do not help on eval.
    reads_list_signals: bool = True


class Recipes(NamedTuple):
    greedy: Recipe
    companions: list[Recipe]
    usual_greedy_share: float


def choose_recipes(train: LabelFacts, impressions_per_search: float, training: Training) -> Recipes:
    # Impressions of one search repeat its documents, and so do not make the data larger.
    documents = train.documents / impressions_per_search
    is_large = documents >= LARGE_DATA
    own = lightgbm_settings(training.options_for_trees)
    is_tiny = documents < _TINY_DATA
    patience = _PATIENCE if is_tiny or documents >= _MEDIUM_DATA else _PATIENCE_ON_SMALL_DATA
    patience = own.pop("early_stopping_round", patience)
    objectives = _objectives(train, own.pop("objective", None))
    by_size = {
        # A tenth of the square root of the documents, and in each leaf a fiftieth of them.
        "num_leaves": int(np.clip(documents**0.5 / 10, 15, 127)),
        "min_data_in_leaf": round(np.clip(documents / 50, 2, 20) * impressions_per_search),
        # Large data has two forests, which grow at the same time.
        "num_threads": max(core_count() // 2, 1) if is_large else 1,
    }
    if "force_row_wise" in own:
        by_size["force_col_wise"] = not own["force_row_wise"]

    def settings(number: int, kind: dict[str, Any]) -> dict[str, Any]:
        seed = (_MOST_FORESTS * training.seed + number) % 2**31
        return _COMMON | by_size | kind | {"seed": seed} | own

    best = "lambdarank" if "lambdarank" in objectives else objectives[0]
    of_greedy = _GREEDY
    if is_large and training.list_signals:
        of_greedy = _GREEDY | {"feature_fraction": _SHARE_OF_THREE_FORMS}
    greedy = Recipe(best, settings(0, of_greedy), _MAX_TREES, patience)
    if is_large:
        # In-list signals only distract where a label follows from a document's own values.
        plain = settings(1, _PLAIN)
        if not own.keys() & {"force_col_wise", "force_row_wise"}:
            plain |= _BY_ROWS
        companions = [Recipe(best, plain, _MAX_TREES, patience, reads_list_signals=False)]
    else:
        rate, trees = _SLOW_PACE if is_tiny else _PACE
        randomized = _RANDOMIZED | {"learning_rate": rate}
        companions = [
            _randomized(objective, settings(number, randomized), rate * trees)
            for number, objective in enumerate(objectives, 1)
        ]
    recipes = Recipes(greedy, companions, 0.15 if documents < _MEDIUM_DATA else 0.4)
    if training.max_trees:
        return _within_bound(recipes, training.max_trees, documents, "learning_rate" in own)
    return recipes


def _objectives(train: LabelFacts, chosen: str | None) -> list[str]:
    if chosen:
        return [chosen]
    if train.suits_lambdarank:
        return ["softmax", "centred_l2", "lambdarank"]
    return ["softmax", "centred_l2"]


def _randomized(objective: str, settings: dict[str, Any], learned: float) -> Recipe:
    """Returns a forest that learns as much in all, whatever its learning rate."""
    trees = learned / settings["learning_rate"]
    return Recipe(objective, settings, int(np.clip(round(trees), _LEAST_COMPANION, _MAX_TREES)))


def _within_bound(recipes: Recipes, bound: int, documents: float, is_rate_fixed: bool) -> Recipes:
    """Divides a number of trees among the forests. One with too few takes larger steps."""

    def cut_to(recipe: Recipe, trees: int, needed: int) -> Recipe:
        if trees >= recipe.trees:
            return recipe
        settings = dict(recipe.settings)
        if not is_rate_fixed:
            rate = settings["learning_rate"] * max(needed / trees, 1)
            settings["learning_rate"] = min(rate, _FASTEST_RATE)
        return recipe._replace(trees=trees, settings=settings)

    if documents < _MEDIUM_DATA:
        each = bound // (len(recipes.companions) + 1)
    else:  # The greedy forest matters most.
        each = min(bound // 2, bound - 2 * _GREEDY_TREES_NEEDED) // len(recipes.companions)
    companions = []
    if each >= _LEAST_COMPANION:
        for recipe in recipes.companions:
            needed = _GREEDY_TREES_NEEDED if recipe.patience else recipe.trees
            companions.append(cut_to(recipe, each, needed))
    left = bound - sum(recipe.trees for recipe in companions)
    greedy = cut_to(recipes.greedy, left, _GREEDY_TREES_NEEDED)
    if not companions and documents >= LARGE_DATA:
        greedy = greedy._replace(settings=greedy.settings | {"num_threads": core_count()})
    return recipes._replace(greedy=greedy, companions=companions)
