"""LibSVM, LETOR, SVMrank and RankLib text.

2 qid:7 1:0.5 3:1 #docid = D1   ->   label 2, qid "7", doc_id "D1", "1" 0.5, "3" 1.0
"""

import contextlib
import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview._progress import log
from rankview.errors import plural
from rankview.records import OnRead
from rankview.tables._values import BadCell, cast
from rankview.tables.formats._comments import Comments
from rankview.tables.formats._source import Cells, Rows, TextSource

_MISSING = pa.array(["NULL", "null", "NA", "?"])


class LibSvm(TextSource):
    is_sparse = True
    has_header = False

    def __init__(self, name: str, encoding: str | None, sides: Mapping[str, str]) -> None:
        super().__init__(name, encoding)
        self.side_files = {suffix: path for suffix, path in sides.items() if suffix != "cd"}
        self._comments = Comments()
        self._has_queries: bool | None = None
        self._missing = 0
        self._repeats: list[tuple[int, int, int]] = []  # The count, the first line and its id.

    def count_rows(self) -> int:
        return sum(
            len(re.findall(rb"(?:^|[\r\n])[ \t]*[^\s#]", block)) for _, block in self.line_blocks()
        )

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for first_line, block in self.line_blocks(on_read):
            yield from self._parse(pa.array(block.splitlines(), pa.string()), first_line)
        self._comments.note_unused(self.name)
        if self._missing:
            log.info(
                "%s: %s such as NULL read as missing.", self.name, plural(self._missing, "value")
            )
        if self._repeats:
            _, line, feature = self._repeats[0]
            count = plural(sum(count for count, _, _ in self._repeats), "repeated feature id")
            problem = f"{count} in this file, the first here. The last value of each was kept."
            log.warning("%s", self.error(line, str(feature), problem))

    def _parse(self, text: pa.Array, first_line: int) -> Iterator[Rows]:
        halves = pc.split_pattern(text, "#", max_splits=1)
        data = pc.utf8_trim_whitespace(pc.list_element(halves, 0))
        is_row = pc.binary_length(data).to_numpy() > 0
        starts = halves.offsets.to_numpy()
        comments = halves.values.take(pa.array(starts[1:] - 1, mask=np.diff(starts) == 1))
        self._comments.read_headings(comments.filter(pa.array(~is_row)).drop_null().to_pylist())
        if not len(kept := np.flatnonzero(is_row)):
            return
        lines, words = first_line + kept, pc.ascii_split_whitespace(data.take(kept))
        tokens, starts = words.flatten(), words.offsets.to_numpy()[:-1]
        owners = pc.list_parent_indices(words).to_numpy()
        is_query = pc.starts_with(tokens, "qid:").to_numpy(zero_copy_only=False)
        is_pair = ~is_query
        is_pair[starts] = False
        columns = {"label": tokens.take(starts)}
        columns |= self._queries(tokens.filter(pa.array(is_query)), owners[is_query], lines)
        columns |= self._comments.columns(comments.take(kept), columns.get("qid"))
        owners = owners[is_pair]
        cells = Cells(owners, *self._pairs(tokens.filter(pa.array(is_pair)), lines[owners]))
        yield Rows(pa.table(columns), lines, self._without_repeats(cells, lines))

    def _pairs(self, pairs: pa.Array, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        halves = pc.split_pattern(pairs, ":")
        try:
            for index in np.flatnonzero(pc.list_value_length(halves).to_numpy() != 2)[:1]:
                raise BadCell(index, "")
            ids = cast(pc.list_element(halves, 0), pa.uint32(), "").to_numpy()
            texts = pc.list_element(halves, 1)
            if not self._missing:
                with contextlib.suppress(pa.ArrowInvalid):
                    return ids, texts.cast(pa.float64()).to_numpy()
            is_missing = pc.is_in(texts, _MISSING)
            self._missing += is_missing.true_count
            texts = pc.if_else(is_missing, "nan", texts)
            return ids, cast(texts, pa.float64(), "").to_numpy()
        except BadCell as bad:
            pair = pairs[bad.row].as_py()
            problem = f"{pair!r:.60} is not a feature id and a number, as in 3:0.5. Correct it."
            raise self.error(lines[bad.row], pair.partition(":")[0][:60], problem) from None

    def _without_repeats(self, cells: Cells, lines: np.ndarray) -> Cells:
        keys = cells.rows.astype(np.int64) << 32 | cells.ids
        if (keys[1:] > keys[:-1]).all():
            return cells
        order = np.argsort(keys, kind="stable")
        is_last = np.append(np.diff(keys[order]) > 0, True)
        for first in order[~is_last][:1]:
            self._repeats.append(
                (int((~is_last).sum()), lines[cells.rows[first]], cells.ids[first])
            )
        return Cells(*(array[order[is_last]] for array in cells))

    def _queries(
        self, tokens: pa.Array, owners: np.ndarray, lines: np.ndarray
    ) -> dict[str, pa.Array]:
        if self._has_queries is None:
            self._has_queries = len(tokens) > 0
        if not self._has_queries and not len(tokens):
            if self.side_files.keys() & {"query", "group"}:
                return {}
            problem = (
                f"the row has no qid:. Add query ids, or put the group sizes in {self.name}.query."
            )
            raise self.error(lines[0], "qid", problem)
        for row in np.flatnonzero(np.bincount(owners, minlength=len(lines)) != self._has_queries)[
            :1
        ]:
            raise self.error(
                lines[row], "qid", "either every row or none has one qid:. Give each row one."
            )
        return {"qid": pc.utf8_slice_codeunits(tokens, len("qid:"), 2**31)}
