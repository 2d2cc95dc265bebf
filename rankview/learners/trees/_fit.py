"""The tree learner: grows the forests that the recipes name, and adds them up."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from rankview import console
from rankview.console import named
from rankview.errors import UsageError
from rankview.learners._lists import LearnerLists, Measure
from rankview.learners._memory import parse_bytes, usable_bytes
from rankview.learners._settings import Training
from rankview.learners._shares import choose_share
from rankview.learners.trees._booster import Booster, require_lightgbm, suits_lambdarank
from rankview.learners.trees._inputs import choose_inputs
from rankview.learners.trees._lightgbm_text import parse_forest
from rankview.learners.trees._options import lightgbm_settings
from rankview.learners.trees._recipes import Recipe, Recipes, choose_recipes
from rankview.learners.trees._samples import LabelledRows, TrainingMatrix, with_columns
from rankview.model import Forest, Trees
from rankview.threads import core_count

_DOCUMENT_BYTES = 200  # Beside a byte for each signal: labels, scores and gradients.
_MAX_VALIDATION_NUMBERS = 2**26
_WHOLE_LISTS = 2**31
_CHECK_EVERY = 10  # Trees.
_LEAST_SPREAD = 1e-3
# Asked for fewer, LightGBM can draw the same columns for every tree, and never the last.
_LEAST_SAMPLED_COLUMNS = 5
_QUICK_OBJECTIVES = ("softmax", "centred_l2")

# What the eval split has decided: each forest with its number of trees, and its share.
ForestPlan = list[tuple[Recipe, float]]


class FittedTrees(NamedTuple):
    trees: Trees
    plan: ForestPlan
    notes: list[str]  # For the user.


def fit_trees(
    lists: LearnerLists,
    held_out: LearnerLists,
    training: Training,
    measure: Measure,
    plan: ForestPlan | None = None,
) -> FittedTrees:
    """Grows the trees. With the `plan` of an earlier fit, `held_out` decides nothing."""
    signals = lists.signals
    memory = usable_bytes() // 2
    if training.tree_memory:
        memory = parse_bytes("tree_memory", training.tree_memory)
    room = memory // (signals.width + len(signals.slots) + _DOCUMENT_BYTES)
    rows = LabelledRows(lists, training.seed, training.max_list_size, room)
    notes = []
    if not rows.is_complete:
        notes.append(
            f"The trees were trained on {len(rows.sample.sizes):,} of the {lists.count:,} lists, "
            f"to keep their data within {memory / 2**30:.2g} GiB. {named('tree_memory')} "
            "changes that."
        )

    validation = LabelledRows(held_out, 0, _WHOLE_LISTS, _MAX_VALIDATION_NUMBERS // signals.width)
    if not len(validation):
        validation = LabelledRows(lists, 0, _WHOLE_LISTS, _MAX_VALIDATION_NUMBERS // signals.width)
    with console.bar("Trees", unit=" trees") as bar:
        grower = _Grower(rows, validation, lists, training, measure, bar)
        if not grower.inputs.width or not len(rows):
            forest = Forest.weighted_sum(grower.inputs.width, [])
            plan = []
        elif plan is None:
            recipes = choose_recipes(rows.sample, lists.count / lists.searches, training)
            forest, plan = grower.grow_and_weigh(recipes)
        else:
            forest = grower.follow(plan)
    return FittedTrees(Trees(grower.inputs, forest), plan, notes)


class _Grown(NamedTuple):
    recipe: Recipe  # With the number of trees that was kept.
    forest: Forest
    factor: float  # It gives the scores unit spread within lists.
    validation_scores: np.ndarray  # Times that factor.


class _Grower:
    """Grows forests on some rows, and judges them on others."""

    def __init__(
        self,
        train: LabelledRows,
        validation: LabelledRows,
        lists: LearnerLists,
        training: Training,
        measure: Measure,
        bar: Any,
    ) -> None:
        self.inputs, self._columns = choose_inputs(lists.signals, train, training.directions)
        self._train = train.sample
        self._matrix = TrainingMatrix(train, self.inputs)
        self._validation = validation.sample
        self._validation_matrix = validation.matrix(self.inputs)
        self._own_options = lightgbm_settings(training.options_for_trees)
        self._measure = measure
        self._bar = bar
        self._is_abandoned = False

    def grow_and_weigh(self, recipes: Recipes) -> tuple[Forest, ForestPlan]:
        """Returns the greedy forest's share of it, plus equal parts of its companions."""
        grown = self._grow_side_by_side([recipes.greedy, *recipes.companions])
        greedy, *companions = grown
        shares = [1.0]
        if companions:
            of_companions = np.mean([other.validation_scores for other in companions], axis=0)
            share = choose_share(
                greedy.validation_scores, of_companions, self._quality, recipes.usual_greedy_share
            )
            shares = [share] + [(1 - share) / len(companions)] * len(companions)
        plan = [(forest.recipe, share) for forest, share in zip(grown, shares)]
        return self._added_up(grown, shares), plan

    def follow(self, plan: ForestPlan) -> Forest:
        recipes = []
        for recipe, _ in plan:
            if recipe.objective == "lambdarank" and not suits_lambdarank(self._train):
                recipe = recipe._replace(objective="softmax")
            recipes.append(recipe)
        return self._added_up(self._grow_side_by_side(recipes), [share for _, share in plan])

    def _added_up(self, forests: list[_Grown], shares: list[float]) -> Forest:
        terms = [(grown.forest, grown.factor * share) for grown, share in zip(forests, shares)]
        return Forest.weighted_sum(self.inputs.width, terms)

    def _grow_side_by_side(self, recipes: list[Recipe]) -> list[_Grown]:
        """Starts the slow objectives first, so that the cores finish at about the same time."""
        numbers = sorted(
            range(len(recipes)), key=lambda n: recipes[n].objective in _QUICK_OBJECTIVES
        )
        pool = ThreadPoolExecutor(core_count())
        try:
            futures = {number: pool.submit(self._grow, recipes[number]) for number in numbers}
            return [futures[number].result() for number in range(len(recipes))]
        except require_lightgbm().basic.LightGBMError as error:
            if not self._own_options:
                raise
            cause = str(error).partition(" at /")[0].strip().removesuffix(".")
            raise UsageError(f"LightGBM refuses {named('tree_option')}: {cause}.") from None
        finally:
            self._is_abandoned = True  # After an error or Ctrl-C, the others must not grow on.
            pool.shutdown(cancel_futures=True)

    def _quality(self, scores: np.ndarray) -> np.ndarray:
        validation = self._validation
        return self._measure(validation.labels, scores, validation.sizes, validation.boosts)

    def _grow(self, recipe: Recipe) -> _Grown:
        read = self._columns_for(recipe)
        booster = self._start(recipe, read)
        if recipe.patience:
            trees = self._grow_until_level(booster, read, recipe.trees, recipe.patience)
        else:
            trees = self._add_trees(booster, recipe.trees)

        forest = parse_forest(booster.as_text(trees), read, self.inputs.width)
        scores = forest.score(self._validation_matrix)
        factor = 1 / max(float(self._validation.centred(scores).std()), _LEAST_SPREAD)
        return _Grown(recipe._replace(trees=trees, patience=None), forest, factor, scores * factor)

    def _columns_for(self, recipe: Recipe) -> list[int]:
        everything = list(range(len(self._columns)))
        if recipe.reads_list_signals:
            return everything
        apart_from_list = [number for number in everything if not self._columns[number].is_of_list]
        return apart_from_list or everything

    def _start(self, recipe: Recipe, read: list[int]) -> Booster:
        columns = [self._columns[number] for number in read]
        settings = dict(recipe.settings)
        if "feature_fraction" in settings.keys() - self._own_options.keys():
            least = min(_LEAST_SAMPLED_COLUMNS / len(read), 1)
            settings["feature_fraction"] = max(settings["feature_fraction"], least)
        if any(column.direction for column in self._columns):
            settings["monotone_constraints"] = [column.direction for column in columns]
        categorical = [number for number, column in enumerate(columns) if column.is_category]
        matrix = self._matrix.columns(read)
        return Booster(matrix, self._train, recipe.objective, settings, categorical)

    def _add_trees(self, booster: Booster, count: int) -> int:
        """Returns how many were added, which is fewer if there is nothing left to split."""
        for added in range(count):
            if self._is_abandoned or not booster.add_tree():
                return added
            self._bar.update()
        return count

    def _grow_until_level(self, booster: Booster, read: list[int], most: int, patience: int) -> int:
        """Adds trees until they stop helping on the eval split, and returns the best number."""
        matrix = with_columns(self._validation_matrix, read)
        scores = np.zeros(len(matrix))
        best_quality = -np.inf
        best_trees = 0
        while (grown := booster.tree_count) < min(best_trees + patience, most):
            wanted = min(_CHECK_EVERY, most - grown)
            added = self._add_trees(booster, wanted)
            if added:
                scores += booster.scores(matrix, grown, added)
            quality = self._quality(scores)[0].sum()
            if quality > best_quality:
                best_quality = quality
                best_trees = grown + added
            if added < wanted:
                break
        return best_trees
