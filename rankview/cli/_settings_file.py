"""`--settings FILE`, which gives a command the options that its command line leaves out."""

import argparse
import functools
from collections.abc import Sequence
from typing import Any

from rankview.errors import UsageError

_TRAIN_ON_PATHS = ("cv", "tune")  # These take the `train` of a run's settings as their data.


def parse_with_settings(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    commands = _commands_of(parser)
    path = _settings_path(argv) if argv and argv[0] in commands else None
    if path is None:
        return parser.parse_args(argv)

    from rankview.settings import SettingsFile

    command = argv[0]
    actions = _actions_of(commands[command])
    file = SettingsFile(path)
    if command in _TRAIN_ON_PATHS:
        file.rename("train", "paths")
    of_others = {name for other in commands.values() for name in _actions_of(other)}
    values = {}
    for name in file.names_among(actions, of_others, command):
        action = actions[name]
        values[name] = file.value(name, functools.partial(_parse_for, action))
        if action.choices and values[name] not in action.choices:
            raise UsageError(f"{path}, {name}: choose from {', '.join(action.choices)}.")
        _make_optional(action)

    arguments = parser.parse_args(argv)
    for name, value in values.items():
        if getattr(arguments, name) in (None, []):
            setattr(arguments, name, value)
    return arguments


def _commands_of(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    (commands,) = (action.choices for action in parser._actions if isinstance(action.choices, dict))
    return commands


def _actions_of(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    return {action.dest: action for action in parser._actions if action.dest != "help"}


def _settings_path(argv: Sequence[str]) -> str | None:
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--settings", nargs="?")
    return finder.parse_known_args(argv)[0].settings


def _parse_for(action: argparse.Action, written: Any) -> Any:
    from rankview.settings import as_flag_value, as_switch, as_text, as_texts

    if action.nargs == 0:
        return as_switch(written)
    if action.nargs == "+":
        return as_texts(written)
    if callable(action.type):
        return action.type(as_flag_value(written))
    return as_flag_value(written) if action.metavar == "A,B" else as_text(written)


def _make_optional(action: argparse.Action) -> None:
    """Lets the command line leave an option out, and makes its value None if it does."""
    action.required = False
    action.default = None
    if not action.option_strings:
        action.nargs = "*" if action.nargs == "+" else "?"
