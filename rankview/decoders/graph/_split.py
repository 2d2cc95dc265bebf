"""Opens one level of a batch of messages. The only step that has two implementations.

messages  [{1: a, 1: b, 2: x}, {}, {1: c}]
first     values [a, b, c]   owners [0, 0, 2]
second    values [x]         owners [0]
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool


class Field(NamedTuple):
    values: tf.Tensor
    owners: tf.Tensor  # The index of the message that each value came from.


Split = Callable[[tf.Tensor], tuple[Field, Field]]

_NAMES = ["first", "second"]


def _envelope() -> descriptor_pb2.FileDescriptorProto:
    # Both fields are repeated: a message field that occurs twice must be merged, not replaced.
    file = descriptor_pb2.FileDescriptorProto(name="rankview/envelope.proto", package="rankview")
    message = file.message_type.add(name="Record")
    kinds = descriptor_pb2.FieldDescriptorProto
    for number, name in enumerate(_NAMES, 1):
        message.field.add(
            name=name, number=number, type=kinds.TYPE_BYTES, label=kinds.LABEL_REPEATED
        )
    return file


def with_struct2tensor(messages: tf.Tensor) -> tuple[Field, Field]:
    from struct2tensor.ops import struct2tensor_ops

    pool = descriptor_pool.DescriptorPool()
    pool.Add(_envelope())
    # No backing_str_tensor: parse_example would read its views after they were freed.
    first, second = struct2tensor_ops.parse_message_level(
        messages, pool.FindMessageTypeByName("rankview.Record"), _NAMES
    )
    return Field(first.value, first.index), Field(second.value, second.index)


def with_stock_ops(messages: tf.Tensor) -> tuple[Field, Field]:
    # decode_proto pads to the longest message and refuses an empty batch. So the batch is joined
    # into one message, with a marker in both fields after each. No valid message equals the marker.
    marker = b"\x00\xffend\x00"
    ending = b"".join(bytes([tag, len(marker)]) + marker for tag in (0x0A, 0x12))
    padded = tf.concat([messages, [b""]], axis=0)
    joined = tf.strings.reduce_join(padded, separator=ending)
    descriptors = descriptor_pb2.FileDescriptorSet(file=[_envelope()]).SerializeToString()
    sizes, fields = tf.io.decode_proto(
        [joined], "rankview.Record", _NAMES, [tf.string] * 2, b"bytes://" + descriptors
    )

    def without_markers(number: int) -> Field:
        values = fields[number][0, : sizes[0, number]]
        is_marker = tf.equal(values, marker)
        markers = tf.cast(is_marker, tf.int64)
        is_whole = tf.equal(tf.reduce_sum(markers), tf.size(messages, tf.int64))
        check = tf.raw_ops.Assert(condition=is_whole, data=["A record does not parse."])
        with tf.control_dependencies([check]):
            kept = tf.where(~is_marker)[:, 0]
        return Field(tf.gather(values, kept), tf.gather(tf.cumsum(markers), kept))

    return without_markers(0), without_markers(1)
