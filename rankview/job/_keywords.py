"""The options of a job as keywords, for editors and type checkers. A test holds them complete."""

from collections.abc import Mapping, Sequence
from typing import Any

from rankview import cluster, storage
from rankview.evaluation import Evaluation
from rankview.learners import Training
from rankview.options import ColumnKeywords, Names, Table


class RankerKeywords(ColumnKeywords, total=False):
    """The column options, and the fields of `Training` and of `Evaluation`."""

    learner: str | None
    monotone: Mapping[str, str] | str
    list_signals: bool
    loss: str
    hidden: Sequence[int]
    epochs: int
    patience: int
    learning_rate: float | None
    batch_size: int
    max_list_size: int
    seed: int
    scorer: str | None
    propensities: Sequence[float] | storage.Path | None
    max_trees: int | None
    tree_option: Mapping[str, Any] | Sequence[str] | str
    tree_memory: str | None
    refit: bool | None
    for_: str | None
    missing: str | None

    metric: str
    no_relevant: str
    slices: Names
    tolerance: float
    floor: float
    must_beat: str | None
    accept_drift: bool

    settings: storage.Path | None


class JobKeywords(RankerKeywords, total=False):
    """Those too that give many options at once. A single keyword wins over them."""

    training: Training | None
    evaluation: Evaluation | None


class PipelineKeywords(JobKeywords, total=False):
    """Those too that say which data a pipeline reads, and what becomes of its model."""

    eval: storage.Paths | Table
    test: storage.Paths | Table
    spans: int | Sequence[int]
    dask: cluster.Dask
    beam_args: Sequence[str]
    schema: storage.Path | None
    no_push: bool
    keep: int | None


class LocalKeywords(PipelineKeywords, total=False):
    engine: str | None
