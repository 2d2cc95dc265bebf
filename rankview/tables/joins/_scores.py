"""Reads a run or a table of scores, and above all those that `score` and `cv` write."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import log
from rankview.errors import DataError, plural
from rankview.features import RUN_ORDER, SIDE_DOCUMENT_NAMES
from rankview.options import ColumnOptions
from rankview.storage import Input
from rankview.tables._values import mask
from rankview.tables.formats._detection import Format, detect_format
from rankview.tables.formats._source import TextSource
from rankview.tables.formats._trec import Trec
from rankview.tables.joins._pairs import (
    Expected,
    Pairs,
    combined,
    joined,
    open_pairs,
    preferring,
    read_batches,
    without_repeats,
)

_OWN_FIRST_LINE = re.compile(rb"query_id,doc_id,score[,\r\n]|\S+ Q0 \S+ 1 \S+ rankview\n")
_OWN_COLUMNS = Expected(
    is_run=True,
    query_names=["query_id"],
    document_names=["doc_id"],
    value_names=[RUN_ORDER, "score"],
    may_have_blank_ids=True,
)
_BLANK_IN_TREC = b"-"


def read_scores(path: Input, options: ColumnOptions) -> Pairs:
    """Reads the score of each pair in one file."""
    if _is_own_file(path):
        return _read_own_file(path)
    expected = Expected(
        is_run=True,
        query_names=[*options.query_names, *_OWN_COLUMNS.query_names],
        document_names=preferring(options.doc_id, SIDE_DOCUMENT_NAMES),
        value_names=_OWN_COLUMNS.value_names,
        query_parts=options.query_parts,
    )
    sources = open_pairs(path, expected, {"encoding": options.encoding})
    return without_repeats(read_batches(sources, expected), is_run=True)


def _is_own_file(path: Input) -> bool:
    """Tells whether it is as we write it. The options then describe the judgments alone."""
    if not isinstance(path, str) or detect_format(path) is not Format.DELIMITED:
        return False
    try:
        return bool(_OWN_FIRST_LINE.match(TextSource(path).first_block()))
    except DataError:  # It is not UTF-8.
        return False


def _read_own_file(path: Input) -> Pairs:
    """Reads scores that have a row for each row of the data, whatever its ids were."""
    sources = open_pairs(path, _OWN_COLUMNS, {})
    read = joined(read_batches(sources, _OWN_COLUMNS))
    queries, documents = read.queries, read.documents
    if isinstance(sources[0], Trec):
        documents = pc.if_else(pc.equal(documents, _BLANK_IN_TREC), None, documents)
    else:  # An apostrophe keeps a spreadsheet from running some ids.
        queries = pc.replace_substring_regex(queries, "^'", "")
        documents = pc.replace_substring_regex(documents, "^'", "")
    pairs = Pairs(_with_blanks_named(queries), _with_blanks_named(documents), read.values)
    return _with_best_scores(pairs, path)


def _with_blanks_named(ids: pa.Array) -> pa.Array:
    """Gives each blank an id of its own, which no judgment has."""
    is_blank = ~mask(pc.greater(pc.binary_length(ids), 0))
    made_up = pa.array([b"\0%d" % row for row in np.flatnonzero(is_blank)], ids.type)
    return pc.replace_with_mask(ids, pa.array(is_blank), made_up)


def _with_best_scores(pairs: Pairs, path: Input) -> Pairs:
    best = combined(pairs, "max")
    if repeats := len(pairs.values) - len(best.values):
        count = plural(repeats, "row")
        log.warning("%s: a repeated document counts once, at its best score (%s).", path, count)
    return best
