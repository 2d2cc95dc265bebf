from ._export import export as export
from ._saved import SavedRanker as SavedRanker, config_of as config_of, versions as versions
from ._score_files import write_scores as write_scores
from ._scoring import rest_body as rest_body, score as score, scored_lists as scored_lists
