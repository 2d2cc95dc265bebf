"""Records to ragged tensors, as TensorFlow graphs."""

from rankview.decoders._dataset import read_dataset
from rankview.decoders._decoders import ELWCDecoder, SequenceExampleDecoder, make_decoder

__all__ = ["ELWCDecoder", "SequenceExampleDecoder", "make_decoder", "read_dataset"]
