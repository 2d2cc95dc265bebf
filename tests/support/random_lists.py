"""Seeded random configs, each with lists to decode."""

import random

import numpy as np

from rankview import Feature, FeatureConfig


def random_case(seed):
    rng = random.Random(seed)
    makers = {
        "float32": lambda: float(np.float32(rng.gauss(0, 1e3))),
        "int64": lambda: rng.randrange(-(2**63), 2**63) >> rng.randrange(64),
        "string": lambda: rng.randbytes(rng.choice([0, 1, 5, 200])),
    }

    def feature(name):
        dtype = rng.choice(list(makers))
        length = rng.choice([None, 1, 1, 3])
        return Feature(name, dtype, length and makers[dtype](), length, truncate=bool(length))

    def row(features):
        shuffled = rng.sample(features, len(features))
        present = [f for f in [*shuffled, Feature("other", "int64")] if rng.random() < 0.8]
        return {
            f.name: [makers[f.dtype]() for _ in range(rng.choice([0, 1, 1, 4]))] for f in present
        }

    shared = [feature(f"c{index}") for index in range(rng.randrange(4))]
    own = [feature(f"e{index}") for index in range(rng.randrange(7))]
    lists = [
        (
            [
                row(own) | ({"y": [rng.randrange(5)]} if rng.random() < 0.8 else {})
                for _ in range(size)
            ],
            row(shared),
        )
        for size in rng.choices([0, 1, 2, 9], k=rng.randrange(1, 7))
    ]
    return FeatureConfig(shared, own, Feature("y", "int64")), lists
