"""A small description of some lists. Each model keeps that of its training data."""

import dataclasses
from typing import Any, NamedTuple

from rankview.evaluation.results._result import Importance

FORMAT_VERSION = 1
_MAX_CATEGORIES = 200


class Association(NamedTuple):
    """The mean correlation with the labels within a list, and its standard error."""

    value: float
    error: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class NumberProfile:
    """One number of each row: a feature's `value`, a text's `length`, or a vector's `norm`.

    Attributes:
      missing: The share of rows without one.
      varies: The share of lists in which it differs between documents.
      common: The most frequent values, each with its share of the rows.
      quantiles: Evenly spaced ones, of the values that are present.
      magnitudes: The same, of their absolute values other than 0.
      is_count: Whether all values are whole numbers from 0 on.
      is_history: Whether it is of a history, whose values grow and fade with the log.
    """

    measure: str
    in_context: bool
    missing: float
    varies: float
    common: list[tuple[float, float]]
    quantiles: list[float]
    magnitudes: list[float]
    is_count: bool
    association: Association | None
    is_history: bool = False

    def share_of(self, value: float) -> float:
        """Returns the share of rows that have a value, or the most that it can be."""
        shares = dict(self.common)
        return shares.get(value, min(shares.values(), default=0.0) if self.has_more else 0.0)

    def share_lacking(self, default: object) -> float:
        """Returns the share of rows without a value, or with the default that fills their gap."""
        filled = sum(share for value, share in self.common if value == default)
        return self.missing + (filled if self.measure == "value" else 0)

    @property
    def has_more(self) -> bool:
        """Whether there are values beside the common ones."""
        return not set(self.quantiles) <= {value for value, _ in self.common}


@dataclasses.dataclass(frozen=True, kw_only=True)
class CategoryProfile:
    """A feature of categories.

    Attributes:
      missing, varies: As for a number.
      shares: Each category's share of all values, the most frequent first.
      frequent: How many of those, from the first, are in enough lists to be expected again.
    """

    in_context: bool
    missing: float
    varies: float
    shares: dict[str, float]
    frequent: int

    def share_lacking(self, default: object) -> float:
        """Returns the share of rows without a value, or with the default that fills their gap."""
        filled = 0 if default is None else self.shares.get(str(default), 0)
        return self.missing + filled * (1 - self.missing)


FeatureProfile = NumberProfile | CategoryProfile


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """A sample of lists.

    Attributes:
      searches: How many different searches the lists are of.
      list_sizes: Quantiles of the number of documents.
      label_rate: The share of documents that are relevant. None if there are no labels.
      relevant_per_list: Their mean number in a list.
      agreement: How well the model's scores went with the labels.
      importance: What the model relies on. Only the profile that a model keeps has it.
      uneven: The features that differ much between stretches of the lists. Version 0.3 kept none.
    """

    lists: int
    searches: int
    list_sizes: list[float]
    label_rate: float | None
    relevant_per_list: float
    features: dict[str, FeatureProfile]
    agreement: Association | None = None
    importance: Importance | None = None
    uneven: list[str] | None = None

    def to_json(self) -> dict[str, Any]:
        """Returns plain data. It names no rare category, since that could be a person."""
        features = {name: _without_rare(feature) for name, feature in self.features.items()}
        stored = dataclasses.asdict(dataclasses.replace(self, features=features))
        return {"version": FORMAT_VERSION, **stored}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Profile":
        stored = {"uneven": None} | stored
        fields = {field.name: stored[field.name] for field in dataclasses.fields(cls)}
        fields["features"] = {name: _feature(one) for name, one in stored["features"].items()}
        fields["agreement"] = _association(stored["agreement"])
        fields["importance"] = Importance(**stored["importance"]) if stored["importance"] else None
        return cls(**fields)


def _without_rare(feature: FeatureProfile) -> FeatureProfile:
    if isinstance(feature, NumberProfile):
        return feature
    kept = list(feature.shares.items())[: min(feature.frequent, _MAX_CATEGORIES)]
    return dataclasses.replace(feature, shares=dict(kept), frequent=len(kept))


def _feature(stored: dict[str, Any]) -> FeatureProfile:
    if "shares" in stored:
        return CategoryProfile(**stored)
    common = [tuple(pair) for pair in stored["common"]]
    association = _association(stored["association"])
    fields: dict[str, Any] = stored | {"common": common, "association": association}
    return NumberProfile(**fields)


def _association(stored: list[float] | None) -> Association | None:
    return Association(*stored) if stored else None
