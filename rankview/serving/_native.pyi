from collections.abc import Sequence
from typing import Any

import numpy as np

def gather_floats(
    documents: list[dict[Any, Any]], keys: Sequence[Any], for_gaps: np.ndarray, for_nans: np.ndarray
) -> tuple[np.ndarray, list[bool]]: ...
