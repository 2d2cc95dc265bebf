"""The commands for data: convert, cat, inspect and verify."""

import base64
import itertools
import json
import math
import os
import sys

import numpy as np

import rankview
from rankview import _parsing, _progress
from rankview.cli import _data_text, _display, _options
from rankview.cli._options import Arguments, Commands, values_of
from rankview.column_options import ColumnOptions
from rankview.errors import plural, printable
from rankview.storage import CONFIG_FILE, find_files


def add_convert(commands: Commands) -> None:
    parser = _options.add_command(commands, _convert)
    _options.add_paths(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")
    _options.add_features(parser)
    parser.add_argument(
        "--split",
        type=_parsing.shares,
        metavar="SHARES",
        help="divide the lists, as in 80,10,10 (train, eval, test) or train=80,holdout=20",
    )
    parser.add_argument("--gzip", action="store_true", help="compress the shards")
    _options.add_overwrite(parser)
    _options.add_columns(parser, records=False, training=True)


def _convert(arguments: Arguments) -> None:
    """Turn CSV, JSON, Parquet, Arrow, xlsx, LibSVM or flat Examples into ELWC shards."""
    options = values_of(arguments, "features", "split", "gzip", "overwrite")
    options |= _options.column_values(arguments)
    result = rankview.convert(arguments.paths, arguments.out, **options)
    _display.show(_data_text.describe_config(result.config))
    for split, lists in result.lists.items():
        counts = f"{plural(lists, 'list')}, {plural(result.documents[split], 'document')}"
        _display.show(f"Wrote {counts} to {os.path.join(arguments.out, split)}")
    _display.show(f"The config is {os.path.join(arguments.out, CONFIG_FILE)}")
    if result.config.label is None:
        _display.warn("There is no label. To train on this data, name it with --label.")


def add_cat(commands: Commands) -> None:
    parser = _options.add_command(commands, _cat)
    _options.add_paths(parser)
    parser.add_argument("--head", type=_parsing.count, metavar="N", help="only the first N lists")
    _options.add_features(parser)
    _options.add_columns(parser)


def _cat(arguments: Arguments) -> None:
    """Print each list as a line of JSON."""
    from rankview.tables import as_records

    config = rankview.FeatureConfig.load(arguments.features) if arguments.features else None
    options = ColumnOptions(config=config, **_options.column_values(arguments))
    with (
        as_records({"lists": find_files(arguments.paths)}, options) as records,
        _progress.surviving_closed_pipe(sys.stdout),
    ):
        lists = rankview.read_lists(records.files["lists"], transposed=arguments.transposed)
        for stored_list in itertools.islice(lists, arguments.head):
            line = {
                "context": _json_features(stored_list["context"]),
                "examples": [_json_features(document) for document in stored_list["examples"]],
            }
            print(printable(json.dumps(line, ensure_ascii=False)))


def _json_features(features: dict[str, np.ndarray]) -> dict[str, list[object]]:
    return {name: list(map(_json_value, values)) for name, values in features.items()}


def _json_value(value: bytes | np.floating | np.integer) -> object:
    """Returns a stored value in a form that strict JSON can hold."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"b64": base64.b64encode(value).decode()}
    if isinstance(value, np.floating):
        if math.isfinite(value):
            return float(str(value))  # The shortest digits that give the same float32.
        return json.dumps(float(value))  # A string, such as "NaN".
    return int(value)


def add_inspect(commands: Commands) -> None:
    parser = _options.add_command(commands, _inspect)
    _options.add_paths(parser)
    _options.add_json(parser)
    parser.add_argument("--write-features", metavar="FILE", help="save the inferred feature config")
    _options.add_columns(parser)


def _inspect(arguments: Arguments) -> int:
    """Show what the files hold."""
    columns = _options.column_values(arguments)
    result = rankview.inspect(arguments.paths, write_features=arguments.write_features, **columns)
    if arguments.json:
        _display.show_json(result)
    else:
        _display.show(_data_text.describe_inspection(result))
    is_unreadable = result["errors"] and not result["records"]
    return 1 if is_unreadable else 0


def add_verify(commands: Commands) -> None:
    parser = _options.add_command(commands, _verify)
    _options.add_paths(parser)
    _options.add_features(parser)
    parser.add_argument(
        "--eval",
        nargs="+",
        default=[],
        metavar="PATH",
        help="more files, which should share no query with the others",
    )
    parser.add_argument("--salvage", metavar="DIR", help="copy the sound records to a new folder")
    parser.add_argument(
        "--model", metavar="DIR", help="also compare the data with what this model was trained on"
    )
    _options.add_json(parser)
    _options.add_columns(parser)


def _verify(arguments: Arguments) -> int:
    """Check every record, and exit with 1 on any error."""
    result = rankview.verify(
        arguments.paths,
        arguments.features,
        eval_paths=arguments.eval,
        salvage=arguments.salvage,
        model=arguments.model,
        **_options.column_values(arguments),
    )
    if arguments.json:
        _display.show_json(result)
    else:
        _display.show(_data_text.describe_verification(result))
    return 0 if result["ok"] else 1
