from ._graph import Signals as Signals, compute_signals as compute_signals
from ._one_pass import learn_signals as learn_signals, load_signals as load_signals
from ._stacking import Stacking as Stacking
from ._transform import TransformAnalyzers as TransformAnalyzers
