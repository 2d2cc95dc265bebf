"""Standard input and pipes, which can be read only once unless they are copied."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator

from rankview.storage._paths import STDIN, as_list, failing_as

_STDIN_DESCRIPTOR = 0

_copies: dict[str, str] = {}  # The temporary file of each stream, while `replayable` lasts.


@contextlib.contextmanager
def replayable(paths: Iterable[str]) -> Iterator[None]:
    """Lets standard input and pipes be read like files, by copying them to temporary ones."""
    with contextlib.ExitStack() as stack:
        stack.callback(_copies.clear)
        for path in dict.fromkeys(as_list(paths)):
            if not is_stream(path):
                continue
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            source = _STDIN_DESCRIPTOR if path == STDIN else path
            with failing_as(copy.name), open(source, "rb") as stream:
                shutil.copyfileobj(stream, copy)
                copy.flush()
            _copies[path] = copy.name
        yield


def is_stream(path: str) -> bool:
    """Returns whether a path can be read only once."""
    if path in _copies:
        return False
    if path == STDIN:
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def on_disk(path: str) -> str:
    """Returns the name under which to open a path: that of its copy, if it is a stream."""
    return _copies.get(path, path)
