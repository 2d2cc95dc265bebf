from ._gate import (
    baseline_titles as baseline_titles,
    judge as judge,
    least_change as least_change,
    warnings_about as warnings_about,
)
from ._naming import ScoredList as ScoredList, boosts_of as boosts_of, name_scores as name_scores
from ._settings import Evaluation as Evaluation, for_stopping as for_stopping, measure as measure
from .assessment._assessment import assess as assess
from .assessment._importance import permutation_importance as permutation_importance
from .assessment._slices import check_slices as check_slices, slice_values as slice_values
from .metrics._intervals import paired_interval as paired_interval
from .metrics._metrics import (
    NO_RELEVANT_WORDS as NO_RELEVANT_WORDS,
    evaluate as evaluate,
    ratio as ratio,
    weighted as weighted,
)
from .metrics._runs import evaluate_runs as evaluate_runs
