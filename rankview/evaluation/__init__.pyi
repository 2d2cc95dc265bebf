from ._gate import judge as judge, warnings_about as warnings_about
from ._scored_list import ScoredList as ScoredList, name_scores as name_scores
from ._scoring_model import ScoringModel as ScoringModel, boosts_of as boosts_of
from ._settings import (
    Evaluation as Evaluation,
    corrected_metrics as corrected_metrics,
    for_stopping as for_stopping,
    measure as measure,
    suited_to as suited_to,
)
from .assessment._assessment import assess as assess, assess_lists as assess_lists
from .assessment._importance import permutation_importance as permutation_importance
from .assessment._incumbents import Incumbent as Incumbent, Rematch as Rematch, rematch as rematch
from .assessment._slices import check_slices as check_slices, slice_values as slice_values
from .drift._faults import find_faults as find_faults
from .drift._profile import (
    CategoryProfile as CategoryProfile,
    NumberProfile as NumberProfile,
    Profile as Profile,
)
from .drift._profiler import profile_of as profile_of
from .drift._readings import missing_counts as missing_counts
from .drift._screen import doubtful_features as doubtful_features
from .drift._splits import drift_of_splits as drift_of_splits, training_profile as training_profile
from .metrics._intervals import (
    Lead as Lead,
    paired_interval as paired_interval,
    paired_lead as paired_lead,
)
from .metrics._judged_runs import RunSettings as RunSettings
from .metrics._metrics import NO_RELEVANT_WORDS as NO_RELEVANT_WORDS, evaluate as evaluate
from .metrics._run_results import RunFigures as RunFigures, RunsResult as RunsResult
from .metrics._runs import (
    USUAL_METRICS as USUAL_METRICS,
    evaluate_runs as evaluate_runs,
    measure_runs as measure_runs,
)
from .metrics._weighted import (
    WeightedValues as WeightedValues,
    weighted_differences as weighted_differences,
    weighted_mean as weighted_mean,
    weighted_means as weighted_means,
    weighted_metrics as weighted_metrics,
)
from .results._assessment import Assessment as Assessment
from .results._drift import Drift as Drift, Fault as Fault, Movement as Movement
from .results._lists import ListMetrics as ListMetrics
from .results._queries import ChangedList as ChangedList, Changes as Changes
from .results._result import (
    Anomaly as Anomaly,
    Best as Best,
    EpochFigures as EpochFigures,
    FrozenCounts as FrozenCounts,
    Importance as Importance,
    Result as Result,
    RunDetails as RunDetails,
    Verdict as Verdict,
    Versions as Versions,
)
from .results._split import (
    SplitResult as SplitResult,
    SplitSize as SplitSize,
    Standings as Standings,
    TrecFigures as TrecFigures,
)
