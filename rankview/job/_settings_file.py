"""A settings file: YAML with an option on each line."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import yaml

from rankview import storage
from rankview.console import keyword_of, log
from rankview.errors import UsageError, first_few
from rankview.features import StrictLoader, describe_yaml_error
from rankview.options import Flag, Option, Written, hint_for

SETTINGS_FILE = "settings.yaml"
_MAX_FILE_SIZE = 2**24
_TRAIN_ON_THEIR_DATA = ("cv", "cross_validate", "tune")  # They can take the settings of a run.


class _TextLoader(StrictLoader):
    """Reads each value as text, as a command line has it. So a column can be called `no`."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
    for first, resolvers in StrictLoader.yaml_implicit_resolvers.items()
}


def read_settings(
    path: storage.Path, own: Sequence[Option], of_others: Iterable[Option], user: str
) -> dict[str, Any]:
    """Returns the values of a user's `own` options in a file.

    Each key is a keyword, or a flag without its dashes. One that only others take gets a warning.
    """
    path = os.fspath(path)
    by_name = {option.name: option for option in own}
    other_names = {option.name for option in of_others}
    values: dict[str, Any] = {}
    unused = []
    for key, written in read_mapping(path).items():
        if written is None:
            continue
        name, is_negated = _name_of(str(key), by_name, other_names, user)
        if name == "settings":
            raise UsageError(f"{path}: a settings file cannot name another. Join the two.")
        if name in values:
            raise UsageError(f"{path}: {key!r} is there in two spellings. Keep one.")
        if name in by_name:
            value = _parsed(path, by_name[name], written)
            values[name] = not value if is_negated else value
        elif name in other_names:
            unused.append(name)
        else:
            raise UsageError(f"{path}: there is no option {name!r}. {hint_for(name, by_name)}")
    if unused:
        log.warning("%s: %s has no use for %s.", path, user, first_few(unused))
    return values


def _name_of(
    key: str, own: Mapping[str, Option], others: Collection[str], user: str
) -> tuple[str, bool]:
    """Returns the option that a key stands for, and whether the key is its negation."""
    name = keyword_of(key)
    if name in own:
        return name, False
    if name in ("train", "paths") and user in _TRAIN_ON_THEIR_DATA:
        return "data" if "data" in own else "paths", False
    positive = name.removeprefix("no_")
    if positive in own:
        is_switch = own[positive].form.flag in (Flag.NOTHING, Flag.NOTHING_OR_NO)
        return (positive, True) if is_switch else (name, False)
    return (positive if positive in others else name), False


def _parsed(path: str, option: Option, written: Written) -> Any:
    try:
        value = option.form.parse(written)
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path}, {option.name}: {str(error)[:200]}. Correct it.") from None
    if option.choices and value not in option.choices:
        raise UsageError(f"{path}, {option.name}: choose from {', '.join(option.choices)}.")
    return value


def read_mapping(path: str) -> dict[str, Any]:
    try:
        if storage.size(path) > _MAX_FILE_SIZE:
            raise UsageError(f"{path}: it is over 16 MiB, so it is no settings file.")
        document = yaml.load(storage.read_bytes(path), _TextLoader)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Check the path of the settings.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(describe_yaml_error(path, error)) from None
    if not isinstance(document, dict | None):
        raise UsageError(f"{path}: write an option on each line, as in `learner: trees`.")
    return document or {}


def settings_text(keywords: Mapping[str, Any], comment: str) -> str:
    """Returns the content of a file that holds these options."""
    options = {name.removesuffix("_"): value for name, value in keywords.items()}
    text = yaml.safe_dump(options, sort_keys=False, allow_unicode=True, width=100)
    return f"# {comment}\n{text}"
