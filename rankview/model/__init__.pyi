from ._examination import Examination as Examination
from ._file import read_model as read_model, write_model as write_model
from ._fitted import FittedModel as FittedModel, Part as Part
from ._forest import Forest as Forest
from ._network import Layers as Layers, NetworkWeights as NetworkWeights
from ._trees import INPUT_STEPS as INPUT_STEPS, Bag as Bag, TreeInputs as TreeInputs, Trees as Trees
