"""A set of lists. A split, a fold, a span, a sample and a worker's share are selections of it.

    day-1.tfrecord   a b c d e        train = a b . d .  +  f . h
    day-2.tfrecord   f g h            eval  = . . c . e  +  . g .

A selection holds where its records are, and copies none.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from rankview import cluster, storage
from rankview.features import FeatureConfig
from rankview.records._batch import ListBatch
from rankview.records._division import Division, PointSample, Rule
from rankview.records.io._as_elwc import is_plain_elwc
from rankview.records.io._compression import file_compression
from rankview.records.io._decoder import BatchDecoder
from rankview.records.io._frames import Record, read_records
from rankview.records.io._selection import SelectedRecord, Selection, select_records, sized_batches

_LEAST_LIST_BYTES = 16  # In a file, even a compressed one.


@dataclasses.dataclass(frozen=True, eq=False)
class Lists:
    """Lists in a fixed order, which are read in bounded memory as often as they are needed.

    Attributes:
      layout, transposed: The config and the option by which other records become ELWC.
    """

    selections: tuple[Selection, ...] = ()
    layout: FeatureConfig | None = None
    transposed: bool = False

    @classmethod
    def in_files(
        cls,
        files: Iterable[str],
        layout: FeatureConfig | None = None,
        transposed: bool = False,
        span: int | None = None,
    ) -> "Lists":
        return cls(tuple(Selection(path, span) for path in files), layout, transposed)

    def __add__(self, other: "Lists") -> "Lists":
        return other._with(self.selections + other.selections)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(selection.path for selection in self.selections))

    @property
    def spans(self) -> list[int | None]:
        """The spans that have lists here, in the order in which they first come."""
        return list(dict.fromkeys(selection.span for selection in self.selections))

    def records(self) -> Iterator[Record]:
        """Yields each list as an ELWC record."""
        for selection in self.selections:
            yield from selection.records(self.layout, self.transposed)

    def to_decode(
        self,
        shuffle_seed: int | None = None,
        shard: tuple[int, int] = (0, 1),
        threads: int | None = None,
    ) -> Iterator[SelectedRecord]:
        """Works like `records`, but reads ahead on threads, and is only for a `BatchDecoder`."""
        return select_records(
            self.selections, self.layout, self.transposed, shuffle_seed, shard, threads
        )

    def batches(self, config: FeatureConfig) -> Iterator[tuple[list[Record], ListBatch]]:
        """Yields each batch, as stored and as decoded."""
        decoder = BatchDecoder(config)
        for records in sized_batches(self.records()):
            yield records, decoder.decode(records)

    def sample(self, config: FeatureConfig, size: int) -> ListBatch:
        """Returns about `size` bytes of lists, drawn at random but always alike."""
        records = next(sized_batches(self.to_decode(shuffle_seed=0), size))
        return BatchDecoder(config).decode(records)

    def with_points(self, rule: Rule) -> Iterator[tuple[list[Record], np.ndarray]]:
        """Yields batches of records, with the point that a rule of splitting gives each."""
        for records, batch in self.batches(rule.config):
            yield records, rule.points_of(batch, [record.data for record in records])

    def points(self, rule: Rule) -> np.ndarray:
        return np.concatenate([np.zeros(0), *(points for _, points in self.with_points(rule))])

    def points_by_file(self, rule: Rule) -> Iterator[np.ndarray]:
        work = functools.partial(Lists.points, rule=rule)
        return cluster.map_shards(work, self._each_file(), "Reading")

    def point_sample(self, rule: Rule) -> PointSample:
        """Works like `points`, in bounded memory."""
        return PointSample.of(self.points_by_file(rule))

    def count(self) -> int:
        return sum(cluster.map_shards(_count_in, self.shards(), "Counting"))

    def stored_bytes(self) -> list[int]:
        """Returns the size of each selection's whole file."""
        with storage.listings_kept(self.files):
            return [storage.size(selection.path) for selection in self.selections]

    def shards(self) -> list["Lists"]:
        """Returns the lists for `cluster.map_shards`: file by file, or else as a whole."""
        return self._each_file() if cluster.current() else [self]

    def for_workers(self) -> "Lists":
        """Returns the same lists, under paths that a cluster's workers can open."""
        paths = cluster.shared_paths([selection.path for selection in self.selections])
        return self._with(each._replace(path=path) for each, path in zip(self.selections, paths))

    def share(self, start: float, end: float) -> "Lists":
        """Returns so much of each file's lists, from all over it."""
        return self._with(each.cut(start, end, n) for n, each in enumerate(self.selections))

    def share_of(self, limit: int) -> float:
        """Returns the share of these lists that so many are, and at most 1."""
        if sum(self.stored_bytes()) < limit * _LEAST_LIST_BYTES:
            return 1
        return limit / max(self.count(), limit)

    def at_most(self, limit: int) -> "Lists":
        """Returns these lists or, if they are more, about so many from all over them."""
        share = self.share_of(limit)
        return self if share == 1 else self.share(0, share)

    def in_equal_runs(self, count: int) -> list["Lists"]:
        """Returns so many shares of about one size, each of which is in as few files as can be."""
        sizes = np.maximum(self.stored_bytes(), 1)
        file_ends = np.cumsum(sizes)
        run_ends = np.linspace(0, file_ends[-1], count + 1)
        # For each file, the share of it that lies before the end of each run.
        cuts = ((run_ends[:, None] - (file_ends - sizes)) / sizes).clip(0, 1).tolist()
        return [
            self._with(
                selection.cut(starts[n], ends[n], n)
                for n, selection in enumerate(self.selections)
                if ends[n] > starts[n]
            )
            for starts, ends in itertools.pairwise(cuts)
        ]

    def of_span(self, span: int | None) -> "Lists":
        return self._with(selection for selection in self.selections if selection.span == span)

    def can_be_dealt(self) -> bool:
        """Tells whether single lists can be read from the files, as `dealt` needs."""
        return all(
            storage.is_at_hand(path)
            and file_compression(path) == "none"
            and is_plain_elwc(path, self.layout)
            for path in self.files
        )

    def dealt(self, piles: np.ndarray, count: int) -> list["Lists"]:
        """Returns so many piles, given each list's. A list whose pile is not among them is left."""
        by_pile: list[list[Selection]] = [[] for _ in range(count)]
        first = 0
        for selection in self.selections:
            places = _places_in(selection.path) if selection.places is None else selection.places
            own_piles = piles[first : first + len(places)]
            first += len(places)
            for pile, selections in enumerate(by_pile):
                if (is_chosen := own_piles == pile).any():
                    selections.append(selection._replace(places=places[is_chosen]))
        return [self._with(selections) for selections in by_pile]

    def divided(self, division: Division) -> dict[str, "Lists"]:
        piles = division.numbers_at(self.points(division.rule))
        return dict(zip(division.names, self.dealt(piles, len(division.names))))

    def _each_file(self) -> list["Lists"]:
        return [self._with([selection]) for selection in self.for_workers().selections]

    def _with(self, selections: Iterable[Selection]) -> "Lists":
        return dataclasses.replace(self, selections=tuple(selections))


Splits: TypeAlias = Mapping[str, Lists]  # Such as train, eval and test.


def joined(parts: Iterable[Lists]) -> Lists:
    return sum(parts, Lists())


def joined_splits(parts: Iterable[Splits]) -> dict[str, Lists]:
    """Returns each split over several parts, such as spans."""
    splits: dict[str, Lists] = {}
    for part in parts:
        for name, lists in part.items():
            splits[name] = splits.get(name, Lists()) + lists
    return splits


def _count_in(lists: Lists) -> int:
    count = 0
    for selection in lists.selections:
        stored = read_records(selection.path) if selection.places is None else selection.places
        count += sum(1 for _ in selection.in_part(iter(stored)))
    return count


def _places_in(path: str) -> np.ndarray:
    places = ((record.number, record.offset, record.size) for record in read_records(path))
    return np.fromiter(places, np.dtype((np.int64, 3)))
