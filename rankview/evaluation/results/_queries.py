"""Single queries with their documents: the worst ones, and those that changed most.

In a click log a query is a search with all its impressions.
"""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class RankedDocument:
    """A document at the rank that a model gave it, from 1."""

    rank: int
    id: str
    text: str
    label: float  # Over several impressions, the sum.
    score: float
    views: int | None = None  # In how many impressions it was, if there were several.

    def to_json(self) -> dict[str, Any]:
        return _without_absent(dataclasses.asdict(self))


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorstList:
    """A query that the model ranks badly, with a few of its documents."""

    query: str
    text: str
    size: int
    value: float  # Of the deciding metric.
    documents: list[RankedDocument]
    lists: int | None = None  # Its impressions, if there were several.
    baselines: dict[str, float] | None = None  # The same metric of each rival.

    def to_json(self) -> dict[str, Any]:
        documents = [document.to_json() for document in self.documents]
        return _without_absent(vars(self) | {"documents": documents})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "WorstList":
        fields: dict[str, Any] = stored | {"documents": _documents(stored["documents"])}
        return cls(**fields)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChangedList:
    """A query that two models rank differently, with the top of each one's order."""

    query: str
    text: str
    lists: int
    before: float  # The deciding metric of the earlier model.
    after: float
    order_before: list[RankedDocument]
    order_after: list[RankedDocument]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "order_before": [document.to_json() for document in self.order_before],
            "order_after": [document.to_json() for document in self.order_after],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ChangedList":
        orders: dict[str, Any] = {
            name: _documents(stored[name]) for name in ("order_before", "order_after")
        }
        return cls(**stored | orders)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Changes:
    """How many queries got better and worse, and those that changed most, the largest first."""

    better: int
    worse: int
    level: int
    gained: list[ChangedList]
    lost: list[ChangedList]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "gained": [entry.to_json() for entry in self.gained],
            "lost": [entry.to_json() for entry in self.lost],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Changes":
        gained = [ChangedList.from_json(entry) for entry in stored["gained"]]
        lost = [ChangedList.from_json(entry) for entry in stored["lost"]]
        return cls(
            better=stored["better"],
            worse=stored["worse"],
            level=stored["level"],
            gained=gained,
            lost=lost,
        )


def _documents(stored: list[dict[str, Any]]) -> list[RankedDocument]:
    return [RankedDocument(**document) for document in stored]


def _without_absent(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
