"""The tree learner: grows the forests that the recipes name, and adds them up."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from rankview import _progress
from rankview._threads import core_count
from rankview.learners._lists import ListStore, Measure
from rankview.learners._settings import Training
from rankview.learners._shares import choose_share
from rankview.learners.trees._boosting import Booster
from rankview.learners.trees._inputs import TreeColumn, choose_inputs
from rankview.learners.trees._lightgbm_text import parse_forest
from rankview.learners.trees._recipes import Recipe, Recipes, choose_recipes
from rankview.learners.trees._samples import Sample, load_lists
from rankview.model import Forest, Trees

MAX_NUMBERS = 2**28  # In the training matrix: 1 GiB. The eval matrix gets a quarter of that.
_WHOLE_LISTS = 2**31

# Early stopping, in trees.
_MAX_TREES = 1500
_CHECK_EVERY = 10
_PATIENCE = 100

_LEAST_SPREAD = 1e-3
_SLOW_FIRST = ("lambdarank", "softmax", "l2")


def fit_trees(
    lists: ListStore, held_out: ListStore, training: Training, measure: Measure
) -> tuple[Trees, list[str]]:
    """Returns the trees, and any notes for the user."""
    generator = np.random.default_rng(training.seed)
    loaded = load_lists(lists, generator, training.max_list_size, MAX_NUMBERS)
    notes = []
    if not loaded.is_complete:
        notes.append(
            f"The trees were trained on {len(loaded.sizes):,} of the {lists.count:,} lists, to "
            "keep their matrix within 1 GiB."
        )
    inputs, columns = choose_inputs(lists.signals, loaded.documents.inputs, training.directions)
    if not columns or not len(loaded.sizes):
        return Trees(inputs, Forest.weighted_sum(inputs.width, [])), notes

    train = loaded.as_sample(inputs)
    del loaded  # It is as large as the matrix.
    validation = load_lists(held_out, generator, _WHOLE_LISTS, MAX_NUMBERS // 4).as_sample(inputs)
    if not len(validation.sizes):
        validation = train

    recipes = choose_recipes(train, lists.count / lists.searches, training.seed)
    with _progress.bar("Trees", unit=" trees") as bar:
        forest = _Grower(train, validation, columns, measure, bar).grow_all(recipes)
    return Trees(inputs, forest), notes


class _Grown(NamedTuple):
    forest: Forest
    factor: float  # It gives the scores unit spread within lists.
    validation_scores: np.ndarray  # Times that factor.


class _Grower:
    """Grows forests on one sample, and judges them on another."""

    def __init__(
        self,
        train: Sample,
        validation: Sample,
        columns: list[TreeColumn],
        measure: Measure,
        bar: Any,
    ) -> None:
        self._train = train
        self._validation = validation
        self._columns = columns
        self._measure = measure
        self._bar = bar

    def grow_all(self, recipes: Recipes) -> Forest:
        """Returns the greedy forest's share of it, plus equal parts of its companions."""
        greedy, *companions = self._grow_side_by_side([recipes.greedy, *recipes.companions])
        mean_of_companions = np.mean([grown.validation_scores for grown in companions], axis=0)
        greedy_share = choose_share(
            greedy.validation_scores, mean_of_companions, self._quality, recipes.usual_greedy_share
        )
        companion_share = (1 - greedy_share) / len(companions)
        terms = [(greedy.forest, greedy.factor * greedy_share)]
        terms += [(grown.forest, grown.factor * companion_share) for grown in companions]
        return Forest.weighted_sum(len(self._columns), terms)

    def _grow_side_by_side(self, recipes: list[Recipe]) -> list[_Grown]:
        """Starts the slow objectives first, so that the cores finish at about the same time."""
        numbers = sorted(range(len(recipes)), key=lambda n: _SLOW_FIRST.index(recipes[n].objective))
        pool = ThreadPoolExecutor(core_count())
        try:
            futures = {number: pool.submit(self._grow, recipes[number]) for number in numbers}
            return [futures[number].result() for number in range(len(recipes))]
        finally:
            pool.shutdown(cancel_futures=True)

    def _quality(self, scores: np.ndarray) -> np.ndarray:
        validation = self._validation
        return self._measure(validation.labels, scores, validation.sizes, validation.boosts)

    def _grow(self, recipe: Recipe) -> _Grown:
        read = self._columns_for(recipe)
        booster = self._start(recipe, read)
        trees = recipe.trees or self._grow_until_level(booster, read)
        while booster.tree_count < trees and booster.add_tree():
            self._bar.update()

        forest = parse_forest(booster.as_text(trees), read, len(self._columns))
        scores = forest.score(self._validation.matrix)
        factor = 1 / max(float(self._validation.centred(scores).std()), _LEAST_SPREAD)
        return _Grown(forest, factor, scores * factor)

    def _columns_for(self, recipe: Recipe) -> list[int]:
        everything = list(range(len(self._columns)))
        if recipe.reads_list_signals:
            return everything
        apart_from_list = [number for number in everything if not self._columns[number].is_of_list]
        return apart_from_list or everything

    def _start(self, recipe: Recipe, read: list[int]) -> Booster:
        columns = [self._columns[number] for number in read]
        settings = dict(recipe.settings)
        if any(column.direction for column in self._columns):
            settings["monotone_constraints"] = [column.direction for column in columns]
        categorical = [number for number, column in enumerate(columns) if column.is_category]
        return Booster(self._train.with_columns(read), recipe.objective, settings, categorical)

    def _grow_until_level(self, booster: Booster, read: list[int]) -> int:
        """Adds trees until they stop helping on the eval split, and returns the best number."""
        matrix = self._validation.with_columns(read).matrix
        scores = np.zeros(len(matrix))
        best_quality = -np.inf
        best_trees = _CHECK_EVERY
        while booster.tree_count < min(best_trees + _PATIENCE, _MAX_TREES):
            grown = booster.tree_count
            could_grow = all(booster.add_tree() for _ in range(_CHECK_EVERY))
            added = booster.tree_count - grown
            if added:
                self._bar.update(added)
                scores += booster.scores(matrix, grown, added)
            quality = self._quality(scores)[0].sum()
            if quality > best_quality:
                best_quality = quality
                best_trees = booster.tree_count
            if not could_grow:
                break
        return best_trees
