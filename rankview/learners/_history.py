"""What training reports as it goes."""

from typing import NamedTuple


class Epoch(NamedTuple):
    """One pass of the network over the training lists."""

    epoch: int  # From 1 on.
    loss: float
    metric: float  # On the eval split.
