from ._train import HISTORY_FILE as HISTORY_FILE, make_strategy as make_strategy, train as train
