"""convert, cat, inspect and verify. Each imports what it needs when it runs, to start fast."""

import argparse
import base64
import contextlib
import itertools
import json
import math
import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

import rankview
from rankview import _files
from rankview.cli import _display, _options
from rankview.cli._options import Arguments, picked
from rankview.errors import UsageError, plural
from rankview.records import Columns, file_compression
from rankview.tables import CONFIG_FILE, are_tables, config_beside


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
    """Turn CSV, TSV, JSON Lines, Parquet, LibSVM or flat Examples into ELWC shards."""
    options = picked(arguments, "features", "split", "gzip", "overwrite") | _options.columns(
        arguments
    )
    result = rankview.convert(arguments.paths, arguments.out, **options)
    print(_display.config_table(result.config))
    for split, lists in result.lists.items():
        counts = f"{plural(lists, 'list')}, {plural(result.documents[split], 'document')}"
        print(f"Wrote {counts} to {os.path.join(arguments.out, split)}")
    print(f"The config is {os.path.join(arguments.out, 'features.yaml')}")
    if result.config.label is None:
        _display.warn("There is no label. To train on this data, name it with --label.")


@contextlib.contextmanager
def _as_records(
    arguments: Arguments, **groups: list[str]
) -> Iterator[tuple[dict[str, list[str]], str | None]]:
    """The paths themselves or, if they are tables, temporary shards and their config."""
    files = {
        g: [f for path in paths for f in _files.matches(path, recursive=True)]
        for g, paths in groups.items()
    }
    if not are_tables([*itertools.chain(*files.values())], with_examples=False):
        yield groups, None
        return
    from rankview.records import Columns
    from rankview.tables import convert_groups, open_sources

    features = getattr(arguments, "features", None)
    options = Columns(
        config=features and rankview.FeatureConfig.load(features), **_options.columns(arguments)
    )
    sources = {
        g: open_sources(_files.expand(paths, recursive=True), options)
        for g, paths in groups.items()
        if paths
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.path.join(scratch, "lists")
        convert_groups(sources, folder, options, keep_origins=True)
        yield (
            {g: [os.path.join(folder, g)] if g in sources else [] for g in groups},
            os.path.join(folder, CONFIG_FILE),
        )


def _names_for(arguments: Arguments, converted: str | None) -> dict[str, Any]:
    """The key features' names: as the user gave them, or as a conversion stored them."""
    given = {} if converted else Columns(**_options.columns(arguments)).given("key", "layout")
    has_config = getattr(arguments, "features", None)
    path = converted or (None if has_config else config_beside(arguments.paths))
    config = rankview.FeatureConfig.load(path) if path else rankview.FeatureConfig()
    stored = {"query": config.query_id, "label": config.label, "doc_id": config.document_id}
    return {key: feature.name for key, feature in stored.items() if feature} | given


def add_cat(commands: Any) -> None:
    parser = _options.command(commands, _cat)
    _options.add_paths(parser)
    parser.add_argument("--head", type=_options.count, metavar="N", help="only the first N lists")
    _options.add_features(parser)
    _options.add_columns(parser)


def _cat(arguments: Arguments) -> None:
    """Print each list as a line of JSON."""

    def plain(features: dict[str, np.ndarray]) -> dict[str, list[Any]]:
        return {name: list(map(_json_value, values)) for name, values in features.items()}

    with _as_records(arguments, lists=arguments.paths) as (paths, _):
        lists = rankview.read_lists(paths["lists"], transposed=arguments.transposed)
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


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_inspect(commands: Any) -> None:
    parser = _options.command(commands, _inspect)
    _options.add_paths(parser)
    _add_json(parser)
    parser.add_argument("--write-features", metavar="FILE", help="save the inferred feature config")
    _options.add_columns(parser)


def _inspect(arguments: Arguments) -> int:
    """Show what the files hold."""
    with _as_records(arguments, lists=arguments.paths) as (paths, converted):
        target = None if converted else arguments.write_features
        result = rankview.inspect(
            paths["lists"], write_features=target, **_names_for(arguments, converted)
        )
        if converted:
            if arguments.write_features:
                rankview.FeatureConfig.load(converted).save(arguments.write_features)
            result["kind"] = "table"
            result["files"] = [
                {
                    "path": path,
                    "bytes": _files.size(path),
                    "compression": file_compression(path),
                    "kind": "table",
                    "records": None,
                }
                for path in _files.expand(arguments.paths, recursive=True)
            ]
    print(json.dumps(result, indent=2) if arguments.json else _display.inspection(result))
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
    _add_json(parser)
    _options.add_columns(parser)


def _verify(arguments: Arguments) -> int:
    """Check every record, and exit with 1 on any error."""
    with _as_records(arguments, train=arguments.paths, eval=arguments.eval) as (paths, converted):
        if converted and arguments.salvage:
            raise UsageError("--salvage is for record files. Correct a table in place.")
        result = rankview.verify(
            paths["train"],
            arguments.features or converted,
            eval_paths=paths["eval"],
            salvage=arguments.salvage,
            **_names_for(arguments, converted),
        )
        if converted:
            from rankview.tables import at_origin

            result["findings"] = list(map(at_origin, result["findings"]))
    print(json.dumps(result, indent=2) if arguments.json else _display.verification(result))
    return 0 if result["ok"] else 1
