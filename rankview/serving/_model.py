"""A model in the user's own process, for one request at a time."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from rankview import storage, tables
from rankview.console import summary_html
from rankview.errors import DataError, UsageError
from rankview.exports import MODEL_PATH, write_version
from rankview.features import Expectations, outline
from rankview.model import FittedModel
from rankview.options import ColumnOptions, Table
from rankview.records import made_up_list
from rankview.serving._documents import Columns, Documents, Frame, Row
from rankview.serving._request import RequestReader
from rankview.serving._versions import COUNTS_PATH, Version, find_model

if TYPE_CHECKING:
    from rankview.evaluation import ScoringModel
    from rankview.tables import Counts

_GRAPH_WARM_UPS = 3  # The first calls optimize a TensorFlow graph and start its threads.


class Model:
    """A trained model, as `load_model` returns it.

    Threads can share one. It can be pickled, and it works in a process that is forked after
    loading. A model that runs on TensorFlow does not survive a fork: that is one with a `scorer`,
    or one from before version 0.3.

    Attributes:
      path: The folder of the model's version.
      config: The features that it was trained on.
    """

    def __init__(self, path: str, *, is_scratch: bool = False) -> None:
        self.path = "memory" if is_scratch else path
        self._use(Version(path).read_whole())
        self._files = self._version.files()

    def __repr__(self) -> str:
        return f"<Model: {self._title()}>"

    def _repr_html_(self) -> str:
        return summary_html(f"A model: {self._title()}", outline(self.config))

    def _title(self) -> str:
        return f"{self._ranker.learner.get('name', 'network')}, from {self.path}"

    def _use(self, version: Version) -> None:
        self._version = version
        self._ranker = version.ranker
        self.config = self._ranker.config
        self._query_names = ColumnOptions(config=self.config).query_names
        self._reader = ready_for_requests(self._ranker, version.expected, version.counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_model, (self._files,), {"path": self.path}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.path = state["path"]
        if "_ranker" in state:  # Version 0.3 pickled its own objects.
            self._use(Version(self.path, state["_ranker"], state["_counts"]))
            self._files = _stored_anew(self._version)

    def score(
        self,
        documents: Sequence[Mapping[str, Any]] | Table,
        context: Mapping[str, Any] | None = None,
    ) -> np.ndarray:
        """Returns a score for each document of one list, in the order given. Higher is better.

        Args:
          documents: A dict or a pandas Series for each document, a DataFrame, or a dict of
            columns. Keys are the column names of the training data, and None is a missing value.
            Some document must have each key, unless most training documents lacked it.
          context: The query's own values, as a dict or a Series.
        """
        rows = _as_documents(documents)
        if not len(rows):
            return np.zeros(0, np.float32)
        shared = {} if context is None else _as_row(context, "The context")
        return self._ranker.scores(self._reader.read(rows, shared))


class Fitted(Protocol):
    """A `rankview.Ranker`, as far as this package knows it."""

    @property
    def model_(self) -> Model: ...


AnyModel: TypeAlias = storage.Path | Model | Fitted


def version_of(model: AnyModel) -> Version:
    """Returns the version that a folder, a loaded model or a fitted `Ranker` stands for."""
    if isinstance(model, str | os.PathLike):
        return Version(find_model(model))
    if isinstance(model, Model):
        return model._version
    if not hasattr(type(model), "model_"):
        raise UsageError(
            "A model is a folder, or what run, load_model or Ranker.fit returns, not a "
            f"{type(model).__name__}."
        )
    return model.model_._version


def ready_for_requests(
    ranker: "ScoringModel", expected: Expectations, counts: "Counts | None"
) -> RequestReader:
    """Does all that would slow a model's first request, and returns the reader of its requests."""
    if not isinstance(ranker, FittedModel):
        for _ in range(_GRAPH_WARM_UPS):
            ranker.scores(made_up_list(ranker.config.inputs()))
    return RequestReader(ranker.config, counts, expected)


def _stored_anew(version: Version) -> dict[str, bytes]:
    """Returns the files of a model whose folder may be gone, or may hold another by now."""
    if not isinstance(version.ranker, FittedModel):
        return version.files()
    with storage.scratch_folder(in_memory=True) as folder:
        write_version(version.ranker, folder, saved_model=False)
        if version.counts:
            tables.save_counts(version.counts, os.path.join(folder, COUNTS_PATH))
        return storage.read_files(folder)


def _as_documents(documents: Any) -> list[Row] | Documents:
    if type(documents) is list and set(map(type, documents)) == {dict}:
        return documents
    if hasattr(documents, "columns") and (table := tables.number_blocks(documents)):
        return Frame(table, slice(0, len(documents)), len(documents))
    if hasattr(documents, "to_pylist"):  # Arrow.
        documents = documents.to_pylist()
    elif hasattr(documents, "columns"):  # pandas.
        return documents.to_dict("records")
    if isinstance(documents, Mapping) and documents and all(map(_is_column, documents.values())):
        return Columns({key: list(cells) for key, cells in documents.items()})
    if isinstance(documents, Mapping | str) or not hasattr(documents, "__iter__"):
        raise DataError(f"Give the documents as a list of dicts, not a {type(documents).__name__}.")
    return [
        document if type(document) is dict else _as_row(document, f"Document {number}")
        for number, document in enumerate(documents, 1)
    ]


def _is_column(cells: Any) -> bool:
    return isinstance(cells, list | tuple) or getattr(cells, "ndim", 0) > 0


def _as_row(row: Any, title: str) -> Row:
    if not hasattr(row, "items"):
        raise DataError(
            f"{title} is a {type(row).__name__}. Give the context as a dict, and the documents as "
            "a list of dicts."
        )
    return dict(row.items())


def load_model(path: storage.Path | Mapping[str, bytes]) -> Model:
    """Loads a model, ready for its first request.

    Args:
      path: A run's folder or a serving folder, whose newest version is loaded, or one version. It
        can also be a version's files, each by its path from there, as a pickle holds them.
    """
    if not isinstance(path, Mapping):
        return Model(find_model(path))
    with storage.scratch_folder(in_memory=MODEL_PATH in path) as folder:
        storage.write_files(path, folder)
        return Model(folder, is_scratch=True)


load_model.__module__ = "rankview"  # The name by which a pickle finds it.
