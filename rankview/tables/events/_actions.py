"""Gives each event its grade, by its action."""

import copy
from collections import Counter

import numpy as np
import pyarrow as pa

from rankview.console import log, named
from rankview.errors import first_few, plural
from rankview.options import ColumnOptions
from rankview.tables._ids import optional_ids
from rankview.tables._values import shown

ACTION_NAMES = ("action", "action_name", "event", "event_type", "event_name", "type")
_SHOWING = ("impression", "shown")  # These get the grade 0, unless `--grades` says otherwise.


class Actions:
    """Grades the events of one table, and counts those whose action has no grade.

    Args:
      blank_is_shown: Whether a row without an action stands for a document that was only shown.
    """

    def __init__(self, options: ColumnOptions, blank_is_shown: bool) -> None:
        label = options.config.label if options.config else None
        given = options.grades or (label.grades if label else None) or {}
        self.has_grades = bool(given)
        self._grades = dict.fromkeys(_SHOWING, 0.0)
        if blank_is_shown:
            self._grades[""] = 0.0
        self._grades |= {word.strip().lower(): float(grade) for word, grade in given.items()}
        self._unknown: Counter[str] = Counter()

    def grades_of(self, cells: pa.Array) -> np.ndarray:
        """Returns each event's grade, or NaN where its action is unknown. Raises BadCell."""
        encoded = optional_ids(cells).dictionary_encode()
        words = [word.decode(errors="replace").lower() for word in encoded.dictionary.to_pylist()]
        otherwise = np.nan if self.has_grades else 1.0
        grades = np.array([self._grades.get(word, otherwise) for word in words])
        word_of_event = encoded.indices.to_numpy()
        uses = np.bincount(word_of_event)
        for index in np.flatnonzero(np.isnan(grades)):
            self._unknown[words[index]] += int(uses[index])
        return grades[word_of_event]

    def without_counts(self) -> "Actions":
        actions = copy.copy(self)
        actions._unknown = Counter()
        return actions

    def absorb(self, later: "Actions") -> None:
        self._unknown += later._unknown

    @property
    def has_unknown(self) -> bool:
        return bool(self._unknown)

    def note_unknown(self, name: str) -> None:
        if not self._unknown:
            return
        by_action = (f"{shown(word)} {count:,}" for word, count in self._unknown.most_common())
        log.warning(
            "%s: the action is unknown in %s, which gave no grade: %s. If one should count, add "
            f"it to {named('grades')}.",
            name,
            plural(self._unknown.total(), "event"),
            first_few(by_action, 6),
        )
