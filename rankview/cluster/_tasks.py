"""What a worker runs: one piece of work, whose notes and errors are as on one machine."""

import pickle
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rankview import console, storage
from rankview.cluster._shards import set_aside
from rankview.console import Note
from rankview.errors import DataError, UsageError
from rankview.options import source_digest
from rankview.threads import limited_to

SAME_PATHS = "All machines need the data and the output at the same paths, or in a store."
SAME_INSTALL = "Install the same on the scheduler and on all workers, best from one image."


class Terms(NamedTuple):
    """What each task checks and adopts, since a worker may join at any time.

    Attributes:
      markers: By the output that the user has named, a file that the driver has put there.
    """

    source: str
    names_flags: bool
    markers: Mapping[str, str]


class Done(NamedTuple):
    value: Any
    notes: list[Note]


def run_task(terms: bytes, work: Callable[..., Any], *arguments: bytes | Done) -> Done:
    """Each argument is pickled, so that Dask takes no tuple for a task, or is another's result."""
    own_terms: Terms = pickle.loads(terms)
    _check(own_terms)
    with (
        console.naming_flags(own_terms.names_flags),
        console.notes_recorded() as notes,
        set_aside(),
        limited_to(1),  # Dask runs a task on each of the worker's threads.
    ):
        return Done(work(*map(value_of, arguments)), notes)


def value_of(argument: bytes | Done) -> Any:
    return argument.value if isinstance(argument, Done) else pickle.loads(argument)


def _check(terms: Terms) -> None:
    if terms.source != source_digest():
        raise UsageError(f"A worker with another version of Rankview has joined. {SAME_INSTALL}")
    for output, marker in terms.markers.items():
        if not storage.exists(marker):
            raise DataError(f"{output}: a worker does not see this folder. {SAME_PATHS}")
