"""The tree learner: grows the forests that the recipes name, and adds them up."""

import contextvars
import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from rankview import cluster, console
from rankview.console import named
from rankview.errors import UsageError, plural
from rankview.learners._lists import LearnerLists, Measure
from rankview.learners._memory import tree_bytes
from rankview.learners._settings import Training
from rankview.learners._shares import choose_share
from rankview.learners._spread_lists import SpreadLists
from rankview.learners.trees._booster import require_lightgbm
from rankview.learners.trees._inputs import TreeColumn, choose_inputs
from rankview.learners.trees._lightgbm_text import parse_forest
from rankview.learners.trees._options import lightgbm_settings
from rankview.learners.trees._recipes import Recipe, Recipes, choose_recipes
from rankview.learners.trees._rows import Growth, OwnRows, Sowing, TreeRows
from rankview.learners.trees._samples import Census
from rankview.learners.trees._spread_rows import SpreadRows
from rankview.model import Forest, Trees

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
    workers = cluster.current()
    if workers and isinstance(lists, SpreadLists) and isinstance(held_out, SpreadLists):
        grow = functools.partial(_fit_on_team, lists, held_out, training, measure, plan)
        return cluster.with_team(workers, grow, "Growing the trees")
    memory = tree_bytes(training.tree_memory)
    rows = OwnRows(lists, held_out, training, measure, memory)
    if not len(rows.validation.labels):
        rows.validate_on_training_lists()
    fitted = _fit_on(rows, lists, training, measure, plan)
    return fitted._replace(notes=_notes_on_room(rows.census, lists, f"{memory / 2**30:.2g} GiB"))


def _fit_on_team(
    lists: SpreadLists,
    held_out: SpreadLists,
    training: Training,
    measure: Measure,
    plan: ForestPlan | None,
    team: cluster.Team,
) -> FittedTrees:
    rows = SpreadRows(team, lists, held_out, training, measure)
    fitted = _fit_on(rows, lists, training, measure, plan)
    console.log.info("The trees were grown on %s.", plural(rows.worker_count, "Dask worker"))
    notes = _notes_on_room(rows.census, lists, f"{rows.memory / 2**30:.2g} GiB on each worker")
    return fitted._replace(notes=notes)


def _notes_on_room(census: Census, lists: LearnerLists, room: str) -> list[str]:
    if census.is_complete:
        return []
    return [
        f"The trees were trained on {census.lists:,} of the {lists.count:,} lists, to keep their "
        f"data within {room}. {named('tree_memory')} changes that."
    ]


def _fit_on(
    rows: TreeRows,
    lists: LearnerLists,
    training: Training,
    measure: Measure,
    plan: ForestPlan | None,
) -> FittedTrees:
    inputs, columns = choose_inputs(lists.signals, rows.census, training.directions)
    if not inputs.width or not rows.census.documents:
        return FittedTrees(Trees(inputs, Forest.weighted_sum(inputs.width, [])), [], [])
    rows.use(inputs)
    with console.bar("Trees", unit=" trees") as bar:
        grower = _Grower(rows, columns, training, measure, bar)
        if plan is None:
            recipes = choose_recipes(rows.census.labels, lists.count / lists.searches, training)
            forest, plan = grower.grow_and_weigh(recipes)
        else:
            forest = grower.follow(plan)
    return FittedTrees(Trees(inputs, forest), plan, [])


class _Grown(NamedTuple):
    recipe: Recipe  # With the number of trees that was kept.
    forest: Forest
    factor: float  # It gives the scores unit spread within lists.
    validation_scores: np.ndarray  # Times that factor.


class _Grower:
    """Grows forests on some rows, and judges them on others."""

    def __init__(
        self,
        rows: TreeRows,
        columns: list[TreeColumn],
        training: Training,
        measure: Measure,
        bar: Any,
    ) -> None:
        self._rows = rows
        self._columns = columns
        self._validation = rows.validation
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
            if recipe.objective == "lambdarank" and not self._rows.census.labels.suits_lambdarank:
                recipe = recipe._replace(objective="softmax")
            recipes.append(recipe)
        return self._added_up(self._grow_side_by_side(recipes), [share for _, share in plan])

    def _added_up(self, forests: list[_Grown], shares: list[float]) -> Forest:
        terms = [(grown.forest, grown.factor * share) for grown, share in zip(forests, shares)]
        return Forest.weighted_sum(len(self._columns), terms)

    def _grow_side_by_side(self, recipes: list[Recipe]) -> list[_Grown]:
        """Starts the slow objectives first, so that the cores finish at about the same time."""
        numbers = sorted(
            range(len(recipes)), key=lambda n: recipes[n].objective in _QUICK_OBJECTIVES
        )
        pool = ThreadPoolExecutor(self._rows.forests_at_once)
        try:
            futures = {
                number: pool.submit(contextvars.copy_context().run, self._grow, recipes[number])
                for number in numbers
            }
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
        growth = self._rows.sow(self._sowing(recipe, read))
        if recipe.patience:
            trees = self._grow_until_level(growth, recipe.trees, recipe.patience)
        else:
            trees = self._add_trees(growth, recipe.trees)

        forest = parse_forest(growth.as_text(trees), read, len(self._columns))
        scores = self._rows.scores(forest)
        factor = 1 / max(float(self._validation.centred(scores).std()), _LEAST_SPREAD)
        return _Grown(recipe._replace(trees=trees, patience=None), forest, factor, scores * factor)

    def _columns_for(self, recipe: Recipe) -> list[int]:
        everything = list(range(len(self._columns)))
        if recipe.reads_list_signals:
            return everything
        apart_from_list = [number for number in everything if not self._columns[number].is_of_list]
        return apart_from_list or everything

    def _sowing(self, recipe: Recipe, read: list[int]) -> Sowing:
        columns = [self._columns[number] for number in read]
        settings = dict(recipe.settings)
        if "feature_fraction" in settings.keys() - self._own_options.keys():
            least = min(_LEAST_SAMPLED_COLUMNS / len(read), 1)
            settings["feature_fraction"] = max(settings["feature_fraction"], least)
        if any(column.direction for column in self._columns):
            settings["monotone_constraints"] = [column.direction for column in columns]
        categorical = [number for number, column in enumerate(columns) if column.is_category]
        return Sowing(recipe.objective, settings, read, categorical)

    def _add_trees(self, growth: Growth, count: int) -> int:
        """Returns how many were added, which is fewer if there is nothing left to split."""
        grown = 0
        while grown < count and not self._is_abandoned:
            wanted = min(self._rows.trees_a_call, count - grown)
            added = growth.add_trees(wanted)
            grown += added
            self._bar.update(added)
            if added < wanted:
                break
        return grown

    def _grow_until_level(self, growth: Growth, most: int, patience: int) -> int:
        """Adds trees until they stop helping on the eval split, and returns the best number."""
        best_quality = -np.inf
        best_trees = 0
        grown = 0
        while grown < min(best_trees + patience, most):
            wanted = min(_CHECK_EVERY, most - grown)
            added = self._add_trees(growth, wanted)
            grown += added
            quality = growth.quality()
            if quality > best_quality:
                best_quality = quality
                best_trees = grown
            if added < wanted:
                break
        return best_trees
