"""Whether this environment can train."""

import importlib.util

from rankview.errors import UsageError


def require_full_stack() -> None:
    if not all(map(importlib.util.find_spec, ("tfx", "tensorflow_ranking"))):
        raise UsageError(
            "Training needs TF-Ranking: install Rankview under Python 3.10 on Linux x86-64."
        )
