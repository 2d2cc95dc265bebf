"""LibSVM and LETOR text.

2 qid:7 1:0.5 3:1 #docid = D1   ->   label 2, qid "7", doc_id "D1", "1" 0.5, "3" 1.0
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview import _files
from rankview._progress import log
from rankview.errors import DataError, plural
from rankview.records import OnRead
from rankview.tables._formats import group_files
from rankview.tables._source import MAX_COLUMNS, Rows, TextSource
from rankview.tables._values import BadCell, cast

_MAX_CELLS = 2**23


class LibSvm(TextSource):
    parses_strings = "all"
    is_sparse = True

    def __init__(self, name: str, query_prefix: str) -> None:
        super().__init__(name)
        self._query_prefix = query_prefix  # Keeps the numbered groups of different files apart.
        self._group_file = ""
        self._group_ends: np.ndarray | None = None
        self._rows = 0
        self._repeats: list[tuple[int, int, int]] = []  # The count, the first line and its id.

    def batches(self, on_read: OnRead) -> Iterator[Rows]:
        for first_line, block in self.line_blocks(on_read):
            yield from self._parse(pa.array(block.splitlines(), pa.string()), first_line)
        if self._group_ends is not None and self._group_ends[-1] != self._rows:
            raise DataError(
                f"{self._group_file}: the sizes add up to {self._group_ends[-1]:,}, but "
                f"{self.name} has {plural(self._rows, 'row')}. Correct the sizes."
            )
        if self._repeats:
            _, line, feature = self._repeats[0]
            count = plural(sum(count for count, _, _ in self._repeats), "repeated feature id")
            problem = f"{count} in this file, the first here. The last value of each was kept."
            log.warning("%s", self.error(line, str(feature), problem))

    def _parse(self, text: pa.Array, first_line: int) -> Iterator[Rows]:
        data = pc.utf8_trim_whitespace(
            pc.list_element(pc.split_pattern(text, "#", max_splits=1), 0)
        )
        kept = np.flatnonzero(pc.binary_length(data).to_numpy())
        if not len(kept):
            return
        lines, words = first_line + kept, pc.ascii_split_whitespace(data.take(kept))
        tokens, starts = words.flatten(), words.offsets.to_numpy()[:-1]
        owners = pc.list_parent_indices(words).to_numpy()
        is_query = pc.starts_with(tokens, "qid:").to_numpy(zero_copy_only=False)
        is_pair = ~is_query
        is_pair[starts] = False
        keys = {
            "label": tokens.take(starts),
            "qid": self._queries(tokens.filter(pa.array(is_query)), owners[is_query], lines),
        }
        documents = pc.extract_regex(text.take(kept), r"#.*?\bdocid\s*=\s*(?P<id>\S+)").flatten()[0]
        if documents.null_count < len(documents):
            keys["doc_id"] = documents
        self._rows += len(lines)

        owners = owners[is_pair]
        ids, values = self._pairs(tokens.filter(pa.array(is_pair)), lines[owners])
        encoded = pc.dictionary_encode(ids)
        features, slots = (
            encoded.dictionary.to_pylist(),
            encoded.indices.to_numpy().astype(np.int64),
        )
        if len(features) > MAX_COLUMNS:
            raise DataError(f"{self.name}: it has over {MAX_COLUMNS:,} features. Select fewer.")
        self._note_repeats(owners * len(features) + slots, lines, features)
        step = _MAX_CELLS // max(len(features), 1)
        for first in range(0, len(lines), step):
            rows = slice(first, first + step)
            pairs = slice(*owners.searchsorted([first, first + step]))
            matrix = np.zeros((len(features), len(lines[rows])))
            matrix[slots[pairs], owners[pairs] - first] = values[pairs]
            columns = {name: column[rows] for name, column in keys.items()}
            yield Rows(pa.table(columns | dict(zip(map(str, features), matrix))), lines[rows])

    def _pairs(self, pairs: pa.Array, lines: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        halves = pc.split_pattern(pairs, ":")
        try:
            for index in np.flatnonzero(pc.list_value_length(halves).to_numpy() != 2)[:1]:
                raise BadCell(index, "")
            ids = cast(pc.list_element(halves, 0), pa.uint32(), "")
            return ids, cast(pc.list_element(halves, 1), pa.float64(), "").to_numpy()
        except BadCell as bad:
            pair = pairs[bad.row].as_py()
            problem = f"{pair!r:.60} is not a feature id and a number, as in 3:0.5. Correct it."
            raise self.error(lines[bad.row], pair.partition(":")[0][:60], problem) from None

    def _note_repeats(self, cells: np.ndarray, lines: np.ndarray, features: list[int]) -> None:
        cells = np.sort(cells, kind="stable")
        repeated = cells[1:][cells[1:] == cells[:-1]]
        if len(repeated):
            row, slot = divmod(repeated[0], len(features))
            self._repeats.append((len(repeated), lines[row], features[slot]))

    def _queries(self, tokens: pa.Array, owners: np.ndarray, lines: np.ndarray) -> pa.Array:
        if self._rows == 0 and not len(tokens):
            self._group_ends = self._read_groups(lines[0])
        if self._group_ends is not None and not len(tokens):
            groups = self._group_ends.searchsorted(self._rows + np.arange(len(lines)), "right")
            return pa.array([f"{self._query_prefix}:{group + 1}" for group in groups])
        for row in np.flatnonzero(np.bincount(owners, minlength=len(lines)) != 1)[:1]:
            raise self.error(lines[row], "qid", "the row needs exactly one qid:. Give it a query.")
        return pc.utf8_slice_codeunits(tokens, len("qid:"), 2**31)

    def _read_groups(self, line: int) -> np.ndarray:
        names = group_files(self.name)
        self._group_file = next(filter(_files.exists, names), "")
        if not self._group_file:
            problem = f"the row has no qid:. Add query ids, or put the group sizes in {names[1]}."
            raise self.error(line, "qid", problem)
        groups = TextSource(self._group_file)
        sizes = [0]
        for first_line, block in groups.line_blocks():
            for number, size in enumerate(block.splitlines(), first_line):
                if not re.fullmatch(rb"\s*\d{0,12}\s*", size):
                    raise groups.error(number, None, "this is not a group size. Write one a line.")
                sizes.append(int(size.strip() or 0))
        return np.cumsum(sizes)[1 if len(sizes) > 1 else 0 :]
