from ._blend import fit as fit
from ._history import Epoch as Epoch
from ._lists import ListStore as ListStore
from ._scorer_sources import scorer_digest as scorer_digest
from ._settings import LEARNERS as LEARNERS, Training as Training
from ._workers import Workers as Workers
from .clicks._position_bias import find_examination as find_examination
from .network._custom import CustomNetwork as CustomNetwork, load_scorer as load_scorer
from .network._layers import frozen_scores as frozen_scores
from .network._losses import get_loss as get_loss
from .trees._boosting import require_lightgbm as require_lightgbm
