from ._blend import Blend as Blend, fit as fit
from ._lists import ListStore as ListStore
from ._settings import LEARNERS as LEARNERS, Training as Training, scorer_digest as scorer_digest
from .clicks._examination import Examination as Examination
from .clicks._position_bias import find_examination as find_examination
from .network._fit import Epoch as Epoch, fit_network as fit_network
from .network._losses import get_loss as get_loss
from .network._network import (
    Network as Network,
    input_specs as input_specs,
    load_scorer as load_scorer,
)
from .network._workers import Workers as Workers
from .trees._boosting import require_lightgbm as require_lightgbm
