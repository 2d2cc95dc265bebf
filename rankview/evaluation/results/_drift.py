"""How a run's data differs from the data that the served model was trained on."""

import dataclasses

from rankview.evaluation.results._split import Json


@dataclasses.dataclass(frozen=True)
class Fault:
    """Something that is broken in new data."""

    kind: str  # dead, scale, range, type, unseen, swap, unrelated, labels_lost, labels_misplaced.
    features: list[str]  # Empty for a fault in the labels.
    message: str  # A sentence without its full stop.
    is_serious: bool = False  # Whether the model relies on what is broken.
    place: str = ""  # The part of a run's data that shows it.

    @property
    def clause(self) -> str:
        """The message, to stand in the middle of a sentence."""
        return self.message[0].lower() + self.message[1:]

    @property
    def sentence(self) -> str:
        if not self.place:
            return f"{self.message}."
        return f"In {self.place}, {self.clause}."


@dataclasses.dataclass(frozen=True)
class Movement:
    """One feature's old distribution beside its new one."""

    title: str
    distance: float  # From 0 for the same, to 1 for nothing in common.
    missing: list[float]  # The old share and the new.
    old: list[float]  # Evenly spaced quantiles, or the share of each of `categories`.
    new: list[float]
    categories: list[str] | None = None


@dataclasses.dataclass(frozen=True)
class Drift:
    """The faults of all parts of the data, and the figures of the part that `place` names."""

    faults: list[Fault]
    place: str
    movements: list[Movement]
    label_rates: list[float | None]  # The old one and the new.
    list_sizes: list[float]  # The old median and the new.

    @property
    def serious_faults(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.is_serious]

    def to_json(self) -> Json:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Json) -> "Drift":
        faults = [Fault(**fault) for fault in stored["faults"]]
        movements = [Movement(**movement) for movement in stored["movements"]]
        return cls(faults, stored["place"], movements, stored["label_rates"], stored["list_sizes"])
