from ._preprocessing import LearnedPreprocessing as LearnedPreprocessing, preprocess as preprocess
from ._stacking import StackedDecoder as StackedDecoder, Stacking as Stacking
