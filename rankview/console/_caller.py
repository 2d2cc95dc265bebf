"""Whether a command or a Python program is calling, and what each calls an option."""

import contextlib
import contextvars
import json
import shlex
from collections.abc import Iterator, Mapping

_is_command = False
_names_flags = contextvars.ContextVar[bool | None]("names_flags", default=None)
_UNLIKE_THEIR_FLAGS = {"beam_args": "beam-arg", "for_": "for"}


def is_command() -> bool:
    return _is_command


@contextlib.contextmanager
def as_command() -> Iterator[None]:
    """Says that Rankview has this process to itself, and that its user has typed flags."""
    global _is_command
    before = _is_command
    _is_command = True
    try:
        yield
    finally:
        _is_command = before


def names_flags() -> bool:
    """Tells whether messages name options as flags, and not as keywords."""
    for_caller = _names_flags.get()
    return _is_command if for_caller is None else for_caller


@contextlib.contextmanager
def naming_flags(does_so: bool) -> Iterator[None]:
    """Words a block's messages for a caller in another process."""
    token = _names_flags.set(does_so)
    try:
        yield
    finally:
        _names_flags.reset(token)


def flag_of(keyword: str) -> str:
    """Returns an option's name on the command line, such as `--doc-id` for `doc_id`."""
    return "--" + _UNLIKE_THEIR_FLAGS.get(keyword, keyword.replace("_", "-"))


def keyword_of(flag: str) -> str:
    """Returns what Python calls an option. The flag may have its dashes or not."""
    name = flag.lstrip("-").replace("_", "-")
    keywords = {flag: keyword for keyword, flag in _UNLIKE_THEIR_FLAGS.items()}
    return keywords.get(name, name.replace("-", "_"))


def named(option: str, value: object = None) -> str:
    """Returns an option as the caller writes it: `--learner trees`, or `learner="trees"`."""
    if not names_flags():
        return f"`{option}=`" if value is None else f"{option}={_as_literal(value)}"
    if value is False:
        return flag_of(f"no_{option}")
    if value is None or value is True:
        return flag_of(option)
    return f"{flag_of(option)} {shlex.quote(_as_word(value))}"


def _as_literal(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_literal(key)}: {entry}" for key, entry in value.items()) + "}"
    return str(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)


def _as_word(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}={entry}" for key, entry in value.items())
    return ",".join(value) if isinstance(value, list) else str(value)
