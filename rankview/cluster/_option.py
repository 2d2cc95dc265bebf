"""The option that names a cluster. It stands alone, so that `--help` loads nothing more."""

from typing import Any, TypeAlias

from rankview.options import Option

Dask: TypeAlias = Any  # A scheduler's address, a number of local workers, a client, or None.

DASK = Option(
    "dask", "work on this Dask scheduler's workers, or on N local ones", metavar="ADDRESS|N"
)
