from ._export import export as export
from ._frames import quick_scores as quick_scores
from ._inputs import lists_to_score as lists_to_score
from ._known_lists import KnownLists as KnownLists
from ._labelled import LabelledLists as LabelledLists, labelled_lists as labelled_lists
from ._model import (
    AnyModel as AnyModel,
    Model as Model,
    load_model as load_model,
    version_of as version_of,
)
from ._own_model import (
    OwnModel as OwnModel,
    is_saved_model as is_saved_model,
    own_scored_lists as own_scored_lists,
)
from ._score import (
    any_scored_lists as any_scored_lists,
    score as score,
    scored_lists as scored_lists,
    scores_of_rows as scores_of_rows,
)
from ._score_files import write_scores as write_scores
from ._tf_serving import rest_body as rest_body
from ._verify import verify as verify
from ._versions import (
    BLESSED_MARK as BLESSED_MARK,
    CANDIDATE_FOLDER as CANDIDATE_FOLDER,
    COUNTS_PATH as COUNTS_PATH,
    Version as Version,
    config_of as config_of,
    find_model as find_model,
    find_served as find_served,
    inputs_of_incumbents as inputs_of_incumbents,
    is_version as is_version,
    measured_model as measured_model,
    newest_version as newest_version,
    open_ranker as open_ranker,
    profile_of_model as profile_of_model,
    read_description as read_description,
    whole_versions as whole_versions,
)
from .service._serve import serve as serve
from .service._settings import ServiceSettings as ServiceSettings
