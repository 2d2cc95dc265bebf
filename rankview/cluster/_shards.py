"""What a step calls. It names a function of one shard, and merges the results in their order."""

import contextlib
import contextvars
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from rankview import storage

if TYPE_CHECKING:
    from rankview.cluster._dask import Cluster

Result = TypeVar("Result")

_current = contextvars.ContextVar["Cluster | None"]("cluster", default=None)


def current() -> "Cluster | None":
    """Returns the cluster that this thread's work is spread over, if there is one."""
    return _current.get()


@contextlib.contextmanager
def as_current(cluster: "Cluster | None") -> Iterator[None]:
    token = _current.set(cluster)
    try:
        yield
    finally:
        _current.reset(token)


def set_aside() -> contextlib.AbstractContextManager[None]:
    """Keeps the work of a block in this process."""
    return as_current(None)


def map_shards(
    work: Callable[[Any], Result], shards: Iterable[Any], title: str
) -> Iterator[Result]:
    """Works like `map`. On a cluster all of it must pickle, and `title` names the progress bar."""
    cluster = current()
    return cluster.map(work, shards, title=title) if cluster else map(work, shards)


def on_a_worker(work: Callable[[], Result]) -> Result:
    """Does work that reads a sample of the data, so that the driver need not hold that."""
    cluster = current()
    return cluster.call(work) if cluster else work()


def merged_on_a_worker(
    work: Callable[[Any], Any], shards: Iterable[Any], merge: Callable[..., Result]
) -> Result:
    """Returns `merge(*map(work, shards))`, for results that the driver need not hold."""
    cluster = current()
    return (
        cluster.call(merge, *cluster.start(work, shards)) if cluster else merge(*map(work, shards))
    )


def shared_paths(paths: Sequence[str]) -> list[str]:
    """Returns the names by which the shards' work finds these files."""
    cluster = current()
    return cluster.shared_paths(paths) if cluster else list(paths)


@contextlib.contextmanager
def staged(folder: str, *, overwrite: bool = False) -> Iterator[str]:
    """Works like `storage.staged`, for a folder that the shards' work writes into."""
    cluster = current()
    with (
        storage.staged(folder, overwrite=overwrite, is_shared=bool(cluster)) as temporary,
        cluster.writing_into(temporary, folder) if cluster else contextlib.nullcontext(),
    ):
        yield temporary
