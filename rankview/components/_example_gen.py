"""ExampleGen for ranking data: tables or records in, ELWC split by query out."""

import os
import re
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from google.protobuf import any_pb2, wrappers_pb2
from tfx.components.example_gen.component import FileBasedExampleGen
from tfx.components.util import examples_utils
from tfx.dsl.components.base import base_beam_executor, executor_spec
from tfx.proto import example_gen_pb2, range_config_pb2
from tfx.types import artifact_utils
from tfx.utils import proto_utils

from rankview import storage
from rankview.column_options import ColumnOptions
from rankview.components._artifacts import Artifacts
from rankview.components._beam import calling, plain_errors
from rankview.components._driver import Driver, files_of, settings_of
from rankview.errors import DataError, UsageError
from rankview.features import FeatureConfig, as_config
from rankview.records import DEFAULT_SPLIT, check_shares
from rankview.steps import (
    Ingestion,
    copy_lists,
    encode_settings,
    numbered_files,
    splitting_config,
    table_pieces,
    write_shard,
)
from rankview.tables import are_elwc, are_tables

_INPUT_BYTES_A_SHARD = 2**25
_KEYED = beam.typehints.KV[beam.typehints.Tuple[str, int], beam.typehints.Any]


class Executor(base_beam_executor.BaseBeamExecutor):
    def Do(self, inputs: Artifacts, outputs: Artifacts, properties: dict[str, Any]) -> None:
        settings = settings_of(properties)
        groups = _input_files(properties)
        shares = dict(settings["shares"] or ())
        splits = list(dict.fromkeys([*shares, *groups]))
        (examples,) = outputs["examples"]
        examples.split_names = artifact_utils.encode_split_names(splits)
        examples_utils.set_payload_format(examples, example_gen_pb2.FORMAT_PROTO)
        examples.span = int(settings.get("span") or properties.get("span") or 0)
        folders = {split: artifact_utils.get_split_uri([examples], split) for split in splits}
        config, transposed = settings["config"], settings["transposed"]
        columns = ColumnOptions(config=config, transposed=transposed, **settings["columns"])
        job = Ingestion(folders, shares, config, columns)
        paths = [path for files in groups.values() for path in files]
        if settings["elwc_only"] and not are_elwc(paths):
            raise DataError(f"{paths[0]}: these files are not all ELWC. Leave elwc_only out.")
        if are_tables(paths) and shares and any(map(config.with_role, ("group", "time"))):
            # These are known only once the rows are lists, which are then divided as records are.
            whole = {group: os.path.join(examples.uri, "undivided", group) for group in groups}
            undivided = job._replace(folders=whole, shares={})
            self._ingest(groups, undivided)
            self._ingest(undivided.finish(), job)
            storage.remove(os.path.join(examples.uri, "undivided"))
        else:
            self._ingest(groups, job)
        job.finish()

    def _ingest(self, groups: dict[str, list[str]], job: Ingestion) -> None:
        paths = [path for files in groups.values() for path in files]
        with plain_errors(), self._make_beam_pipeline() as pipeline:
            files = pipeline | "Files" >> beam.Create(numbered_files(groups))
            if are_tables(paths):
                shards = sum(map(storage.size, paths)) // _INPUT_BYTES_A_SHARD + 1
                _ = (
                    files
                    | "ReadRows"
                    >> beam.FlatMap(calling(table_pieces, job, shards)).with_output_types(_KEYED)
                    | "GroupByQuery" >> beam.GroupByKey()
                    | "WriteLists" >> beam.Map(calling(write_shard, job))
                )
            else:
                _ = files | "CopyLists" >> beam.Map(
                    calling(copy_lists, job.with_time_cuts(groups["train"]))
                )


def _input_files(properties: dict[str, Any]) -> dict[str, list[str]]:
    """The driver has already put the span's number into the patterns."""
    groups: dict[str, list[str]] = {}
    for part in proto_utils.json_to_proto(
        properties["input_config"], example_gen_pb2.Input()
    ).splits:
        pattern = os.path.join(properties["input_base"], part.pattern)
        if not (found := files_of(pattern)):
            raise DataError(f"{pattern}: no file matches. Check the path; end a folder with /*.")
        groups.setdefault(part.name.rpartition("_")[0], []).extend(found)
    return groups


def as_pattern(path: str) -> str:
    """Without touching the data: a name with no suffix and no wildcard is taken for a folder."""
    name = os.path.basename(path)
    return path if re.search(r"[.*?\[\\]", name) else os.path.join(path, "*")


def _common_folder(patterns: list[str]) -> str:
    fixed = re.split(r"[*?\[{\\]", os.path.commonprefix(patterns))[0]  # noqa: RUF071
    folder = fixed[: fixed.rfind("/") + 1]
    if not folder:
        raise UsageError("The inputs are on different file systems. Put them on one.")
    return folder


class RankingExampleGen(FileBasedExampleGen):
    """Imports ranking data as ELWC Examples, on Beam, with no query on two sides of a split.

    Rows of CSV, Parquet and the other table formats are grouped by query. Record files are
    checked and copied.

    Args:
      train, eval, test: Files, globs, or folders. A path may hold `{SPAN}`.
      features: The config. Tables follow it exactly; records are split by its query id.
      split: Shares into which `train` is divided when there is no `eval`. By default 80 and 20.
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
        groups = {"train": train, "eval": eval, "test": test}
        patterns = {
            f"{group}_{number}": as_pattern(storage.absolute(path))
            for group, paths in groups.items()
            for number, path in enumerate(storage.as_list(paths))
        }
        if "train_0" not in patterns:
            raise UsageError("There is no training data. Name at least one path.")
        if split and "eval_0" in patterns:
            raise UsageError("Give either eval files or shares to split by, not both.")
        shares = None if "eval_0" in patterns else dict(split or DEFAULT_SPLIT)
        if shares:
            check_shares(shares)
        config = as_config(features)
        if elwc_only:  # Then a new feature does not make the step copy old spans again.
            config = splitting_config(config)
        for pattern in (p for p in patterns.values() if re.search(r"\*\*.*\{SPAN", p)):
            raise UsageError(f"{pattern}: TFX cannot look for {{SPAN}} below **. Name the folders.")
        base = _common_folder(list(patterns.values()))
        parts = [{"name": name, "pattern": path[len(base) :]} for name, path in patterns.items()]
        settings = encode_settings(
            config=config,
            shares=shares and list(shares.items()),  # A list, since their order decides the split.
            columns=ColumnOptions(**columns).given("key", "file", "filter"),
            transposed=transposed,
            elwc_only=elwc_only,
            revision=revision,
            span=span,
        )
        carrier = any_pb2.Any()
        carrier.Pack(wrappers_pb2.StringValue(value=settings))
        is_ranged = span is not None and "{SPAN" in patterns["train_0"]
        one_span = {"start_span_number": span, "end_span_number": span}
        super().__init__(
            input_base=base,
            input_config=example_gen_pb2.Input(splits=parts),
            output_config=example_gen_pb2.Output(),
            custom_config=example_gen_pb2.CustomConfig(custom_config=carrier),
            range_config=range_config_pb2.RangeConfig(static_range=one_span) if is_ranged else None,
            output_data_format=example_gen_pb2.FORMAT_PROTO,
            custom_executor_spec=executor_spec.BeamExecutorSpec(Executor),
        )
