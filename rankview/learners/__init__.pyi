from ._blend import Plan as Plan, fit as fit, learner_for as learner_for
from ._history import Epoch as Epoch
from ._lists import (
    JoinedLists as JoinedLists,
    LearnerLists as LearnerLists,
    ListStore as ListStore,
    Measure as Measure,
    in_batches as in_batches,
)
from ._memory import parse_bytes as parse_bytes, usable_bytes as usable_bytes
from ._scorer_sources import scorer_digest as scorer_digest
from ._settings import (
    FORMATS as FORMATS,
    LEARNERS as LEARNERS,
    NETWORK_RATE as NETWORK_RATE,
    TREE_FORMATS as TREE_FORMATS,
    Training as Training,
    asks_for_network as asks_for_network,
    check_format as check_format,
    unused_options as unused_options,
)
from ._spread_lists import SpreadLists as SpreadLists
from ._tree_options import parse_tree_options as parse_tree_options
from ._workers import Workers as Workers
from .clicks._position_bias import find_examination as find_examination
from .network._custom import CustomNetwork as CustomNetwork, load_scorer as load_scorer
from .network._layers import frozen_scores as frozen_scores
from .network._losses import get_loss as get_loss
from .trees._booster import require_lightgbm as require_lightgbm
from .trees._options import lightgbm_settings as lightgbm_settings
from .trees._recipes import LARGE_DATA as LARGE_DATA
