"""One worker's part in growing trees by LightGBM's data-parallel mode. It has its own process."""

import contextlib
import hashlib
import re
import socket
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankview.cluster import TeamBroken
from rankview.errors import RankviewError
from rankview.learners._lists import Measure
from rankview.learners._memory import tree_bytes
from rankview.learners._settings import Training
from rankview.learners._spread_lists import SpreadLists
from rankview.learners.trees._booster import bins_of, require_lightgbm
from rankview.learners.trees._rows import Growth, OwnRows, Sowing
from rankview.learners.trees._samples import Census, Sample, with_columns
from rankview.model import Forest, TreeInputs
from rankview.records import Lists
from rankview.threads import core_count

_OF_NETWORK = re.compile(r"socket|bind|connect|listen", re.I)
_SECONDS_TO_REACH = 10
_MINUTES_FOR_PEERS = 60  # One may still be reading its lists while the others wait.

Endpoint = tuple[str, int]


class Work(NamedTuple):
    """What all workers are told."""

    lists: SpreadLists
    held_out: SpreadLists
    training: Training
    measure: Measure
    validation_numbers: int  # For each.


class Share:
    """`memory` is the worker's limit."""

    def __init__(self, work: Work, lists: Lists, held_out: Lists, memory: int | None) -> None:
        # LightGBM would load these for its other interfaces, at 100 MB for each worker.
        sys.modules |= dict.fromkeys({"pandas", "sklearn"} - sys.modules.keys())  # type: ignore[arg-type]
        self.memory = tree_bytes(work.training.tree_memory, memory)
        self._rows = OwnRows(
            work.lists.store_of(lists),
            work.held_out.store_of(held_out),
            work.training,
            work.measure,
            self.memory,
            work.validation_numbers,
        )
        self._binning_rows = np.zeros(0)
        self._listener = socket.socket()
        self._growths: list[Growth] = []  # At most one.

    def census(self) -> Census:
        return self._rows.census

    def validation(self) -> Sample:
        return self._rows.validation

    def validate_on_training_lists(self) -> None:
        self._rows.validate_on_training_lists()

    def use(self, inputs: TreeInputs, whole: Census, binning_rows: int) -> np.ndarray:
        """Returns this worker's part of the rows that the bins are chosen on."""
        own_rows = -(-binning_rows * self._rows.census.documents // whole.documents)
        self._rows.census = whole
        self._rows.use(inputs)
        return self._rows.train.some_rows(inputs, own_rows)

    def bin_by(self, *parts: np.ndarray) -> None:
        """By itself, LightGBM would bin each column by one worker's rows, and miss the others'."""
        self._binning_rows = np.concatenate(parts)

    def listen(self, host: str) -> Endpoint:
        """Ends any earlier forest, and finds a free port for the next."""
        self._growths.clear()
        self._listener.close()
        self._listener = socket.create_server((host, 0))
        return self._listener.getsockname()

    def reach(self, peer: Endpoint) -> None:
        """LightGBM would wait for many minutes at a firewall."""
        try:
            socket.create_connection(peer, _SECONDS_TO_REACH).close()
        except OSError as error:
            raise TeamBroken(f"port {peer[1]} of {peer[0]} is not reached: {error}") from None

    def sow(self, sowing: Sowing, endpoints: list[Endpoint]) -> None:
        _, port = self._listener.getsockname()
        self._listener.close()
        of_data = {"bin_construct_sample_cnt": len(self._binning_rows), "pre_partition": True}
        settings = of_data | sowing.settings | {"num_threads": core_count()}
        bins = bins_of(with_columns(self._binning_rows, sowing.read), settings, sowing.categorical)
        if len(endpoints) > 1:
            settings |= {
                "tree_learner": "data",
                "machines": ",".join(f"{host}:{port}" for host, port in endpoints),
                "num_machines": len(endpoints),
                "local_listen_port": port,
                "time_out": _MINUTES_FOR_PEERS,
            }
        with _lost_peers_named():
            self._growths.append(self._rows.sow(sowing._replace(settings=settings), bins))

    def add_trees(self, count: int) -> int:
        with _lost_peers_named():
            return self._growths[0].add_trees(count)

    def quality(self) -> float:
        return self._growths[0].quality()

    def as_text(self, trees: int) -> str:
        return self._growths[0].as_text(trees)

    def digest(self, trees: int, machines: int) -> str:
        """Returns a hash of the trees, once it is sure that so many machines have grown them."""
        own_trees, _, settings = self.as_text(trees).partition("end of trees")
        if f"[num_machines: {machines}]" not in settings:
            raise RankviewError(f"LightGBM did not train on all {machines} workers.")
        return hashlib.sha256(own_trees.encode()).hexdigest()

    def scores(self, forest: Forest) -> np.ndarray:
        return self._rows.scores(forest)


@contextlib.contextmanager
def _lost_peers_named() -> Iterator[None]:
    try:
        yield
    except require_lightgbm().basic.LightGBMError as error:
        if _OF_NETWORK.search(str(error)):
            raise TeamBroken(f"LightGBM says: {str(error).strip()}") from None
        raise
