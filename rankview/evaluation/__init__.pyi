from ._assessment import assess as assess
from ._gate import judge as judge, least_change as least_change
from ._metrics import (
    BASELINE_TITLES as BASELINE_TITLES,
    METRICS as METRICS,
    NO_RELEVANT_WORDS as NO_RELEVANT_WORDS,
    evaluate as evaluate,
    per_list as per_list,
)
from ._naming import ScoredList as ScoredList, name_scores as name_scores
from ._settings import Evaluation as Evaluation, for_stopping as for_stopping, measure as measure
from ._slices import check_slices as check_slices, slice_values as slice_values
