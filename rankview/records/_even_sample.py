"""A sample of bounded size from all parts of a stream, however long that is."""

import random
from typing import Generic, TypeVar

Item = TypeVar("Item")


class EvenSample(Generic[Item]):
    """Keeps each item with one chance, which halves whenever the kept ones cost over 1 in all."""

    def __init__(self, seed: int = 0) -> None:
        self._generator = random.Random(seed)
        self._chance = 1.0
        self._kept: list[tuple[float, float, Item]] = []  # Each item's draw and cost.
        self._cost = 0.0

    @property
    def items(self) -> list[Item]:
        return [item for _, _, item in self._kept]

    def add(self, item: Item, cost: float) -> None:
        draw = self._generator.random()
        if self._kept and draw >= self._chance:
            return
        self._kept.append((draw, cost, item))
        self._cost += cost
        self._thin_out()

    def absorb(self, later: "EvenSample[Item]") -> None:
        """Goes on with the sample of the stream's next part."""
        self._chance = min(self._chance, later._chance)
        self._kept += later._kept
        self._keep_lucky()
        self._thin_out()

    def _thin_out(self) -> None:
        while self._cost > 1 and len(self._kept) > 1:
            self._chance /= 2
            self._keep_lucky()

    def _keep_lucky(self) -> None:
        luckiest = sorted(self._kept, key=lambda entry: entry[0])[:1]
        self._kept = [entry for entry in self._kept if entry[0] < self._chance] or luckiest
        self._cost = sum(cost for _, cost, _ in self._kept)
