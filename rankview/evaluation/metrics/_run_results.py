"""What measuring runs against judgments found."""

import dataclasses
from typing import Any

from rankview.evaluation.metrics._intervals import Lead


@dataclasses.dataclass(frozen=True)
class RunLead:
    """A run's lead over the first run in one metric."""

    lead: Lead
    queries: int  # Those that count in both runs.

    def to_json(self) -> dict[str, Any]:
        return {
            "lead": self.lead.value,
            "interval": [self.lead.low, self.lead.high],
            "queries": self.queries,
        }


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunFigures:
    """The metrics of one run or score file."""

    file: str
    queries: int  # The judged queries that are counted.
    means: dict[str, float]
    leads: dict[str, RunLead]  # By metric. Empty for the first run.
    per_query: dict[str, dict[str, float | None]] | None  # If asked for. A skipped value is None.

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"file": self.file, "queries": self.queries, "metrics": self.means}
        if self.leads:
            stored["leads"] = {name: lead.to_json() for name, lead in self.leads.items()}
        if self.per_query is not None:
            stored["per_query"] = self.per_query
        return stored


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunsResult:
    """Several runs, and the rules that they were measured under."""

    convention: str
    gain: str
    relevant: float | None
    runs: list[RunFigures]

    def to_json(self) -> dict[str, Any]:
        return {
            "convention": self.convention,
            "gain": self.gain,
            "relevant": self.relevant,
            "runs": [run.to_json() for run in self.runs],
        }
