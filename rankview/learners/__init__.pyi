from ._blend import Blend as Blend, fit as fit
from ._boosting import require_lightgbm as require_lightgbm
from ._examination import Examination as Examination
from ._fit import Epoch as Epoch, fit_network as fit_network
from ._inputs import ListStore as ListStore
from ._losses import get_loss as get_loss
from ._network import Network as Network, input_specs as input_specs, load_scorer as load_scorer
from ._position_bias import find_examination as find_examination
from ._settings import LEARNERS as LEARNERS, Training as Training, scorer_digest as scorer_digest
from ._workers import Workers as Workers
