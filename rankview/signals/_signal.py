"""The description of one number that a model reads."""

import enum
from typing import NamedTuple


class Form(enum.Enum):
    """What a signal says of the quantity that it is made from."""

    VALUE = "value"
    LIST_Z_SCORE = "z-score in list"
    LIST_RANK = "rank in list"
    MISSING_MARK = "missing"


class Signal(NamedTuple):
    """One column of a model's input."""

    name: str  # For people. Nothing is decided by it.
    sources: tuple[str, ...]  # The features that it is made from, or a packed vector's columns.
    is_of_list: bool = False  # Whether it depends on the other documents of the list.
    form: Form = Form.VALUE

    def measured_as(self, measure: str, *, is_of_list: bool = False) -> "Signal":
        """Returns the signal for one measure of the same sources, such as their cosine."""
        return Signal(f"{self.name}: {measure}", self.sources, is_of_list)

    def in_form(self, form: Form) -> "Signal":
        """Returns the signal for this one's z-score, rank or missing mark."""
        is_of_list = self.is_of_list or form in (Form.LIST_Z_SCORE, Form.LIST_RANK)
        return Signal(f"{self.name}: {form.value}", self.sources, is_of_list, form)
