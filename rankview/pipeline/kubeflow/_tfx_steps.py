"""Which of our steps each component of the TFX pipeline belongs to."""

UNCACHED = ("Evaluator", "Pusher")  # The serving folder can change behind the cache's back.

_COMPONENTS = {
    "find_data": ("LatestSpans", "LastBlessedModel"),
    "ingest": ("ExampleGen", "RankingDataView", "Splitter"),
    "check": ("RankingVerifier", "StatisticsGen", "SchemaGen", "ExampleValidator"),
    "analyze": ("Transform",),
    "train": ("Trainer",),
    "evaluate": ("Evaluator",),
    "push": ("Pusher",),
    "report": ("Reporter",),
}
_STEPS = {name.lower(): step for step, names in _COMPONENTS.items() for name in names}


def step_of(component: str) -> str:
    """Takes a component's id, or the name that Argo makes of it."""
    return _STEPS[component.lower()]
