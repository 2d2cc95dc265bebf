from collections.abc import Sequence

import numpy as np

def list_z_scores(values: np.ndarray, splits: np.ndarray, variance_floor: float) -> np.ndarray: ...
def list_ranks(
    z_scores: np.ndarray, splits: np.ndarray, steps: float, scale: float
) -> np.ndarray: ...
def text_measures(
    field: tuple[np.ndarray, np.ndarray],
    queries: Sequence[tuple[np.ndarray, np.ndarray]],
    splits: np.ndarray,
    idf: np.ndarray,
    bucket_offsets: np.ndarray,
    mean_lengths: np.ndarray,
) -> np.ndarray: ...
