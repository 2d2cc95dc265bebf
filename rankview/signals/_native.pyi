from collections.abc import Callable, Sequence

import numpy as np

class NumericSignals:
    def __init__(
        self,
        means: Sequence[float],
        scales: Sequence[float],
        compared: int,
        marked: Sequence[int],
        marks: Sequence[float],
        max_z_score: float,
        variance_floor: float,
        rank_steps: float,
        rank_scale: float,
    ) -> None: ...
    def compute(self, logarithms: np.ndarray, splits: np.ndarray) -> np.ndarray: ...

class Words:
    def __init__(self, text: bytes, string_ends: np.ndarray, row_splits: np.ndarray) -> None: ...
    def first_words(self, width: int) -> tuple[list[bytes], np.ndarray]:
        """Returns the spellings of each row's first words, and their places, or -1 for none."""

    def terms(
        self,
        fingerprint: Callable[[str], int],
        hash_count: int,
        stem_length: int,
        pair_mixer: int,
        trigram_words: int,
        trigram_mixers: tuple[int, int, int],
    ) -> tuple[np.ndarray, np.ndarray]: ...

def list_z_scores(values: np.ndarray, splits: np.ndarray, variance_floor: float) -> np.ndarray: ...
def take_logarithms(values: np.ndarray) -> None: ...
def text_measures(
    field: tuple[np.ndarray, np.ndarray],
    queries: Sequence[tuple[np.ndarray, np.ndarray]],
    splits: np.ndarray,
    idf: np.ndarray,
    bucket_offsets: np.ndarray,
    mean_lengths: np.ndarray,
) -> np.ndarray: ...
