from ._dataset import read_dataset as read_dataset, unboxed_batches as unboxed_batches
from ._decoders import (
    ELWCDecoder as ELWCDecoder,
    SequenceExampleDecoder as SequenceExampleDecoder,
    Tensors as Tensors,
    assemble as assemble,
    make_decoder as make_decoder,
)
from ._fill import Rows as Rows, checked as checked, even_splits as even_splits
from ._unboxed import untuned as untuned
