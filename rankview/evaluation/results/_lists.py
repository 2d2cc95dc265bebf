"""The metrics of each single list, which let two runs be paired: the content of lists.npz."""

import dataclasses
from collections.abc import Mapping

import numpy as np


@dataclasses.dataclass(frozen=True, kw_only=True)
class ListMetrics:
    """The model's metrics on each list of one split."""

    identities: np.ndarray  # `[lists]` hashes, which are the same for the same list in any run.
    metrics: list[str]
    groups: np.ndarray | None  # `[lists]` hashes, if the config has a group.
    raw: np.ndarray  # `[metrics, 2, lists]`: the WeightedValues of each metric.
    corrected: np.ndarray | None  # Likewise, corrected for position, if the data is a click log.
    corrected_metrics: list[str]  # Not all metrics can be corrected.

    def to_arrays(self, split: str) -> dict[str, np.ndarray]:
        """Returns the arrays under the names that they have in the file."""
        arrays = {
            "lists": self.identities,
            "metrics": np.array(self.metrics),
            "groups": self.groups,
            "raw": self.raw,
            "corrected": self.corrected,
        }
        if self.corrected is not None:
            arrays["corrected_metrics"] = np.array(self.corrected_metrics)
        return {f"{split}/{name}": array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> dict[str, "ListMetrics"]:
        """Returns the metrics of each split that the arrays of a file hold."""
        splits = [name.removesuffix("/lists") for name in arrays if name.endswith("/lists")]
        return {split: cls._of_split(arrays, split) for split in splits}

    @classmethod
    def _of_split(cls, arrays: Mapping[str, np.ndarray], split: str) -> "ListMetrics":
        metrics = arrays[f"{split}/metrics"].tolist()
        corrected = arrays.get(f"{split}/corrected")
        corrected_metrics = []
        if f"{split}/corrected_metrics" in arrays:
            corrected_metrics = arrays[f"{split}/corrected_metrics"].tolist()
        elif corrected is not None:  # Version 0.2 stored them all, but only its NDCG is unbiased.
            corrected_metrics = [name for name in metrics if name.startswith("ndcg")]
            corrected = corrected[[metrics.index(name) for name in corrected_metrics]]
        return cls(
            identities=arrays[f"{split}/lists"],
            metrics=metrics,
            groups=arrays.get(f"{split}/groups"),
            raw=arrays[f"{split}/raw"],
            corrected=corrected,
            corrected_metrics=corrected_metrics,
        )
