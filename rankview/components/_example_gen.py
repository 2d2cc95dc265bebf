"""ExampleGen for ranking data: tables or records in, ELWC in splits out."""

import os
import re
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from google.protobuf import any_pb2, wrappers_pb2
from tfx import types
from tfx.components.example_gen.component import FileBasedExampleGen
from tfx.components.util import examples_utils
from tfx.dsl.components.base import base_beam_executor, executor_spec
from tfx.proto import example_gen_pb2, range_config_pb2
from tfx.types import artifact_utils
from tfx.utils import proto_utils

from rankview import storage
from rankview.components._artifacts import Artifacts
from rankview.components._beam import plain_errors, with_arguments
from rankview.components._driver import Driver, files_of, settings_of
from rankview.console import named
from rankview.errors import DataError, UsageError
from rankview.features import FeatureConfig, as_config
from rankview.job import require_files
from rankview.options import ColumnOptions, encode_settings, options_of, require_known
from rankview.records import (
    DEFAULT_SPLIT,
    SPLIT_RULE,
    Division,
    Lists,
    check_shares,
    check_split_by,
    splitting_config,
)
from rankview.steps import (
    Ingestion,
    InputFile,
    all_files,
    copy_lists,
    numbered_files,
    plan_division,
    split_names,
    table_pieces,
    write_shard,
)
from rankview.tables import NEEDS_CONVERTING, are_elwc, are_tables, copy_counts

_INPUT_BYTES_A_SHARD = 2**25
_KEYED_PIECE = beam.typehints.KV[beam.typehints.Tuple[str, int], beam.typehints.Any]


class Executor(base_beam_executor.BaseBeamExecutor):
    """Runs the ingest step on Beam."""

    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        settings = settings_of(properties)
        groups = _input_files(properties)
        config = settings["config"]
        columns = ColumnOptions(
            config=config, fills_gaps=True, transposed=settings["transposed"], **settings["columns"]
        )
        paths = all_files(groups)
        if settings["elwc_only"] and not are_elwc(paths, config):
            raise DataError(f"{paths[0]}: these files are not all ELWC. Leave elwc_only out.")
        (examples,) = outputs["examples"]
        examples.span = int(settings.get("span") or properties.get("span") or 0)

        # A list's search and its time are known only once its rows have become a list.
        scratch = os.path.join(examples.uri, "undivided")
        if are_tables(paths, columns):
            folders = {group: os.path.join(scratch, group) for group in groups}
            groups = self._group_rows(groups, Ingestion(folders, None, config, columns))
        lists = {
            group: Lists.in_files(files, config, columns.transposed)
            for group, files in groups.items()
        }
        division = plan_division(lists, config, columns.split_by, dict(settings["shares"] or ()))
        write_splits(
            self._make_beam_pipeline(), numbered_files(groups), division, config, columns, examples
        )
        storage.remove(scratch)
        copy_counts(paths, examples.uri)

    def _group_rows(
        self, groups: dict[str, list[str]], ingestion: Ingestion
    ) -> dict[str, list[str]]:
        """Makes records of tables, and returns the files of each group."""
        input_bytes = sum(storage.size(path) for path in all_files(groups))
        shard_count = input_bytes // _INPUT_BYTES_A_SHARD + 1
        read_rows = beam.FlatMap(with_arguments(table_pieces, ingestion, shard_count))
        with plain_errors(), self._make_beam_pipeline() as pipeline:
            _ = (
                pipeline
                | "Files" >> beam.Create(numbered_files(groups))
                | "ReadRows" >> read_rows.with_output_types(_KEYED_PIECE)
                | "GroupByQuery" >> beam.GroupByKey()
                | "WriteLists" >> beam.Map(with_arguments(write_shard, ingestion))
            )
        return ingestion.finish()


def write_splits(
    pipeline: beam.Pipeline,
    files: list[InputFile],
    division: Division | None,
    config: FeatureConfig,
    columns: ColumnOptions,
    examples: types.Artifact,
) -> None:
    """Copies the lists of record files into the splits of an Examples artifact."""
    splits = split_names((file.group for file in files), division)
    examples.split_names = artifact_utils.encode_split_names(splits)
    examples_utils.set_payload_format(examples, example_gen_pb2.FORMAT_PROTO)
    if division:
        examples.set_string_custom_property(SPLIT_RULE, division.sentence)
    folders = {split: artifact_utils.get_split_uri([examples], split) for split in splits}
    ingestion = Ingestion(folders, division, config, columns)
    with plain_errors(), pipeline:
        _ = (
            pipeline
            | "Files" >> beam.Create(files)
            | "CopyLists" >> beam.Map(with_arguments(copy_lists, ingestion))
        )
    ingestion.finish()


def _input_files(properties: dict[str, Any]) -> dict[str, list[str]]:
    """Returns the files of each group. The driver has put the span's number into the patterns."""
    input_config = proto_utils.json_to_proto(properties["input_config"], example_gen_pb2.Input())
    groups: dict[str, list[str]] = {}
    for part in input_config.splits:
        pattern = os.path.join(properties["input_base"], part.pattern)
        files = files_of(pattern)
        if not files:
            raise DataError(f"{pattern}: no file matches. Check the path; end a folder with /*.")
        group, _, _ = part.name.rpartition("_")
        groups.setdefault(group, []).extend(files)
    return groups


