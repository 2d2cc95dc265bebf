"""The `rankview` command."""

import argparse
import atexit
import gc
import io
import itertools
import logging
import signal
import sys
from collections.abc import Sequence

from rankview import _progress, storage
from rankview._version import __version__
from rankview.cli import _data, _experiments, _models
from rankview.column_options import SIDE_TABLES
from rankview.errors import RankviewError, UsageError

__all__ = ["main"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rankview",
        description="From ranking data in a table or TFRecord file to a checked, servable model.",
        epilog="PATH is a file, a folder, a glob, or - for standard input. Exit status: 0 success; "
        "1 bad data, or a model that was not blessed; 2 wrong usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rankview {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for add in (
        _models.add_demo,
        _data.add_convert,
        _data.add_cat,
        _data.add_inspect,
        _data.add_verify,
        _models.add_run,
        _experiments.add_cv,
        _experiments.add_compare,
        _models.add_score,
        _experiments.add_evaluate,
        _models.add_request,
        _models.add_compile,
    ):
        add(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(100_000)  # Wide tables and graphs make many objects, and few are garbage.
    atexit.register(gc.freeze)  # Collecting TFX's objects on the way out would take seconds.
    notes = _progress.Notes()
    _progress.log.addHandler(notes)
    _progress.log.setLevel(logging.INFO)
    _progress.log.propagate = False
    # Stop as for Ctrl-C, so that temporary files are removed.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        inputs = (getattr(arguments, name, ()) for name in ("paths", "train", "eval", "test"))
        sides = filter(None, (getattr(arguments, name, None) for name in SIDE_TABLES))
        with storage.replayable(itertools.chain(*inputs, sides)):
            return arguments.command(arguments) or 0
    except RankviewError as error:
        _progress.say(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _progress.say(
            f"error: {place}{error.strerror or error}. Check the path and the free space."
        )
        return 1
    except KeyboardInterrupt:
        _progress.say("Stopped.")
        return 130
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        _progress.log.removeHandler(notes)
        _progress.log.propagate = True
