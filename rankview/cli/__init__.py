"""The `rankview` command.

`_data`, `_models`, `_experiments`, `_releases` and `_service` hold the commands. Each is a function
whose docstring is its help, under its options. A command imports what it needs only when it runs,
so that the others start quickly. The `_text` modules turn results into text.
"""

import argparse
import atexit
import contextlib
import gc
import io
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rankview import console, storage
from rankview._version import __version__
from rankview.cli import _data, _experiments, _models, _releases, _service
from rankview.cli._options import SETTINGS, Arguments, Command, add_options, with_defaults
from rankview.console import as_command
from rankview.errors import RankviewError, UsageError
from rankview.job import read_settings
from rankview.options import SIDE_TABLES

__all__ = ["main"]


COMMANDS = (
    _models.demo,
    _data.convert,
    _data.cat,
    _data.inspect,
    _data.verify,
    _models.run,
    _experiments.cv,
    _experiments.tune,
    _experiments.compare,
    _releases.versions,
    _releases.refresh,
    _releases.rollback,
    _models.score,
    _experiments.evaluate,
    _models.export,
    _service.serve,
    _models.request,
    _models.compile,
)


def parse(argv: Sequence[str]) -> Arguments:
    """Returns the command and its options: those typed, then a settings file's, then defaults."""
    parser = argparse.ArgumentParser(
        prog="rankview",
        description="From ranking data in a table or TFRecord file to a checked, servable model.",
        epilog="PATH is a file, a folder, a glob, or - for standard input. Exit status: 0 success; "
        "1 bad data, or a model that was not blessed; 2 wrong usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rankview {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    from_file: dict[str, Any] = {}
    for command in COMMANDS:
        sentence = str(command.function.__doc__)
        summary = sentence[0].lower() + sentence[1:].removesuffix(".")
        subparser = subparsers.add_parser(
            command.name, help=summary, description=sentence, allow_abbrev=False
        )
        subparser.set_defaults(command=command)
        if command.name in argv[:1]:
            from_file = _settings_for(command, argv)
            add_options(subparser, [SETTINGS, *command.options], from_file)
    typed = parser.parse_args(argv)
    return with_defaults(typed, typed.command.options, from_file)


def _settings_for(command: Command, argv: Sequence[str]) -> dict[str, Any]:
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--settings", nargs="?")
    path = finder.parse_known_args(argv)[0].settings
    if path is None:
        return {}
    of_others = (option for other in COMMANDS for option in other.options)
    return read_settings(path, command.options, of_others, command.name)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(100_000)  # Wide tables and graphs make many objects, and few are garbage.
    atexit.register(gc.freeze)  # Collecting TFX's objects on the way out would take seconds.
    with as_command(), console.notes_shown(), _sigterm_as_interrupt():
        return _run_command(sys.argv[1:] if argv is None else argv)


def _run_command(argv: Sequence[str]) -> int:
    """Returns the command's exit status. An error that the user can put right becomes a line."""
    try:
        arguments = parse(argv)
        with storage.replayable(_input_paths(arguments)):
            return arguments.command.function(arguments) or 0
    except RankviewError as error:
        console.say(f"error: {error}")
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        console.say(f"error: {place}{cause}. Check the path and the free space.")
        return 1
    except KeyboardInterrupt:
        console.say("Stopped.")
        return 128 + signal.SIGINT  # As a shell reports it.


def _input_paths(arguments: argparse.Namespace) -> list[str]:
    """Returns the paths of the data, under whichever options the command has for them."""
    paths: list[str] = []
    for name in ("paths", "train", "eval", "test", "on", "events"):
        paths += getattr(arguments, name, None) or ()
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
