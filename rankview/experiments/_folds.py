"""Deals lists into the folds of a cross-validation."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence

import numpy as np

from rankview.errors import DataError, plural
from rankview.features import FeatureConfig
from rankview.records import BatchDecoder, Buffer, RecordWriter, read_as_elwc, sized_batches
from rankview.steps import query_config, query_keys

ALL_LISTS = "all"  # The file that holds all lists, in their order.
_PARTS = ("train", "eval")  # Each fold has a file for each.
_EVAL_EVERY = 5  # As in `run`, a fifth of the training queries stop the training.


class TooFewQueries(DataError):
    """The data cannot fill the folds."""


class Folds:
    """Deals queries like cards, one to each fold in turn.

    They are dealt in the order of their hashes, so folds are even in any order of the files.
    """

    def __init__(
        self, files: list[str], config: FeatureConfig, transposed: bool, count: int
    ) -> None:
        self.count = count
        self._files = files
        self._config = config
        self._transposed = transposed
        self._query_decoder = BatchDecoder(query_config(config))
        hashes = set()
        for records in self._read_batches():
            hashes.update(self._query_hashes(records))
        if len(hashes) < len(_PARTS) * count:
            raise TooFewQueries(
                f"{plural(len(hashes), 'query')} cannot fill {count} folds. "
                f"Each needs {len(_PARTS)}. Use fewer folds, or more data."
            )
        self._turn_by_hash = {query: turn for turn, query in enumerate(sorted(hashes))}

    def folds_of(self, records: Sequence[Buffer]) -> np.ndarray:
        """Returns the fold of each list."""
        return np.array(self._turns(records)) % self.count

    def write(self, out: str) -> None:
        """Writes a train and an eval file for each fold, and a file of all lists."""
        with contextlib.ExitStack() as stack:
            all_lists = stack.enter_context(RecordWriter(os.path.join(out, ALL_LISTS)))
            writers = {
                (fold, part): stack.enter_context(RecordWriter(_part_file(out, fold, part)))
                for fold in range(self.count)
                for part in _PARTS
            }
            for records in self._read_batches():
                all_lists.write(records)
                for turn, record in zip(self._turns(records), records):
                    round_number, fold = divmod(turn, self.count)
                    part = "eval" if round_number % _EVAL_EVERY == 0 else "train"
                    writers[fold, part].write([bytes(record)])

    def splits(self, folder: str, held_out: int) -> dict[str, list[str]]:
        """Returns the files in `folder` that are train, eval and test when a fold is held out."""
        others = [fold for fold in range(self.count) if fold != held_out]
        return {
            "train": [_part_file(folder, fold, "train") for fold in others],
            "eval": [_part_file(folder, fold, "eval") for fold in others],
            "test": [_part_file(folder, held_out, part) for part in _PARTS],
        }

    def _read_batches(self) -> Iterator[list[Buffer]]:
        for batch in sized_batches(read_as_elwc(self._files, self._config, self._transposed)):
            yield [record.data for record in batch]

    def _query_hashes(self, records: Sequence[Buffer]) -> list[bytes]:
        queries = query_keys(self._query_decoder.decode_bytes(records), records)
        return [hashlib.blake2b(query, digest_size=8).digest() for query in queries]

    def _turns(self, records: Sequence[Buffer]) -> list[int]:
        """Returns the turn at which each list's query is dealt, from 0."""
        return [self._turn_by_hash[query] for query in self._query_hashes(records)]


def _part_file(folder: str, fold: int, part: str) -> str:
    return os.path.join(folder, f"{fold}-{part}")
