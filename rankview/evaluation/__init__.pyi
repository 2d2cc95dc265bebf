from ._gate import judge as judge, least_change as least_change, warnings_about as warnings_about
from ._naming import ScoredList as ScoredList, name_scores as name_scores
from ._ranker import Ranker as Ranker, boosts_of as boosts_of
from ._settings import (
    Evaluation as Evaluation,
    corrected_metrics as corrected_metrics,
    for_stopping as for_stopping,
    measure as measure,
    suited_to as suited_to,
)
from .assessment._assessment import assess as assess
from .assessment._importance import permutation_importance as permutation_importance
from .assessment._slices import check_slices as check_slices, slice_values as slice_values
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
from .results._lists import ListMetrics as ListMetrics
from .results._result import (
    Anomaly as Anomaly,
    EpochFigures as EpochFigures,
    Result as Result,
    RunDetails as RunDetails,
    Verdict as Verdict,
    Versions as Versions,
)
from .results._split import (
    Counts as Counts,
    Standings as Standings,
    TrecFigures as TrecFigures,
)
