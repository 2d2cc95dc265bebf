"""The source files of a user's scorer, found without running it. An edit to any must retrain."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence

from rankview.learners._settings import Training

_INSTALLED = ("site-packages", "dist-packages")


def scorer_digest(training: Training) -> str | None:
    """Returns a hash of a user's scorer and of what it imports, where its source is at hand."""
    sources = scorer_sources(training.scorer) if training.scorer else {}
    if not sources:
        return None
    return hashlib.sha256(repr(list(sources.values())).encode()).hexdigest()


def scorer_sources(reference: str) -> dict[str, bytes]:
    """Returns the content of the scorer's file, and of the user's modules that it leads to."""
    source = reference.rpartition(":")[0]
    if source.endswith(".py"):
        waiting = [os.path.abspath(source)]
        folders = [os.path.dirname(waiting[0]), *sys.path]
    else:
        folders = list(sys.path)
        waiting = list(_module_files(source, folders, is_absolute=True))

    sources: dict[str, bytes] = {}
    while waiting:
        path = waiting.pop()
        if path in sources or not os.path.isfile(path):
            continue
        with open(path, "rb") as file:
            sources[path] = file.read()
        waiting += filter(is_users_own, _imported_files(path, sources[path], folders))
    return sources


def is_users_own(path: str) -> bool:
    """Tells a module that may be edited from one of Python, of Rankview or of a package."""
    ours = os.path.dirname(os.path.dirname(__file__))
    libraries = (os.path.dirname(os.__file__) + os.sep, ours + os.sep)
    is_installed = any(folder in _INSTALLED for folder in path.split(os.sep))
    return not is_installed and not path.startswith(libraries)


def _imported_files(path: str, source: bytes, folders: Sequence[str]) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # Loading the scorer will say so.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(alias.name, folders, is_absolute=True)
        elif isinstance(node, ast.ImportFrom):
            package = os.path.normpath(os.path.join(path, *[os.pardir] * node.level))
            for alias in node.names:  # It may be a module too.
                name = f"{node.module}.{alias.name}" if node.module else alias.name
                if node.level:
                    yield from _module_files(name, [package], is_absolute=False)
                else:
                    yield from _module_files(name, folders, is_absolute=True)


def _module_files(name: str, folders: Sequence[str], is_absolute: bool) -> Iterator[str]:
    """Yields the files of `a`, `a.b` and `a.b.c`, as far as they are modules."""
    for depth, part in enumerate(name.split(".")):
        spec = importlib.machinery.PathFinder.find_spec(part, list(folders))
        if spec is None and is_absolute and depth == 0 and part.isidentifier():
            spec = _installed_for_editing(part)
        if spec is None:
            return
        if spec.has_location and spec.origin:
            yield os.path.abspath(spec.origin)
        folders = list(spec.submodule_search_locations or ())


def _installed_for_editing(name: str) -> importlib.machinery.ModuleSpec | None:
    """Finds a package from `pip install -e`, which need not be on the path."""
    try:
        return importlib.util.find_spec(name)
    except ValueError:  # A module that was made up while running, such as `__main__`.
        return None
