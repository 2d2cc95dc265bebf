"""Cross-validation: dealing lists into folds, and measuring each with the model that lacked it."""

import collections
import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rankview.errors import DataError, plural
from rankview.evaluation import (
    Evaluation,
    ScoredList,
    assess,
    name_scores,
    permutation_importance,
    ratio,
    warnings_about,
)
from rankview.features import FeatureConfig
from rankview.records import (
    BatchDecoder,
    Buffer,
    RecordWriter,
    read_as_elwc,
    row_keys,
    sized_batches,
)
from rankview.serving import SavedRanker
from rankview.steps import query_config, write_list_metrics, write_metrics

_EVAL_EVERY = 5  # As in `run`, a fifth of the training queries stop the training.


class Folds:
    """Queries are dealt in the order of their hashes, so folds are even in any file order."""

    def __init__(
        self, files: list[str], config: FeatureConfig, transposed: bool, count: int
    ) -> None:
        self.count, self._config = count, config
        self._records = lambda: read_as_elwc(files, config, transposed)
        self._decoder = BatchDecoder(query_config(config))
        keys = {
            key
            for batch in sized_batches(self._records())
            for key in self._keys([r.data for r in batch])
        }
        if len(keys) < 2 * count:
            raise DataError(
                f"{plural(len(keys), 'query')} cannot fill {count} folds. Use fewer folds, or "
                "more data."
            )
        self._turns = {key: turn for turn, key in enumerate(sorted(keys))}

    def _keys(self, records: Sequence[Buffer]) -> list[bytes]:
        batch = self._decoder.decode_bytes(records)
        queries = row_keys(batch, batch.config.context) or [b""] * len(batch)
        return [
            hashlib.blake2b(query or record, digest_size=8).digest()
            for query, record in zip(queries, records)
        ]

    def turns(self, records: Sequence[Buffer]) -> np.ndarray:
        return np.array([self._turns[key] for key in self._keys(records)])

    def write(self, out: str) -> None:
        """Two files for each fold, and all lists in their order."""
        with contextlib.ExitStack() as stack:
            names = [
                "all",
                *(f"{fold}-{part}" for fold in range(self.count) for part in ("train", "eval")),
            ]
            writers = {
                name: stack.enter_context(RecordWriter(os.path.join(out, name))) for name in names
            }
            for batch in sized_batches(self._records()):
                writers["all"].write(records := [record.data for record in batch])
                for turn, record in zip(self.turns(records), records):
                    part = "train" if turn // self.count % _EVAL_EVERY else "eval"
                    writers[f"{turn % self.count}-{part}"].write([bytes(record)])

    def splits(self, folder: str, fold: int) -> dict[str, list[str]]:
        others = [number for number in range(self.count) if number != fold]
        return {
            **{
                part: [os.path.join(folder, f"{n}-{part}") for n in others]
                for part in ("train", "eval")
            },
            "test": [os.path.join(folder, f"{fold}-{part}") for part in ("train", "eval")],
        }


class OutOfFold:
    """Scores each list with the model of its fold."""

    def __init__(self, folds: Folds, models: list[str]) -> None:
        self._folds, self.rankers = folds, list(map(SavedRanker, models))
        first = self.rankers[0]
        self.config, self.examination, self.learner = first.config, first.examination, first.learner

    def scores(self, records: Sequence[Buffer]) -> np.ndarray:
        return self._routed(records, lambda ranker, own: {"model": ranker.scores(own)})["model"]

    def part_scores(self, records: Sequence[Buffer]) -> dict[str, np.ndarray]:
        return self._routed(records, SavedRanker.part_scores)

    def _routed(self, records: Sequence[Buffer], score: Any) -> dict[str, np.ndarray]:
        folds = self._folds.turns(records) % self._folds.count
        owners = folds.repeat(BatchDecoder(FeatureConfig()).decode_bytes(records).list_sizes)
        result: dict[str, np.ndarray] = collections.defaultdict(
            lambda: np.zeros(len(owners), np.float32)
        )
        for fold in np.unique(folds):
            for name, scores in score(
                self.rankers[fold], [records[at] for at in np.flatnonzero(folds == fold)]
            ).items():
                result[name][owners == fold] = scores
        return dict(result)

    def scored_lists(self, folder: str) -> Iterator[ScoredList]:
        decoder, first = BatchDecoder(self.config), 1
        for batch in sized_batches(read_as_elwc([os.path.join(folder, "all")], self.config)):
            yield from name_scores(
                decoder.decode(batch), self.scores([r.data for r in batch]), first
            )
            first += len(batch)

    def evaluate(self, folder: str, evaluation: Evaluation, out: str) -> None:
        files = [os.path.join(folder, "all")]
        result, lists = assess(self, {"train": files, "test": files}, evaluation, None)
        batches = sized_batches(read_as_elwc(files, self.config))
        owners = (
            np.concatenate([self._folds.turns([r.data for r in batch]) for batch in batches])
            % self._folds.count
        )
        result["folds"] = [
            dict(zip(evaluation.metrics, map(ratio, lists["test/raw"][..., owners == fold])))
            for fold in range(self._folds.count)
        ]
        result["importance"] = permutation_importance(
            self.rankers[0], self._folds.splits(folder, 0)["test"], evaluation
        )
        values = [fold[evaluation.metric] for fold in result["folds"]]
        result["verdict"] = (
            f"Out of fold, {evaluation.metric} is {result['test'][evaluation.metric]:.4f}. The "
            f"{len(values)} folds range from {min(values):.4f} to {max(values):.4f}."
        )
        write_list_metrics(lists, out)
        write_metrics(result | {"warnings": list(warnings_about(result))}, out)
