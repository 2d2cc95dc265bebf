"""Chooses the spans to train on."""

from typing import Any

from tfx.dsl.components.common.resolver import ResolverStrategy

from rankview.components import Artifacts


class NewestOfEachSpan(ResolverStrategy):
    """The latest `count` spans, or those of them that are among `numbers`.

    TFX's SpanRangeStrategy gives a span once for every DataView that it was ever bound to.
    """

    def __init__(self, count: int, numbers: list[int] | None = None) -> None:
        self._count, self._numbers = count, numbers

    def resolve_artifacts(self, store: Any, input_dict: Artifacts) -> Artifacts | None:
        newest = {one.span: one for one in sorted(input_dict["examples"], key=lambda one: one.id)}
        spans = [span for span in sorted(newest) if not self._numbers or span in self._numbers]
        return {"examples": [newest[span] for span in spans[-self._count :]]} if spans else None
