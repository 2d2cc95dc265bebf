"""What choosing the eval lists must know of each span, so that a night reads only the new one."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterator

import numpy as np

from rankview import storage
from rankview.pipeline.local._span_tables import SpanKeys
from rankview.pipeline.local._step_cache import StepCache, title_with_span
from rankview.records import Lists, PointSample, Rule, Splits

_FILE = "survey"
_POINT = np.dtype("<f8")
_BYTES_AT_ONCE = 2**20 * _POINT.itemsize


@dataclasses.dataclass(frozen=True, eq=False)
class SurveyedLists(Lists):
    """Whole files of lists, whose number and points are read once and then come from `cache`.

    A span's key changes whenever its files do.
    """

    group: str = dataclasses.field(kw_only=True)
    keys: SpanKeys = dataclasses.field(kw_only=True)
    cache: StepCache = dataclasses.field(kw_only=True)

    def count(self) -> int:
        return sum(int(storage.read_bytes(path)) for path in self._kept("Count", _write_count))

    def point_sample(self, rule: Rule) -> PointSample:
        paths = self._kept("Survey", _write_points, rule)
        return PointSample.of(points for path in paths for points in _read_points(path))

    def _kept(self, title: str, write: Callable[..., None], *arguments: object) -> Iterator[str]:
        """Yields a file for each span, which `write(lists, *arguments, folder)` has made."""
        for span in self.spans:
            lists = Lists(self.of_span(span).selections, self.layout, self.transposed)
            key = (title, self.keys[span], self.group, self.layout, self.transposed, arguments)
            work = functools.partial(write, lists, *arguments)
            folder = self.cache.run(title_with_span(title, span), "surveyed", key, work)
            yield os.path.join(folder, _FILE)


def surveyed(groups: Splits, keys: SpanKeys, cache: StepCache) -> Splits:
    return {
        group: SurveyedLists(
            lists.selections, lists.layout, lists.transposed, group=group, keys=keys, cache=cache
        )
        for group, lists in groups.items()
    }


def _write_count(lists: Lists, folder: str) -> None:
    storage.write_text(os.path.join(folder, _FILE), str(lists.count()))


def _write_points(lists: Lists, rule: Rule, folder: str) -> None:
    with storage.open_write(os.path.join(folder, _FILE)) as file:
        for points in lists.points_by_file(rule):
            file.write(points.astype(_POINT).tobytes())


def _read_points(path: str) -> Iterator[np.ndarray]:
    with storage.open_read(path) as file:
        while content := file.read(_BYTES_AT_ONCE):
            yield np.frombuffer(content, _POINT)
