from ._fit import Epoch as Epoch, fit as fit
from ._inputs import ListStore as ListStore
from ._losses import get_loss as get_loss
from ._network import Network as Network, load_scorer as load_scorer
from ._settings import Training as Training
