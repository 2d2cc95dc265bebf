"""What `run` returns."""

import dataclasses
import os
from typing import Any

from rankview.evaluation import Result
from rankview.features import FeatureConfig
from rankview.report import headline, result_html
from rankview.steps import REPORT_FILE


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """The outcome of `run`. Wherever a model's folder is expected, it stands for its own model.

    Attributes:
      model: The folder of the version that was pushed, or None if the model was not pushed.
      metrics: The content of `metrics.json`.
      config: The features that the model was trained on.
      candidate: The folder of the model if it was not pushed: the gate refused it, or `no_push`.
      folder: The run's folder.
    """

    model: str | None
    metrics: dict[str, Any]
    config: FeatureConfig
    candidate: str | None = None
    folder: str = ""

    def __fspath__(self) -> str:
        return self.model or self.candidate or self.folder

    def __repr__(self) -> str:
        return f"<Run: {headline(Result.from_json(self.metrics).assessment)}; {self._fate()}>"

    def _repr_html_(self) -> str:
        result = Result.from_json(self.metrics)
        places = (
            f"The model is {self._fate()}. The report is {os.path.join(self.folder, REPORT_FILE)}."
        )
        return result_html(
            result.verdict.text, result.assessment, [*result.verdict.warnings, places]
        )

    def _fate(self) -> str:
        return (
            f"pushed to {self.model}" if self.model else f"not pushed, but kept in {self.candidate}"
        )
