"""Chooses the spans to train on."""

from typing import Any

from tfx.dsl.components.common.resolver import ResolverStrategy

from rankview.components import Artifacts


class NewestOfEachSpan(ResolverStrategy):
    """Chooses the latest `count` spans, or those of them that are among `numbers`.

    TFX's SpanRangeStrategy gives a span once for every DataView that it was ever bound to.
    """

    def __init__(self, count: int, numbers: list[int] | None = None) -> None:
        self._count = count
        self._numbers = numbers

    def resolve_artifacts(self, store: Any, input_dict: Artifacts) -> Artifacts | None:
        oldest_first = sorted(input_dict["examples"], key=lambda artifact: artifact.id)
        newest_by_span = {artifact.span: artifact for artifact in oldest_first}
        spans = sorted(newest_by_span)
        if self._numbers:
            spans = [span for span in spans if span in self._numbers]
        if not spans:
            return None
        return {"examples": [newest_by_span[span] for span in spans[-self._count :]]}
