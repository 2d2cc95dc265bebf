"""The one description of a training, which every command and engine is given."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Their names load late, so `--help` is quick.
from rankview import cluster, releases, storage, tables
from rankview.cluster import DASK
from rankview.console import log, named
from rankview.errors import UsageError, first_few
from rankview.evaluation import Evaluation
from rankview.features import FeatureConfig, as_config, keyed_histories, recents_of, without_columns
from rankview.learners import Training
from rankview.options import (
    COUNT,
    PATHS,
    REPEATED,
    SWITCH,
    ColumnOptions,
    Option,
    declare,
    given_in,
    options_of,
)
from rankview.storage import HeldTable, Input

GROUPS = ("train", "eval", "test")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    """All that the user has said about one training.

    The kinds of its own options:
      data: names the files of a group.
      config: names the feature config.
      pipeline: is for `run` and for a compiled package.
      local: is for `run` alone.
    """

    train: Sequence[Input] = declare(
        "data", "training data; may hold {SPAN}", PATHS, (), is_required=True
    )
    eval: Sequence[Input] = declare(
        "data", "data for early stopping and blessing (default: a fifth of the lists)", PATHS, ()
    )
    test: Sequence[Input] = declare("data", "data that is only reported on", PATHS, ())
    features: FeatureConfig | storage.Path | None = declare(
        "config", "a feature config: YAML, or a Python module", metavar="FILE"
    )
    spans: Any = declare("pipeline", "train on the latest N spans", COUNT, 1)
    engine: str | None = declare(
        "local",
        "run the steps in this process, or as a TFX pipeline (default: direct; for demo, tfx)",
        choices=("direct", "tfx"),
    )
    dask: cluster.Dask = declare("pipeline", str(DASK.help), metavar=DASK.metavar)
    beam_args: Sequence[str] = declare(
        "pipeline",
        "an option for Beam, as in --beam-arg=--direct_num_workers=2",
        REPEATED,
        (),
        metavar="OPTION",
    )
    schema: storage.Path | None = declare(
        "pipeline",
        "a curated TFX schema for ExampleValidator (default: that of the served model)",
        metavar="FILE",
    )
    no_push: bool = declare(
        "pipeline", "train and report, but leave the served model alone", SWITCH, False
    )
    keep: int | None = declare(
        "pipeline",
        "keep only the N newest versions and reports, and this run's step outputs",
        COUNT,
    )
    columns: ColumnOptions
    training: Training
    evaluation: Evaluation

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Job":
        """Sorts checked keywords. They win over the fields of `training` and `evaluation`."""

        def among(holder: type) -> dict[str, Any]:
            names = [option.name for option in options_of(holder)]
            return {name: keywords[name] for name in names if name in keywords}

        own = among(cls)
        own |= {group: tuple(tables.as_inputs(keywords.get(group), group)) for group in GROUPS}
        own["beam_args"] = tuple(own.get("beam_args", ()))
        training = keywords.get("training") or Training()
        evaluation = keywords.get("evaluation") or Evaluation()
        return cls(
            **own,
            training=dataclasses.replace(training, **among(Training)),
            evaluation=dataclasses.replace(evaluation, **among(Evaluation)),
            columns=tables.options_for(
                [path for group in GROUPS for path in own[group]], among(ColumnOptions)
            ),
        )

    @property
    def paths(self) -> dict[str, list[Input]]:
        """The paths or tables of each group, which may have none."""
        return {group: list(getattr(self, group)) for group in GROUPS}

    def files_only(self) -> dict[str, list[str]]:
        """Returns the paths of each group, for steps that run in other processes."""
        return {group: require_files(inputs) for group, inputs in self.paths.items()}

    def declared_config(self) -> FeatureConfig:
        """Returns `features` as the options change it, for work that does not read the data."""
        declared = as_config(self.features or FeatureConfig())
        columns = dataclasses.replace(self.columns, config=declared)
        for name, counted in (("history", keyed_histories), ("recent", recents_of)):
            if getattr(columns, name) and not counted(declared):
                raise UsageError(
                    f"The config has no history, and compiling cannot add one. Pass {named(name)} "
                    "to `run` or `convert`, and compile with the features.yaml that it writes."
                )
        if roles := columns.given("role"):
            log.warning("The config is used in place of %s.", first_few(map(named, roles)))
        return without_columns(columns.config or declared, columns.ignore)

    def import_options(self) -> dict[str, Any]:
        """Returns the column options that reading the data needs beside `declared_config`."""
        return self.columns.given("key", "layout", "file", "filter", "split")

    def pushing(self, data: Sequence[str] = (), spans: Sequence[int] = ()) -> "releases.Pushing":
        return releases.Pushing(no_push=self.no_push, keep=self.keep, data=data, spans=spans)

    def inputs_as_keywords(self, config_file: str) -> dict[str, Any]:
        """Returns the data and the config for a settings file, which has no tables in memory.

        `config_file` stands for a config that was given as a value.
        """
        keywords: dict[str, Any] = {
            group: ["-" if path == storage.STDIN else path for path in paths]
            for group, paths in self.paths.items()
            if paths and not any(isinstance(path, HeldTable) for path in paths)
        }
        if self.features:
            path = config_file if isinstance(self.features, FeatureConfig) else self.features
            keywords["features"] = os.fspath(path)
        return keywords

    def choices_as_keywords(self) -> dict[str, Any]:
        """Returns the other options that were set, as plain values, but for tables in memory."""
        columns = self.columns
        keywords = columns.given()
        keywords["events"] = [path for path in columns.events if not isinstance(path, HeldTable)]
        keywords["join"] = [str(join) for join in columns.join if isinstance(join.path, str)]
        keywords |= given_in(self.training) | given_in(self.evaluation)
        keywords |= given_in(self, "pipeline", "local")
        if not isinstance(self.dask, str | int):  # A client.
            keywords.pop("dask", None)
        for name in keywords.keys() & {"monotone", "tree_option"}:
            keywords[name] = dict(keywords[name])
        return {
            name: _plain(value)
            for name, value in keywords.items()
            if value != [] and not isinstance(value, HeldTable)
        }

    def note_gate_options(self) -> None:
        """Warns of the gate's options, for work that pushes no model."""
        for name in given_in(self.evaluation, "gate"):
            log.warning("%s has no effect here, since no model is pushed.", named(name))


def require_files(inputs: Iterable[Input]) -> list[str]:
    """Returns the paths. A table in memory is an error."""
    paths = []
    for entry in inputs:
        if isinstance(entry, HeldTable):
            raise UsageError(f"A cluster cannot see {entry} in memory. Save it, and give its URI.")
        paths.append(entry)
    return paths


def job_options(*kinds: str) -> list[Option]:
    """Returns a job's own options of these kinds, and all of columns, training and evaluation."""
    own = options_of(Job, *kinds) if kinds else []
    return [*own, *options_of(ColumnOptions), *options_of(Training), *options_of(Evaluation)]


def _plain(value: Any) -> Any:
    """Returns a value in the types that YAML has."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(entry) for entry in value]
    return value.item() if hasattr(value, "item") else value  # NumPy's numbers.
