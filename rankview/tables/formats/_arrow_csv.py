"""What every use of Arrow's CSV reader needs."""

import contextlib
from collections.abc import Iterator

import pyarrow as pa


@contextlib.contextmanager
def without_cycle_search() -> Iterator[None]:
    """Keeps `read_csv` from searching every object in the process after each block.

    On Python 3.10 it looks for a cycle that only the main thread makes. That takes longer than
    parsing a block once TensorFlow is loaded. `open_csv` does not search, but its threads can
    deadlock on errors before pyarrow 15.
    """
    was_searching = getattr(pa.lib, "have_signal_refcycle", False)
    pa.lib.have_signal_refcycle = False
    try:
        yield
    finally:
        pa.lib.have_signal_refcycle |= was_searching
