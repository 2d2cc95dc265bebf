"""convert, cat, inspect and verify."""

import argparse
import base64
import contextlib
import itertools
import json
import math
import os
import sys
from typing import Any

import numpy as np

import rankview
from rankview import _progress
from rankview.cli import _display, _options
from rankview.cli._options import Arguments, picked
from rankview.column_options import ColumnOptions
from rankview.errors import plural
from rankview.storage import find_files


def add_convert(commands: Any) -> None:
    parser = _options.command(commands, _convert)
    _options.add_paths(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")
    _options.add_features(parser)
    parser.add_argument(
        "--split",
        type=_shares,
        metavar="SHARES",
        help="divide by query, as in 80,10,10 (train, eval, test) or train=80,holdout=20",
    )
    parser.add_argument("--gzip", action="store_true", help="compress the shards")
    _options.add_overwrite(parser)
    _options.add_columns(parser, records=False)


def _shares(text: str) -> dict[str, float]:
    parts = [part.strip().rpartition("=") for part in text.split(",")]
    usual = ("train", "eval", "test")
    with contextlib.suppress(ValueError, IndexError):
        shares = {name or usual[at]: float(share) for at, (name, _, share) in enumerate(parts)}
        if len(shares) == len(parts) > 1:
            return shares
    raise argparse.ArgumentTypeError(
        f"expected shares such as 80,20 or train=80,eval=20, got {text!r}"
    )


def _convert(arguments: Arguments) -> None:
    """Turn CSV, JSON, Parquet, Arrow, xlsx, LibSVM or flat Examples into ELWC shards."""
    options = picked(arguments, "features", "split", "gzip", "overwrite") | _options.columns(
        arguments
    )
    result = rankview.convert(arguments.paths, arguments.out, **options)
    _display.show(_display.config_table(result.config))
    for split, lists in result.lists.items():
        counts = f"{plural(lists, 'list')}, {plural(result.documents[split], 'document')}"
        _display.show(f"Wrote {counts} to {os.path.join(arguments.out, split)}")
    _display.show(f"The config is {os.path.join(arguments.out, 'features.yaml')}")
    if result.config.label is None:
        _display.warn("There is no label. To train on this data, name it with --label.")


def add_cat(commands: Any) -> None:
    parser = _options.command(commands, _cat)
    _options.add_paths(parser)
    parser.add_argument("--head", type=_options.count, metavar="N", help="only the first N lists")
    _options.add_features(parser)
    _options.add_columns(parser)


def _cat(arguments: Arguments) -> None:
    """Print each list as a line of JSON."""
    from rankview.tables import as_records

    def plain(features: dict[str, np.ndarray]) -> dict[str, list[Any]]:
        return {name: list(map(_json_value, values)) for name, values in features.items()}

    config = arguments.features and rankview.FeatureConfig.load(arguments.features)
    options = ColumnOptions(config=config, **_options.columns(arguments))
    with (
        as_records({"lists": find_files(arguments.paths)}, options) as records,
        _progress.surviving_closed_pipe(sys.stdout),
    ):
        lists = rankview.read_lists(records.files["lists"], transposed=arguments.transposed)
        for one in itertools.islice(lists, arguments.head):
            line = {"context": plain(one["context"]), "examples": list(map(plain, one["examples"]))}
            print(json.dumps(line, ensure_ascii=False))


def _json_value(value: Any) -> Any:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"b64": base64.b64encode(value).decode()}
    if isinstance(value, np.floating):  # The shortest digits that give the same float32.
        return float(str(value)) if math.isfinite(value) else json.dumps(float(value))
    return int(value)


def add_inspect(commands: Any) -> None:
    parser = _options.command(commands, _inspect)
    _options.add_paths(parser)
    _options.add_json(parser)
    parser.add_argument("--write-features", metavar="FILE", help="save the inferred feature config")
    _options.add_columns(parser)


def _inspect(arguments: Arguments) -> int:
    """Show what the files hold."""
    options = picked(arguments, "write_features") | _options.columns(arguments)
    result = rankview.inspect(arguments.paths, **options)
    _display.show(json.dumps(result, indent=2) if arguments.json else _display.inspection(result))
    return 1 if result["errors"] and not result["records"] else 0


def add_verify(commands: Any) -> None:
    parser = _options.command(commands, _verify)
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
    _options.add_json(parser)
    _options.add_columns(parser)


def _verify(arguments: Arguments) -> int:
    """Check every record, and exit with 1 on any error."""
    options = picked(arguments, "salvage") | _options.columns(arguments)
    result = rankview.verify(
        arguments.paths, arguments.features, eval_paths=arguments.eval, **options
    )
    _display.show(json.dumps(result, indent=2) if arguments.json else _display.verification(result))
    return 0 if result["ok"] else 1
