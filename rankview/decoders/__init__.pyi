from .dataset._dataset import read_dataset as read_dataset
from .graph._decoders import (
    ELWCDecoder as ELWCDecoder,
    SequenceExampleDecoder as SequenceExampleDecoder,
    make_decoder as make_decoder,
)
from .graph._decoding import Tensors as Tensors, assemble as assemble, decode_elwc as decode_elwc
from .graph._fill import Rows as Rows, checked as checked, even_splits as even_splits
from .graph._padding import pad_lists as pad_lists
