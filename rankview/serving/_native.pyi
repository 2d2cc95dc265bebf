from typing import Any

import numpy as np

def gather_floats(
    documents: list[dict[Any, Any]],
    row_of_key: dict[Any, int],
    for_gaps: np.ndarray,
    for_nans: np.ndarray,
) -> tuple[np.ndarray, list[bool], set[Any]]: ...
def read_floats(
    lists: list[list[Any]], count: int, for_gaps: np.ndarray, for_nans: np.ndarray
) -> tuple[np.ndarray, list[bool]]: ...
