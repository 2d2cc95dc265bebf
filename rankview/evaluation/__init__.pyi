from ._assessment import assess as assess
from ._metrics import (
    BASELINE_TITLES as BASELINE_TITLES,
    METRICS as METRICS,
    NO_RELEVANT_WORDS as NO_RELEVANT_WORDS,
    evaluate as evaluate,
    per_list as per_list,
)
from ._naming import ScoredList as ScoredList, name_scores as name_scores
from ._settings import Evaluation as Evaluation, measure as measure
from ._slices import check_slices as check_slices, slice_values as slice_values
