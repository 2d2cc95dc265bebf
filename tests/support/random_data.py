"""Seeded random configs with every kind of input, and synthetic lists for them."""

import math
import random

import rankview
from rankview import Feature, FeatureConfig
from rankview.features import MISSING_INTEGER
from rankview.records import BatchDecoder

WORDS = [
    *("red", "RED", "tent", "tents", "Tent,", "x-ray", "a", "42", "kettle", "antidisestablishment"),
    *("Café", "cafe\u0301", "ΟΔΟΣ", "İstanbul", "Straße", "ǅ", "Москва", "東京", "ガス", "ไทย"),
    *(
        "हिन्दी",
        "한국어",
        "١٢٣",
        "½",
        "🙂",
        "𠮷野",
        "a\u00a0b",
        "don’t",
        "_",
        "\x00",
        "\t",
        "z" * 70,
    ),
]
CATEGORIES = ["elm", "oak", "ash", "", "two\nlines", "é", "0", b"\xff\xfe"]

KINDS = {
    "float": lambda name: Feature(name, "float32", math.nan, 1),
    "count": lambda name: Feature(name, "int64", MISSING_INTEGER, 1),
    "vector": lambda name: Feature(name, "float32", math.nan, 3),
    "half vector": lambda name: Feature(name, "float32", math.nan, 3, bytes_of="float16"),
    "embedding": lambda name: Feature(name, "float32", 0, 256),
    "packed": lambda name: Feature(name, "float32", math.nan, 2, columns=[name + "a", name + "b"]),
    "numbers": lambda name: Feature(name, "int64"),
    "category": lambda name: Feature(name, "string", "", 1),
    "category id": lambda name: Feature(name, "int64", -1, 1, role="categorical"),
    "tags": lambda name: Feature(name, "string"),
    "text": lambda name: Feature(name, "string", role="text"),
    "word ids": lambda name: Feature(name, "int64", role="text"),
}


def random_config(seed):
    """Every fourth seed has all kinds of feature on both sides, and the others have a few."""
    rng = random.Random(seed)

    def features(prefix, least):
        kinds = list(KINDS) if seed % 4 == 0 else rng.choices(list(KINDS), k=rng.randint(least, 5))
        return [KINDS[kind](f"{prefix}{number}") for number, kind in enumerate(kinds)]

    return FeatureConfig(features("c", 0), features("e", 1), Feature("label", "int64"))


def random_records(config, seed, sizes, *, unseen=False):
    """With `unseen`, some values are of a kind that training data never holds."""
    rng = random.Random(seed)

    def row(features):
        present = [feature for feature in features if rng.random() < 0.85]
        return {feature.name: _values(feature, rng, unseen) for feature in present}

    records = []
    for size in sizes:
        documents = [row(config.examples) | {"label": rng.randrange(3)} for _ in range(size)]
        if size > 2:
            documents[-1] = documents[0]  # A tie.
        records.append(rankview.serialize_elwc(config, documents, context=row(config.context)))
    return records


def decode(config, records):
    return BatchDecoder(config).decode_bytes(records)


def _values(feature, rng, unseen):
    count = feature.length or rng.choice([0, 1, 1, 2, 5])
    return [_value(feature, rng, unseen and rng.random() < 0.2) for _ in range(count)]


def _value(feature, rng, is_new):
    if feature.dtype == "string" and feature.role == "text":
        text = " ".join(rng.choices(WORDS, k=rng.choice([0, 1, 3, 8, 40]))).encode()
        return b"never\xc3 seen " + text if is_new else text
    if feature.dtype == "string":
        return "never seen" if is_new else rng.choice(CATEGORIES)
    if feature.dtype == "int64":
        return 2**62 if is_new else rng.randrange(-2, 6)
    if is_new:
        return rng.choice([math.inf, -math.inf, 6e4, 1e-30, -0.0])
    return rng.choice([0, 1, rng.gauss(0, 1), rng.lognormvariate(0, 2)])
