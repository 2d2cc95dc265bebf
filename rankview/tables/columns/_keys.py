"""Reads and checks the cells that give a row its query, its label, its weight and its time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankview.console import named
from rankview.errors import DataError, first_few
from rankview.tables import _values
from rankview.tables._values import BadCell, NotNumeric, is_number, mask, refuse
from rankview.tables.columns._strings import MISSING_WORDS

_LEAST_SECONDS_SINCE_1970 = 1e8  # Nine digits. Smaller times are taken for something else.
_LEAST_LISTS_OF_PLACES = 5
_SHARE_OF_PLACES = 0.75  # The others may have ties, or runners that did not finish.


def query_ids(array: pa.Array) -> pa.Array:
    """Returns ids of any type as trimmed bytes. Raises BadCell for a row that has none."""
    array = _values.plain(array)
    if pa.types.is_nested(array.type):
        raise BadCell(
            0, f"a query id must be one value. Choose another column with {named('query')}."
        )
    if array.type in (pa.string(), pa.large_string()) and not _values.are_visible_ascii(array):
        array = pc.utf8_trim_whitespace(array)
    ids = _values.to_text(array)
    is_given = mask(pc.greater(pc.binary_length(ids), 0))
    refuse(ids, ~is_given, "the row has no query. Fill in the cell, or remove the row.")
    return ids


def is_word_for_totals(query: bytes) -> bool:
    return query.lower() in (b"total", b"totals", b"grand total", b"sum")


def combined_ids(parts: Sequence[pa.Array]) -> pa.Array:
    """Joins `tent` and `7` as `tent|7`. A `|` in a part is escaped, so that no two are confused."""
    if len(parts) == 1:
        return parts[0]
    return pc.binary_join_element_wise(*map(_escaped, parts), pa.scalar(b"|", pa.large_binary()))


def _escaped(ids: pa.Array) -> pa.Array:
    letters = _values.letters_of(ids)
    if ord("|") not in letters and ord("\\") not in letters:
        return ids
    return pc.replace_substring_regex(ids, r"([\\|])", r"\\\1")


def graded(array: pa.Array, grades: Mapping[str, float]) -> pa.Array:
    """Returns each word as its grade, in text.

    Numbers pass as they are, unless `grades` is there to change numbers.
    """
    as_bytes = _values.to_text(_values.plain(array))
    labels = _values.cast(as_bytes, pa.string(), "the label is not text. Correct it.")
    words = pc.utf8_lower(pc.utf8_trim_whitespace(labels))
    grade_indices = pc.index_in(words, pa.array([word.strip().lower() for word in grades]))
    is_given = mask(words.is_valid()) & ~mask(pc.is_in(words, MISSING_WORDS))
    lacks_grade = is_given & mask(grade_indices.is_null())
    if not any(is_number(word) for word in grades):
        lacks_grade &= ~mask(pc.match_substring_regex(words, r"^-?[\d.]+$"))
    remedy = f"Add it to the grades, which are for: {first_few(grades)}."
    refuse(labels, lacks_grade, f"the label {{}} has no grade. {remedy}")
    numbers = pa.array([str(int(grade) if grade % 1 == 0 else grade) for grade in grades.values()])
    return pc.coalesce(numbers.take(grade_indices), labels)


def with_advice_on_grades(labels: pa.Array, bad: BadCell) -> BadCell:
    """Returns the fault with advice on `--grades`, if the label is a word.

    The usual advice for a cell that is not a number would turn the label into a feature.
    """
    cell = labels[bad.row].as_py()
    if not isinstance(cell, str) or not isinstance(bad, NotNumeric):
        return bad
    distinct_labels = pc.unique(_values.plain(labels)).drop_null().to_pylist()
    words = [label for label in distinct_labels if not is_number(label)]
    example = named("grades", {word[:30]: "N" for word in words[:6]})
    remedy = f"Correct the cell, or give each word its grade N with {example}."
    return BadCell(bad.row, f"{_values.shown(cell)} is not a number. {remedy}")


def check_amounts(array: pa.Array, what: Literal["label", "weight"]) -> None:
    """Raises BadCell unless each cell is empty, or one finite number of 0 or more."""
    refuse(array, _values.lengths(array) > 1, f"the {what} {{}} is not one number. Keep one.")
    if _values.is_list(array.type):
        raise BadCell(0, f"the {what} is a list. Store it as a number.")
    if array.null_count == len(array):
        return
    numbers = _values.zero_filled(array)
    reason = ", which TF-Ranking takes for padding" if what == "label" else ""
    remedy = f"Make {what}s 0 or more, or leave the cell empty."
    refuse(array, numbers < 0, f"the {what} {{}} is negative{reason}. {remedy}")
    refuse(array, ~np.isfinite(numbers), f"the {what} {{}} is not a finite number. {remedy}")


def labels_of_places(places: pa.Array) -> pa.Array:
    """Returns 1 / place, which needs no other row and keeps the gains small. Raises BadCell."""
    places = places.cast(pa.float64())
    problem = "the place {} is below 1. Count places from 1, or leave the cell empty."
    refuse(places, mask(pc.less(places, 1)), problem)
    return pc.divide(1.0, places).cast(pa.float32())


def refuse_places(lists: Iterable[np.ndarray], subject: str) -> None:
    """Asks which way is better, if nearly every list has each label from 1 to its size once."""
    are_places = [
        np.array_equal(np.sort(labels), np.arange(1, len(labels) + 1))
        for labels in lists
        if len(labels) > 1
    ]
    if sum(are_places) >= _LEAST_LISTS_OF_PLACES and np.mean(are_places) >= _SHARE_OF_PLACES:
        raise DataError(
            f"{subject} has the numbers from 1 to the list's size, as places do. If 1 is the best, "
            f"pass {named('lower_is_better', True)}. If it is the worst, pass "
            f"{named('lower_is_better', False)}."
        )


def whole_times(array: pa.Array) -> pa.Array:
    """Cuts the fraction from seconds since 1970, since a time only puts lists in order."""
    if array.type == pa.string():
        return pc.replace_substring_regex(array, r"^(\d{9,})\.\d+$", r"\1")
    if pa.types.is_floating(array.type):
        return pc.if_else(pc.greater(array, _LEAST_SECONDS_SINCE_1970), pc.floor(array), array)
    return array
