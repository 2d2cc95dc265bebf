from collections.abc import Sequence

import numpy as np

HAS_AVX2: bool

class Forest:
    def __init__(
        self,
        width: int,
        tree_starts: np.ndarray,
        columns: np.ndarray,
        thresholds: np.ndarray,
        missing_values: np.ndarray,
        left_children: np.ndarray,
        right_children: np.ndarray,
        category_starts: np.ndarray,
        categories: np.ndarray,
        leaf_values: np.ndarray,
    ) -> None: ...
    def score(self, matrix: np.ndarray, register_bytes: int) -> np.ndarray: ...

class Network:
    def __init__(
        self,
        kernels: Sequence[np.ndarray],
        biases: Sequence[np.ndarray],
        output: np.ndarray,
        linear: np.ndarray,
        offset: np.ndarray,
    ) -> None: ...
    def score(self, matrix: np.ndarray, register_bytes: int) -> np.ndarray: ...

def rounded_columns(numbers: np.ndarray, columns: np.ndarray, steps: float) -> np.ndarray: ...
def with_embeddings(
    numbers: np.ndarray, tokens: np.ndarray, slots: Sequence[int], embeddings: np.ndarray
) -> np.ndarray: ...
