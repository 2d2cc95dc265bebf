from ._inputs import lists_to_score as lists_to_score
from ._model import Model as Model, load_model as load_model
from ._score_files import write_scores as write_scores
from ._scoring import (
    reason_columns as reason_columns,
    score as score,
    scored_lists as scored_lists,
)
from ._tf_serving import rest_body as rest_body
from ._versions import (
    config_of as config_of,
    find_model as find_model,
    newest_version as newest_version,
    open_ranker as open_ranker,
)
from .service._serve import serve as serve
from .service._settings import ServiceSettings as ServiceSettings
