"""What it takes to run our functions on Beam."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam

from rankview.errors import DataError, RankviewError

# Beam reads annotations as type hints for its coders, and fails on modern ones.
untyped = beam.typehints.no_annotations


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Digs our own message out of what Beam wraps around an error in a worker."""
    try:
        yield
    except Exception as error:
        text = str(error)
        if not isinstance(error, RankviewError):
            _, *ours = re.split(r"rankview\.errors\.\w+Error: ", text)
            if not ours:
                raise
            text = ours[-1]
        kind = type(error) if isinstance(error, RankviewError) else DataError
        raise kind(re.split(r" \[while running |\n\n", text)[0].strip()) from None


def calling(function: Callable[..., Any], *arguments: Any) -> Callable[[Any], Any]:
    """`function` on an element and then the arguments, with its annotations hidden from Beam."""
    return lambda element: function(element, *arguments)
