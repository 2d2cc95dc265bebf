from ._model import Model as Model, load_model as load_model
from ._saved import (
    SavedRanker as SavedRanker,
    config_of as config_of,
    newest_version as newest_version,
    save_scores as save_scores,
)
from ._score_files import write_scores as write_scores
from ._scoring import (
    reason_columns as reason_columns,
    requests as requests,
    rest_body as rest_body,
    score as score,
    scored_lists as scored_lists,
)
