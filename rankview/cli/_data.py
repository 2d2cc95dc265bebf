"""The commands for data: convert, cat, inspect and verify."""

import base64
import itertools
import json
import math
import os
import sys

import numpy as np

import rankview
from rankview import console
from rankview.cli import _data_text, _display
from rankview.cli._options import (
    INPUTS,
    JSON,
    OVERWRITE,
    Arguments,
    column_options,
    command,
    required_out,
    values_of,
)
from rankview.cluster import DASK
from rankview.errors import plural, printable
from rankview.job import FEATURES
from rankview.options import (
    COUNT,
    PATHS,
    SHARES,
    SWITCH,
    ColumnOptions,
    Option,
)
from rankview.storage import CONFIG_FILE, find_files

_OF_TABLES = column_options("role", "filter", "log", "trust", "split")
_OF_ANY_FILES = column_options("layout", "role", "filter", "log", "trust")
_INSPECTING = (
    Option("write_features", "save the inferred feature config", metavar="FILE"),
    Option(
        "descriptors",
        "for records of your own proto, the file of protoc --descriptor_set_out",
        metavar="FILE",
    ),
    Option("message", "their type, such as shop.SearchLog, if several fit", metavar="NAME"),
    Option("field", "its field of documents, or of an ELWC, if several fit", metavar="PATH"),
    *_OF_ANY_FILES,
)
_CONVERTING = (
    FEATURES,
    Option(
        "split",
        "divide the lists, as in 80,10,10 (train, eval, test) or train=80,holdout=20",
        SHARES,
    ),
    Option("gzip", "compress the shards", SWITCH, False),
    OVERWRITE,
    DASK,
    *_OF_TABLES,
)


@command(INPUTS, required_out("a new folder"), *_CONVERTING)
def convert(arguments: Arguments) -> None:
    """Turn CSV, JSON, Parquet, Arrow, Avro, xlsx, LibSVM or flat Examples into ELWC shards."""
    options = values_of(arguments, _CONVERTING)
    result = rankview.convert(arguments.paths, arguments.out, **options)
    _display.show(_data_text.describe_config(result.config))
    for split, lists in result.lists.items():
        counts = f"{plural(lists, 'list')}, {plural(result.documents[split], 'document')}"
        _display.show(f"Wrote {counts} to {os.path.join(arguments.out, split)}")
    _display.show(f"The config is {os.path.join(arguments.out, CONFIG_FILE)}")
    if result.config.label is None:
        _display.warn("There is no label. To train on this data, name it with --label.")


@command(INPUTS, Option("head", "only the first N lists", COUNT), FEATURES, *_OF_ANY_FILES)
def cat(arguments: Arguments) -> None:
    """Print each list as a line of JSON."""
    from rankview.tables import as_records

    config = rankview.FeatureConfig.load(arguments.features) if arguments.features else None
    options = ColumnOptions(config=config, **values_of(arguments, _OF_ANY_FILES))
    with (
        as_records({"lists": find_files(arguments.paths)}, options) as records,
        console.surviving_closed_pipe(sys.stdout),
    ):
        lists = rankview.read_lists(records.files["lists"], config, transposed=arguments.transposed)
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


@command(INPUTS, JSON, *_INSPECTING)
def inspect(arguments: Arguments) -> int:
    """Show what the files hold."""
    result = rankview.inspect(arguments.paths, **values_of(arguments, _INSPECTING))
    if arguments.json:
        _display.show_json(result)
    else:
        _display.show(_data_text.describe_inspection(result))
    is_unreadable = result["errors"] and not result["documents"]
    return 1 if is_unreadable else 0


@command(
    INPUTS,
    FEATURES,
    Option("eval", "more files, which should share no query with the others", PATHS, ()),
    Option("salvage", "copy the sound records to a new folder", metavar="DIR"),
    Option("model", "also compare the data with what this model was trained on", metavar="DIR"),
    JSON,
    DASK,
    *_OF_ANY_FILES,
)
def verify(arguments: Arguments) -> int:
    """Check every record, and exit with 1 on any error."""
    result = rankview.verify(
        arguments.paths,
        arguments.features,
        eval_paths=arguments.eval,
        salvage=arguments.salvage,
        model=arguments.model,
        dask=arguments.dask,
        **values_of(arguments, _OF_ANY_FILES),
    )
    if arguments.json:
        _display.show_json(result)
    else:
        _display.show(_data_text.describe_verification(result))
    return 0 if result["ok"] else 1
