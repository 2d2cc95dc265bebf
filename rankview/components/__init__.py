"""TFX components for ranking data."""

import importlib.util

if importlib.util.find_spec("tfx") is None:
    raise ImportError('rankview.components needs TFX. Install Rankview with its extra "tfx".')

from rankview.components._artifacts import DataView
from rankview.components._data_view import RankingDataView
from rankview.components._example_gen import RankingExampleGen
from rankview.components._scorer import RankingScorer
from rankview.components._verifier import RankingVerifier

__all__ = ["DataView", "RankingDataView", "RankingExampleGen", "RankingScorer", "RankingVerifier"]
