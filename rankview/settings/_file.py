"""A settings file: YAML with an option on each line."""

import argparse
import os
from collections.abc import Collection, Mapping
from typing import Any

import yaml

from rankview import storage
from rankview._caller import keyword_of
from rankview._keywords import hint_for
from rankview._progress import log
from rankview.errors import UsageError, first_few
from rankview.features import StrictLoader, describe_yaml_error
from rankview.settings._values import PARSERS, Parse, Written, as_switch, as_text

SETTINGS_FILE = "settings.yaml"
_MAX_FILE_SIZE = 2**24


class _TextLoader(StrictLoader):
    """Reads each value as text, as a command line has it. So a column can be called `no`."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
    for first, resolvers in StrictLoader.yaml_implicit_resolvers.items()
}


class SettingsFile:
    """The options in a file. Each key is a keyword, or a flag without its dashes."""

    def __init__(self, path: storage.Path) -> None:
        self._path = os.fspath(path)
        self._written: dict[str, Written] = {}
        for key, value in _read_mapping(self._path).items():
            name = keyword_of(str(key))
            if name in self._written:
                raise UsageError(f"{self._path}: {key!r} is there in two spellings. Keep one.")
            if value is not None:
                self._written[name] = value
        for name in ("list_signals", "refit"):
            if f"no_{name}" in self._written:
                is_off = self.value(f"no_{name}", as_switch)
                del self._written[f"no_{name}"]
                self._written[name] = str(not is_off)

    def rename(self, old: str, new: str) -> None:
        if old in self._written and new not in self._written:
            self._written[new] = self._written.pop(old)

    def names_among(self, own: Collection[str], of_others: Collection[str], user: str) -> list[str]:
        """Returns the keys among `own`. It warns of those `of_others`, and refuses the rest."""
        if "settings" in self._written:
            raise UsageError(f"{self._path}: a settings file cannot name another. Join the two.")
        for name in self._written:
            if name not in own and name not in of_others:
                raise UsageError(
                    f"{self._path}: there is no option {name!r}. {hint_for(name, own)}"
                )
        if unused := [name for name in self._written if name not in own]:
            log.warning("%s: %s has no use for %s.", self._path, user, first_few(unused))
        return [name for name in self._written if name in own]

    def value(self, name: str, parse: Parse | None = None) -> Any:
        """Returns an option's value. `parse` is for one that no function of a run takes."""
        try:
            return PARSERS.get(name, parse or as_text)(self._written[name])
        except (ValueError, TypeError, argparse.ArgumentTypeError) as error:
            raise UsageError(f"{self._path}, {name}: {str(error)[:200]}. Correct it.") from None


def _read_mapping(path: str) -> dict[str, Any]:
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
    options = {name.removesuffix("_"): plain(value) for name, value in keywords.items()}
    text = yaml.safe_dump(options, sort_keys=False, allow_unicode=True, width=100)
    return f"# {comment}\n{text}"


def plain(value: Any) -> Any:
    """Returns a value in the types that YAML has."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, tuple | list):
        return [plain(entry) for entry in value]
    return value.item() if hasattr(value, "item") else value  # NumPy's numbers.