class RankingExampleGen(FileBasedExampleGen):
    """Imports ranking data as ELWC Examples, on Beam, and holds lists out as `run` does.

    Rows of CSV, Parquet and the other table formats are grouped by query. Record files are
    checked and copied.

    Args:
      train, eval, test: Files, globs, or folders. A path may hold `{SPAN}`.
      features: The config. Tables follow it, but any cell may be blank. Records are split by its
        time or query.
      split: Shares into which `train` is divided when there is no `eval`. By default 80 and 20.
      split_by: `time`, `group` or `list`, in place of the first that the data allows.
      query, label, doc_id: Table columns whose names differ from the config's.
      columns, delimiter, encoding, sheet: For tables that cannot tell these themselves.
      transposed: SequenceExample feature lists are one Feature with all documents' values.
      elwc_only: The files are ELWC, so a change to the config need not import them again.
      span: The span to import. By default the latest. Paths without `{SPAN}` get this number.
      revision: Any text. Changing it makes the step run again, as a change to the files does.
    """

    DRIVER_CLASS = Driver

    def __init__(
        self,
        train: storage.Paths,
        features: FeatureConfig | storage.Path,
        *,
        eval: storage.Paths = (),
        test: storage.Paths = (),
        split: Mapping[str, float] | None = None,
        transposed: bool = False,
        elwc_only: bool = False,
        span: int | None = None,
        revision: str = "",
        **columns: Any,
    ) -> None:
        patterns = _named_patterns({"train": train, "eval": eval, "test": test})
        if "train_0" not in patterns:
            raise UsageError("There is no training data. Name at least one path.")
        shares = _shares_of_train(split, has_eval="eval_0" in patterns)
        config = as_config(features)
        if elwc_only:  # Then a new feature does not make the step copy old spans again.
            config = splitting_config(config)
        options = _reading_options(columns)
        check_split_by(config, options.split_by)
        base, input_config = _input_config(patterns)
        settings = encode_settings(
            config=config,
            shares=shares,
            columns=options.given("key", "file", "filter", "split"),
            transposed=transposed,
            elwc_only=elwc_only,
            revision=revision,
            span=span,
        )
        range_config = None
        if span is not None and "{SPAN" in patterns["train_0"]:
            only_span = {"start_span_number": span, "end_span_number": span}
            range_config = range_config_pb2.RangeConfig(static_range=only_span)
        super().__init__(
            input_base=base,
            input_config=input_config,
            output_config=example_gen_pb2.Output(),
            custom_config=_custom_config(settings),
            range_config=range_config,
            output_data_format=example_gen_pb2.FORMAT_PROTO,
            custom_executor_spec=executor_spec.BeamExecutorSpec(Executor),
        )


def _reading_options(keywords: Mapping[str, Any]) -> ColumnOptions:
    """Returns the column options, and refuses those that this step could not follow."""
    known = [option.name for option in options_of(ColumnOptions)]
    require_known(keywords, known, "RankingExampleGen")
    options = ColumnOptions(**keywords)
    if options.events or options.action or options.history or options.recent:
        raise UsageError(NEEDS_CONVERTING)
    require_files(options.side_tables.values())
    if given := list(options.given("role", "log", "trust")):
        raise UsageError(
            f"RankingExampleGen follows the config, so {named(given[0])} would have no effect. "
            "Say that in the config."
        )
    return options


def _named_patterns(groups: Mapping[str, storage.Paths]) -> dict[str, str]:
    """Returns a pattern for each path, under names such as `train_0` and `train_1`."""
    patterns = {}
    for group, paths in groups.items():
        for number, path in enumerate(storage.as_list(paths)):
            patterns[f"{group}_{number}"] = _as_pattern(storage.absolute(path))
    return patterns


def _as_pattern(path: str) -> str:
    """Returns a pattern for the files that a path means, without touching the data.

    A name with no suffix and no wildcard is taken for a folder.
    """
    name = os.path.basename(path)
    return path if re.search(r"[.*?\[\\]", name) else os.path.join(path, "*")


def _shares_of_train(
    split: Mapping[str, float] | None, has_eval: bool
) -> list[tuple[str, float]] | None:
    """Returns the shares into which `train` is divided, or None if it is not.

    They are a list, since their order decides the split, and settings are stored with sorted keys.
    """
    if has_eval:
        if split:
            raise UsageError("Give either eval files or shares to split by, not both.")
        return None
    shares = dict(split or DEFAULT_SPLIT)
    check_shares(shares)
    return list(shares.items())


def _input_config(patterns: dict[str, str]) -> tuple[str, example_gen_pb2.Input]:
    """Returns the patterns as TFX takes them: a folder that all share, and the rest of each."""
    for pattern in patterns.values():
        if re.search(r"\*\*.*\{SPAN", pattern):
            raise UsageError(f"{pattern}: TFX cannot look for {{SPAN}} below **. Name the folders.")
    base = _common_folder(list(patterns.values()))
    parts = [{"name": name, "pattern": pattern[len(base) :]} for name, pattern in patterns.items()]
    return base, example_gen_pb2.Input(splits=parts)


def _common_folder(patterns: list[str]) -> str:
    """Returns the deepest folder above all patterns that has no wildcard or {SPAN} in its path."""
    prefix = os.path.commonprefix(patterns)  # noqa: RUF071
    before_wildcards = re.split(r"[*?\[{\\]", prefix)[0]
    folder, slash, _ = before_wildcards.rpartition("/")
    if not slash:
        raise UsageError("The inputs are on different file systems. Put them on one.")
    return folder + slash


def _custom_config(settings: str) -> example_gen_pb2.CustomConfig:
    """Packs the settings for `settings_of` to read."""
    packed = any_pb2.Any()
    packed.Pack(wrappers_pb2.StringValue(value=settings))
    return example_gen_pb2.CustomConfig(custom_config=packed)
