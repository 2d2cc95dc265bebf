"""What comparing runs found."""

import dataclasses
from typing import Any

from rankview.evaluation import Lead


@dataclasses.dataclass(frozen=True)
class Pairing:
    """A run's leads over the first run, on the lists of one split that both were measured on."""

    lists: int
    is_corrected: bool  # For position.
    leads: dict[str, Lead]  # By metric.

    def to_json(self) -> dict[str, Any]:
        leads = {
            name: {"lead": lead.value, "interval": [lead.low, lead.high]}
            for name, lead in self.leads.items()
        }
        return {"lists": self.lists, "is_corrected": self.is_corrected, "leads": leads}


@dataclasses.dataclass(frozen=True)
class ComparedRun:
    """One run's metrics. For the first run, `paired` and `unpaired` are empty."""

    folder: str
    metric: str  # The one that decided in this run.
    means: dict[str, dict[str, float]]  # By split, and then by metric.
    corrected: dict[str, dict[str, float]]  # The same, corrected for position. Empty without one.
    paired: dict[str, Pairing]  # By split.
    unpaired: dict[str, str]  # For each other split, why it has no pairing.

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {
            "folder": self.folder,
            "metric": self.metric,
            "metrics": self.means,
        }
        if self.corrected:
            stored["corrected"] = self.corrected
        if self.paired or self.unpaired:
            stored["paired"] = {split: pairing.to_json() for split, pairing in self.paired.items()}
            stored["unpaired"] = self.unpaired
        return stored


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Runs side by side, and the features and options in which they differ.

    A difference has a value for each run, which is None where the run lacks it.
    """

    runs: list[ComparedRun]
    features: dict[str, list[str | None]]
    options: dict[str, list[Any]]

    def to_json(self) -> dict[str, Any]:
        return {
            "runs": [run.to_json() for run in self.runs],
            "differences": {"features": self.features, "options": self.options},
        }
