"""The cells that give a row its query, its label and its weight."""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.errors import first_few
from rankview.tables import _values
from rankview.tables._values import BadCell, mask, refuse
from rankview.tables.columns._typing import MISSING_WORDS
from rankview.tables.formats._dialect import is_number


def query_ids(array: pa.Array) -> pa.Array:
    array = _values.plain(array)
    if pa.types.is_nested(array.type):
        raise BadCell(0, "a query id must be one value. Choose another column with --query.")
    if array.type in (pa.string(), pa.large_string()):
        array = pc.utf8_trim_whitespace(array)
    keys = _values.to_text(array)
    is_given = mask(pc.greater(pc.binary_length(keys), 0))
    refuse(keys, ~is_given, "the row has no query. Fill in the cell, or remove the row.")
    return keys


def combined_ids(parts: Sequence[pa.Array]) -> pa.Array:
    """`tent` and `7` as `tent|7`. A `|` in a part is escaped, so that no two are confused."""
    escaped = [pc.replace_substring_regex(part, r"([\\|])", r"\\\1") for part in parts]
    return pc.binary_join_element_wise(*escaped, pa.scalar(b"|", pa.large_binary()))


def graded(array: pa.Array, grades: Mapping[str, float]) -> pa.Array:
    """Each word as its grade, in text. Numbers pass, unless `grades` is there to change numbers."""
    text = _values.cast(
        _values.to_text(_values.plain(array)), pa.string(), "the label is not text. Correct it."
    )
    words = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    places = pc.index_in(words, pa.array([word.strip().lower() for word in grades]))
    is_other = (
        mask(places.is_null()) & mask(words.is_valid()) & ~mask(pc.is_in(words, MISSING_WORDS))
    )
    if not any(map(is_number, grades)):
        is_other &= ~mask(pc.match_substring_regex(words, r"^-?[\d.]+$"))
    refuse(
        text,
        is_other,
        f"the label {{}} has no grade. Add it to the grades, which are for: {first_few(grades)}.",
    )
    numbers = pa.array([str(int(grade) if grade % 1 == 0 else grade) for grade in grades.values()])
    return pc.coalesce(numbers.take(places), text)


def advice_on_words(array: pa.Array, bad: BadCell) -> BadCell:
    """For a label that is not a number. The usual advice would turn it into a feature."""
    cell = array[bad.row].as_py()
    if not isinstance(cell, str) or "--categorical" not in bad.problem:
        return bad
    words = [
        word
        for word in pc.unique(_values.plain(array)).drop_null().to_pylist()
        if not is_number(word)
    ]
    example = ",".join(f"{word[:30]}=N" for word in words[:6])
    remedy = (
        f"Correct the cell, or give each word its grade N with --grades {shlex.quote(example)}."
    )
    return BadCell(bad.row, f"{_values.shown(cell)} is not a number. {remedy}")


def check_amounts(array: pa.Array, what: str) -> None:
    refuse(array, _values.lengths(array) > 1, f"the {what} {{}} is not one number. Keep one.")
    if _values.is_list(array.type):
        raise BadCell(0, f"the {what} is a list. Store it as a number.")
    if array.null_count < len(array):
        numbers = array.fill_null(0).to_numpy()
        reason = ", which TF-Ranking takes for padding" if what == "label" else ""
        remedy = f"Make {what}s 0 or more, or leave the cell empty."
        refuse(array, numbers < 0, f"the {what} {{}} is negative{reason}. {remedy}")
        refuse(array, ~np.isfinite(numbers), f"the {what} {{}} is not a finite number. {remedy}")


def whole_times(array: pa.Array) -> pa.Array:
    """Seconds since 1970 without their fraction. A time only puts lists in order."""
    if array.type == pa.string():
        return pc.replace_substring_regex(array, r"^(\d{9,})\.\d+$", r"\1")
    is_fine = pa.types.is_floating(array.type)
    return pc.if_else(pc.greater(array, 1e8), pc.floor(array), array) if is_fine else array
