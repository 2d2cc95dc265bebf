from ._examination import Examination as Examination
from ._fit import Epoch as Epoch, fit_network as fit_network
from ._inputs import ListStore as ListStore
from ._losses import get_loss as get_loss
from ._network import Network as Network, load_scorer as load_scorer
from ._position_bias import find_examination as find_examination
from ._settings import Training as Training, scorer_digest as scorer_digest
from ._workers import Workers as Workers
