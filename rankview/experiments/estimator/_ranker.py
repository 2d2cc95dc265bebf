"""The estimator itself."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self, Unpack

from rankview import serving, storage, tables
from rankview.console import noise_to, summary_html
from rankview.errors import DataError, UsageError
from rankview.evaluation import Assessment, Evaluation, SplitResult, weighted_mean
from rankview.experiments._head_to_head import deciding_values, measure_on
from rankview.experiments.estimator._arrays import (
    Arrays,
    ColumnNames,
    as_table,
    columns_of,
    given_query_ids,
    held_out_arrays,
    list_weights,
    names_for,
    numbers_of_equal_rows,
)
from rankview.experiments.estimator._saved import NOTES_PATH, Notes
from rankview.experiments.estimator._scikit_learn import (
    Routing,
    not_fitted_error,
    require_lists_for_scoring,
)
from rankview.experiments.estimator._training import Trained, train_model
from rankview.exports import BEFORE_REFIT_PATH, write_version
from rankview.features import FeatureConfig, first_present, from_yaml, outline, to_yaml
from rankview.job import Job, RankerKeywords, job_options, with_settings
from rankview.learners import NETWORK_RATE, parse_tree_options
from rankview.model import FittedModel
from rankview.options import Table, require_known
from rankview.report import headline, result_html

_DEFAULTS = {option.name: option.default for option in job_options("config")} | {"settings": None}
_SHOWN_VALUE_LENGTH = 40
_OF_TREES = "tree_option__"


class Ranker(Routing):
    """Trains the model of `run` on tables in memory, by the conventions of scikit-learn.

    It writes nothing of a table that fits in memory. With `learner="trees"` it needs no TensorFlow.

    Args:
      features: A feature config to follow. Without it, one is inferred.
      options: The column options of `convert`, any field of `Training` or `Evaluation`, and
        `settings`, a file of such options.
    """

    __module__ = "rankview"  # The name by which a pickle finds it.

    def __init__(
        self,
        *,
        features: FeatureConfig | storage.Path | None = None,
        **options: Unpack[RankerKeywords],
    ) -> None:
        vars(self).update(_DEFAULTS)
        self.set_params(features=features, **options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns every option, as it was given or else its default."""
        options = {name: getattr(self, name) for name in _DEFAULTS}
        if deep and isinstance(options["tree_option"], Mapping):
            options |= {_OF_TREES + name: value for name, value in options["tree_option"].items()}
        return options

    def set_params(self, **options: Any) -> Self:
        """Changes options for the next `fit`. `tree_option__num_leaves` changes one of those."""
        nested = [name for name in options if name.startswith(_OF_TREES)]
        of_trees = {name.removeprefix(_OF_TREES): options.pop(name) for name in nested}
        require_known(options, _DEFAULTS, type(self).__name__)
        vars(self).update(options)
        if of_trees:
            vars(self)["tree_option"] = (
                dict(parse_tree_options(vars(self)["tree_option"])) | of_trees
            )
        return self

    def fit(
        self,
        X: Table | storage.Paths,
        y: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        eval: Table | storage.Paths = None,
        eval_set: list[tuple[Table, ArrayLike]] | None = None,
        eval_qid: list[ArrayLike] | None = None,
        eval_group: list[ArrayLike] | None = None,
    ) -> Self:
        """Trains a model, and returns this ranker.

        Args:
          X: A pandas, Polars or Arrow table with a row for each document, a NumPy or SciPy
            matrix, or paths.
          y: The label of each row, unless `X` has them as a column.
          qid: The query id of each row, unless `X` has them as a column.
          group: In place of `qid`, the size of each list, whose rows then follow each other.
          sample_weight: A weight for each row, or for each list in the order that they appear.
          eval: A table like `X` with its labels, for early stopping. By default a fifth of the
            lists are held out for that, and on small data the model then learns from those too.
          eval_set, eval_qid, eval_group: In place of `eval`, as LightGBM and XGBoost take it:
            `[(X, y)]`, with `[qid]` or `[sizes]`.
        """
        options = self._options()
        train = Arrays(X, y, qid, group, sample_weight)
        held_out = held_out_arrays(eval, eval_set, eval_qid, eval_group)
        names = names_for(train, options)
        if y is not None:
            options["label"] = names.label
        if qid is not None or group is not None:
            if not tables.is_in_memory(X) or names.query not in tables.column_names(X):
                require_lists_for_scoring()
            options["query"] = names.query
        if sample_weight is not None:
            options["weight"] = names.weight
            if tables.is_in_memory(held_out.data):
                held_out = held_out._replace(weights=np.ones(tables.row_count(held_out.data)))
        options["train"] = as_table(train, names, "train")
        options["eval"] = as_table(held_out, names, "eval")
        job = Job.of(options)
        job.note_gate_options()

        self._model, self._trained, metric = train_model(job)
        self._evaluation = dataclasses.replace(job.evaluation, metric=metric)
        self._file_options = {name: options[name] for name in job.columns.given("layout", "file")}
        self._columns = columns_of(X)
        return self

    def predict(
        self,
        X: Table | storage.Paths,
        *,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
    ) -> np.ndarray:
        """Returns a score for each row, in the order of the rows. Higher is better.

        A document is scored beside the others of its list, so `X` needs its query id, `qid` or
        `group`. Without any, rows are one list if they agree in the query's features.
        """
        self._check_width(X)
        if tables.is_in_memory(X) and not tables.row_count(X):
            return np.zeros(0, np.float32)
        if qid is None and group is None and self._lacks_query_ids(X):
            qid = self._guessed_ids(X)
        arrays = Arrays(X, None, qid, group)
        if tables.is_in_memory(X) and not self._file_options:
            query_ids = given_query_ids(arrays, tables.row_count(X), role="")
            scores = serving.quick_scores(X, query_ids, self.model_)
            if scores is not None:
                return scores
        data, columns = self._input(arrays)
        return serving.scores_of_rows(data, serving.version_of(self), **columns)

    def evaluate(
        self,
        X: Table | storage.Paths,
        y: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
    ) -> dict[str, float]:
        """Returns the mean of each metric on labelled data, by a name such as `ndcg@10`.

        On a click log those are of raw clicks, and `corrected ndcg@10` and the like are added.
        """
        result = self._measure(Arrays(X, y, qid, group))
        corrected = result.corrected.model if result.corrected else {}
        return result.raw.model | {f"corrected {name}": mean for name, mean in corrected.items()}

    def score(
        self,
        X: Table | storage.Paths,
        y: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Returns the metric that decided in training, as scikit-learn's searches want it.

        With `sample_weight`, a list counts by its weight, or by the mean of its rows' weights.
        """
        self._check_width(X)
        arrays = Arrays(X, y, qid, group)
        data, columns = self._input(arrays)
        values = deciding_values(data, serving.version_of(self), self._evaluation, columns)
        if sample_weight is not None:
            weighted = arrays._replace(weights=sample_weight)
            values = values * list_weights(weighted, self.model_._query_names, values.shape[1])
        return weighted_mean(values)

    def save(
        self, path: storage.Path, *, saved_model: bool = False, overwrite: bool = False
    ) -> None:
        """Writes the model into a new folder, for `load_model`, `score`, `serve` and `export`.

        Args:
          saved_model: Also write what TF Serving loads, which takes TensorFlow.
          overwrite: Replace a model that was saved there before.
        """
        model = serving.version_of(self).ranker
        if overwrite and storage.exists(os.fspath(path)) and not serving.is_version(path):
            raise UsageError(f"{path} is not a saved model, so it is not replaced. Name another.")
        with storage.staged(path, overwrite=overwrite) as folder:
            if saved_model and isinstance(model, FittedModel):
                with noise_to(os.devnull):
                    write_version(model, folder)
            notes = Notes(self._chosen(), self._file_options, self._evaluation, self._columns)
            storage.write_files(self._trained.files | {NOTES_PATH: notes.to_bytes()}, folder)

    @classmethod
    def load(cls, path: storage.Path) -> Self:
        """Returns a fitted ranker, from what `save` wrote or from a run's newest model."""
        files = storage.read_files(serving.find_model(path))
        notes = Notes.among(files)
        ranker = cls(**notes.options)
        ranker._model = serving.load_model(path)
        ranker._trained = Trained(files, assessment=None)
        ranker._evaluation = notes.evaluation
        ranker._file_options = notes.file_options
        ranker._columns = notes.columns
        return ranker

    @property
    def model_(self) -> serving.Model:
        """The fitted model, which scores single requests."""
        if not self.__sklearn_is_fitted__():
            raise not_fitted_error()("This Ranker has no model yet. Call fit first.")
        return self._model

    @property
    def config_(self) -> FeatureConfig:
        """The features that the model reads, with the role that each column was given."""
        return self.model_.config

    @property
    def importance_(self) -> dict[str, float]:
        """How far the eval metric falls when each feature is shuffled, the most first."""
        profile = serving.version_of(self).profile
        return dict(profile.importance.drops) if profile and profile.importance else {}

    @property
    def n_features_in_(self) -> int:
        """How many columns `fit` was given, with any ids and labels among them."""
        return len(self._column_names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those columns. A matrix has none."""
        names = self._column_names
        if isinstance(self._columns, int):
            raise AttributeError("This Ranker was fitted on a matrix, whose columns have no names.")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each of those columns' share of `importance_`. One that does not help has 0."""
        drops = self.importance_
        shares = np.array([max(drops.get(name, 0.0), 0.0) for name in self._column_names])
        return shares / (shares.sum() or 1)

    @property
    def _column_names(self) -> list[str]:
        """Those of a model that was trained on files are what it reads."""
        config = self.config_
        if isinstance(self._columns, int):
            return [str(number) for number in range(1, self._columns + 1)]
        return self._columns or list(tables.declared_columns(config.inputs()))

    def _check_width(self, data: Any) -> None:
        expected = self.n_features_in_
        given = columns_of(data)
        if isinstance(given, int) and isinstance(self._columns, int) and given != expected:
            raise DataError(
                f"X has {given} features, but {type(self).__name__} is expecting {expected} "
                "features as input. Give it the columns of the training, in their order."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags  # Only scikit-learn calls this.

        inputs = InputTags(sparse=True, categorical=True, string=True, allow_nan=True)
        return Tags(None, TargetTags(required=False), input_tags=inputs)

    def __getstate__(self) -> dict[str, Any]:
        """Returns plain data and the user's own objects, which any later release can read."""
        params = self.get_params(deep=False)
        state: dict[str, Any] = {"params": params, "aliases": self._aliases}
        if isinstance(params["features"], FeatureConfig):
            state["features"] = to_yaml(params.pop("features"))
        if self.__sklearn_is_fitted__():
            state["model"] = self._trained.files
            assessment = self._trained.assessment
            state["assessment"] = assessment and assessment.to_json()
            state["columns"] = self._columns
            state["evaluation"] = dataclasses.asdict(self._evaluation)
            state["file_options"] = self._file_options
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_DEFAULTS)
        if "params" not in state:  # Version 0.3 pickled the attributes.
            vars(self).update(state, _columns=None)
            if state.get("learning_rate") == NETWORK_RATE:  # It was the default.
                self.set_params(learning_rate=None)
        else:
            self._restore(state)
        if self.__sklearn_is_fitted__():
            self._model = serving.load_model(self._trained.files)

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state["params"], _aliases=state["aliases"])
        if "features" in state:
            self.features = from_yaml(state["features"])
        if "model" in state:
            assessment = state["assessment"] and Assessment.from_json(state["assessment"])
            self._trained = Trained(state["model"], assessment)
            self._columns = state["columns"]
            self._evaluation = Evaluation(**state["evaluation"])
            self._file_options = state["file_options"]

    def __repr__(self) -> str:
        shown = [f"{name}={_shown(value)}" for name, value in self._chosen().items()]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        if not self.__sklearn_is_fitted__():
            return summary_html(repr(self), [], ["It is not fitted yet."])
        assessment = self._trained.assessment
        if assessment is None:
            return summary_html(repr(self), outline(self.config_))
        note = "Early stopping used the eval lists, so their figures run a little high."
        if any(name.startswith(BEFORE_REFIT_PATH) for name in self._trained.files):
            note += " They describe the model before its refit."
        return result_html(f"{self!r}: {headline(assessment)}", assessment, [note])

    def _chosen(self) -> dict[str, Any]:
        """Returns the options that are not at their defaults."""
        return {
            name: value
            for name, value in self.get_params(deep=False).items()
            if type(value) is not type(_DEFAULTS[name]) or value != _DEFAULTS[name]
        }

    def _options(self) -> dict[str, Any]:
        return with_settings(self._chosen(), list(_DEFAULTS), type(self).__name__)

    def _lacks_query_ids(self, data: Any) -> bool:
        if not tables.is_in_memory(data):
            return False
        return not first_present(self.model_._query_names, tables.column_names(data))

    def _guessed_ids(self, data: Any) -> np.ndarray:
        """Takes rows for one list, unless the query's own features tell them apart."""
        model = serving.version_of(self).ranker
        if isinstance(model, FittedModel) and not model.signals.list_signals:
            return np.arange(tables.row_count(data))
        of_query = [feature.name for feature in self.config_.inputs().context]
        ids = numbers_of_equal_rows(data, of_query)
        largest = np.bincount(ids).max()
        if largest > 2 * self._longest_seen_list():
            raise UsageError(
                f"The rows have no query id, so {largest:,} of them would be scored as one list. "
                "A document is compared with the others of its list: pass qid= or group=, or fit "
                "with list_signals=False."
            )
        return ids

    def _longest_seen_list(self) -> float:
        if assessment := self._trained.assessment:
            return max(map(int, assessment.splits["eval"].counts.list_sizes))
        profile = serving.version_of(self).profile
        return max(profile.list_sizes) if profile else np.inf

    def _input(self, arrays: Arrays) -> tuple[list[storage.Input], dict[str, Any]]:
        """Returns new data as the model reads it, and the column options for it."""
        config = self.config_
        query = config.query_id.name if config.query_id else "qid"
        label = config.label.name if config.label else "label"
        columns = dict(self._file_options)
        if "events" in columns:  # Those of new searches can be given to `set_params`.
            columns["events"] = self._options().get("events")
        if tables.is_in_memory(arrays.data):
            for name in ("columns", "delimiter", "sheet"):
                columns.pop(name, None)
        return as_table(arrays, ColumnNames(label, query, "", []), ""), columns

    def _measure(self, arrays: Arrays) -> SplitResult:
        self._check_width(arrays.data)
        data, columns = self._input(arrays)
        return measure_on(data, serving.version_of(self), self._evaluation, columns)


def _shown(value: object) -> str:
    if tables.is_in_memory(value) and not isinstance(value, dict):
        return f"<{type(value).__name__}>"
    text = repr(value)
    return text if len(text) <= _SHOWN_VALUE_LENGTH else f"{text[:_SHOWN_VALUE_LENGTH]}..."
