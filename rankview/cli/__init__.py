"""The `rankview` command.

`_data`, `_models`, `_experiments`, `_releases` and `_service` hold the commands. Each is a function
whose docstring is its help, beside an `add_` function that declares its options. A command imports
what it needs only when it runs, so that the others start quickly. The `_text` modules turn results
into text.
"""

import argparse
import atexit
import contextlib
import gc
import io
import signal
import sys
from collections.abc import Iterator, Sequence

from rankview import _progress, storage
from rankview._caller import as_command
from rankview._version import __version__
from rankview.cli import _data, _experiments, _models, _releases, _service
from rankview.cli._settings_file import parse_with_settings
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
    _models.add_demo(commands)
    _data.add_convert(commands)
    _data.add_cat(commands)
    _data.add_inspect(commands)
    _data.add_verify(commands)
    _models.add_run(commands)
    _experiments.add_cv(commands)
    _experiments.add_tune(commands)
    _experiments.add_compare(commands)
    _releases.add_versions(commands)
    _releases.add_rollback(commands)
    _models.add_score(commands)
    _experiments.add_evaluate(commands)
    _models.add_export(commands)
    _service.add_serve(commands)
    _models.add_request(commands)
    _models.add_compile(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(100_000)  # Wide tables and graphs make many objects, and few are garbage.
    atexit.register(gc.freeze)  # Collecting TFX's objects on the way out would take seconds.
    with as_command(), _progress.notes_shown(), _sigterm_as_interrupt():
        return _run_command(sys.argv[1:] if argv is None else argv)


def _run_command(argv: Sequence[str]) -> int:
    """Returns the command's exit status. An error that the user can put right becomes a line."""
    try:
        arguments = parse_with_settings(_parser(), argv)
        with storage.replayable(_input_paths(arguments)):
            return arguments.command(arguments) or 0
    except RankviewError as error:
        _progress.say(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        _progress.say(f"error: {place}{cause}. Check the path and the free space.")
        return 1
    except KeyboardInterrupt:
        _progress.say("Stopped.")
        return 128 + signal.SIGINT  # As a shell reports it.


def _input_paths(arguments: argparse.Namespace) -> list[str]:
    """Returns the paths of the data, under whichever options the command has for them."""
    paths: list[str] = []
    for name in ("paths", "train", "eval", "test", "on", "events"):
        paths += getattr(arguments, name, ())
    for name in SIDE_TABLES:
        if path := getattr(arguments, name, None):
            paths.append(path)
    return paths


@contextlib.contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Makes SIGTERM stop the command as Ctrl-C does, so that temporary files are removed."""
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
