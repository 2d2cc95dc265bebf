"""Which signals a config gives.

First the documents' single numbers are stacked side by side, since every input tensor costs time
whenever a graph is traced, and Transform traces five times:

    bm25 [[1], [2]]   clicks [[5], [6]]   ->   stacked [[1, 5], [2, 6]]
"""

import dataclasses
from typing import NamedTuple

from rankview.features import Feature, FeatureConfig, unused_name
from rankview.signals._numeric import NumericPlan
from rankview.signals._signal import Signal
from rankview.signals._text import TextPlan
from rankview.signals._tokens import token_slots


class Stack(NamedTuple):
    """Single numbers of one type that stand side by side."""

    dtype: str
    members: tuple[str, ...]


class SignalPlan:
    """The inputs of a config, and the signals and tokens that they give.

    Attributes:
      config: The inputs, with the stacks in place of their members.
      stacks: Each stack, by its name in `config`.
      signals: What each column of the numbers is.
    """

    def __init__(self, declared: FeatureConfig) -> None:
        inputs = declared.inputs()
        self.stacks = _stacks_of(declared)
        # A vector with named columns must be declared as float32, whatever it holds.
        stacked = [
            Feature(name, "float32", length=len(stack.members), columns=stack.members)
            for name, stack in self.stacks.items()
        ]
        members = {name for stack in self.stacks.values() for name in stack.members}
        others = [feature for feature in inputs.examples if feature.name not in members]
        self.config = dataclasses.replace(inputs, examples=[*stacked, *others])

        self.numeric = NumericPlan(self.config)
        self.text = TextPlan(self.config)
        self.token_slots = token_slots(self.config)
        self.signals = [*self.numeric.signals, *self.text.signals]
        if not self.signals:  # A matrix needs a column.
            self.signals = [Signal("constant", ())]

    def dtype_of(self, feature: Feature) -> str:
        """Returns the type of the values that a feature of `config` really holds."""
        if feature.name in self.stacks:
            return self.stacks[feature.name].dtype
        return feature.dtype


def _stacks_of(declared: FeatureConfig) -> dict[str, Stack]:
    taken = [feature.name for feature, _ in declared.placed()] + [str(declared.list_size)]
    stacks: dict[str, Stack] = {}
    for dtype in ("float32", "int64"):
        members = tuple(
            feature.name
            for feature in declared.examples
            if feature.dtype == dtype and _is_single_number(feature)
        )
        if members:
            stacks[unused_name("stacked", [*taken, *stacks])] = Stack(dtype, members)
    return stacks


def _is_single_number(feature: Feature) -> bool:
    return feature.role == "numeric" and feature.length == 1 and feature.columns is None
