"""Hand-made protobuf bytes, and the protobuf library's reading of them as the truth."""

import struct

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def varint(value):
    value &= 2**64 - 1
    out = b""
    while value > 127:
        out = out + bytes([value & 127 | 128])
        value = value >> 7
    return out + bytes([value])


def field(number, *parts):
    payload = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def packed_floats(*values):
    return field(1, struct.pack(f"<{len(values)}f", *values))


def floats(*values):
    return field(2, packed_floats(*values) if values else b"")


def ints(*values):
    return field(3, field(1, *map(varint, values)) if values else b"")


def strings(*values):
    return field(1, *(field(1, value) for value in values))


def entry(name, feature):
    return field(1, field(1, name.encode()), field(2, feature))


def feature_of(values):
    if values == []:
        return b""
    return {float: floats, int: ints, bytes: strings}[type(values[0])](*values)


def entries(row):
    return [entry(name, feature_of(values)) for name, values in row.items()]


def document(*map_entries):
    return field(1, field(1, *map_entries))


def context(*map_entries):
    return field(2, field(1, *map_entries))


def elwc(examples, shared=None):
    """From `{name: [values]}` dicts; the type of the values picks the list."""
    documents = b"".join(document(*entries(row)) for row in examples)
    return documents + (context(*entries(shared)) if shared else b"")


def sequence_example(lists, shared=None):
    steps = [
        entry(name, b"".join(field(1, feature_of(values)) for values in rows))
        for name, rows in lists.items()
    ]
    return field(1, *entries(shared or {})) + field(2, *steps)


def _elwc_class():
    """Declared here, because tensorflow-serving-api is not on every stack."""
    from tensorflow.core.example import example_pb2

    file = descriptor_pb2.FileDescriptorProto(
        name="test_elwc.proto", syntax="proto3", dependency=[example_pb2.DESCRIPTOR.name]
    )
    message = file.message_type.add(name="TestElwc")
    message.field.add(name="examples", number=1, type=11, label=3, type_name=".tensorflow.Example")
    message.field.add(name="context", number=2, type=11, label=1, type_name=".tensorflow.Example")
    pool = descriptor_pool.Default()
    pool.AddSerializedFile(file.SerializeToString())
    descriptor = pool.FindMessageTypeByName("TestElwc")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(pool).GetPrototype(descriptor)


Elwc = _elwc_class()


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def expected(records, config):
    """What the decoders must give, worked out in plain Python from protobuf's own parse."""

    def cell(example, feature):
        stored = example.features.feature
        values = values_of(stored[feature.name]) if feature.name in stored else []
        if feature.length is None:
            return values
        default = feature.default_value
        default = default.encode() if isinstance(default, str) else default
        return (values + [default] * feature.length)[: feature.length]

    parsed = [Elwc.FromString(record) for record in records]
    result = {f.name: [cell(p.context, f) for p in parsed] for f in config.context}
    for feature in config.examples:
        result[feature.name] = [[cell(e, feature) for e in p.examples] for p in parsed]
    if config.label:
        result[config.label.name] = [
            [float(np.float32((cell(e, config.label) or [-1])[0])) for e in p.examples]
            for p in parsed
        ]
    if config.list_size:
        result[config.list_size] = [[len(p.examples)] for p in parsed]
    return result
