"""A seeded synthetic product search. No one feature explains its labels."""

import csv
import io
import os
import random
from collections.abc import Iterator

from rankview import storage

_PRODUCTS = [
    "backpack",
    "headphones",
    "jacket",
    "kettle",
    "lamp",
    "monitor",
    "sneakers",
    "tent",
    "watch",
]
_COLOURS = ["black", "blue", "green", "grey", "red", "white", "yellow"]
_TRAITS = ["classic", "compact", "foldable", "large", "light", "vintage", "waterproof"]
_BRAND_APPEAL = {"alder": 0.6, "birch": 0.3, "cedar": 0.0, "elm": -0.2, "maple": -0.6, "rowan": 0.1}
_COLUMNS = [
    "query_id",
    "query",
    "device",
    "doc_id",
    "title",
    "brand",
    "price",
    "rating",
    "reviews",
    "relevance",
]
_QUERIES = {"train": 600, "eval": 150, "test": 150}


def write_product_search(folder: str) -> dict[str, str]:
    """Writes a CSV file for each split. Files that are there already are the user's, and stay."""
    paths = {}
    for split, count in _QUERIES.items():
        paths[split] = os.path.join(folder, f"{split}.csv")
        if not storage.exists(paths[split]):
            generator, text = random.Random(split), io.StringIO()
            rows = [
                row
                for number in range(count)
                for row in _one_search(f"{split}-{number}", generator)
            ]
            csv.writer(text, lineterminator="\n").writerows([_COLUMNS, *rows])
            storage.write_text(paths[split], text.getvalue(), overwrite=False)
    return paths


def _one_search(query_id: str, generator: random.Random) -> Iterator[list[object]]:
    wanted = [generator.choice(words) for words in (_TRAITS, _COLOURS, _PRODUCTS)]
    asked = [generator.random() < share for share in (0.4, 0.7, 1)]
    query = " ".join(word for word, is_asked in zip(wanted, asked) if is_asked)
    device = generator.choice(["phone", "phone", "desktop", "tablet"])
    for number in generator.sample(range(100_000), generator.randint(6, 30)):
        words = [
            word if generator.random() < 0.5 else generator.choice(choices)
            for word, choices in zip(wanted, (_TRAITS, _COLOURS, _PRODUCTS))
        ]
        brand, quality, cost = (
            generator.choice(list(_BRAND_APPEAL)),
            generator.gauss(0, 1),
            generator.gauss(0, 1),
        )
        fit = sum(
            w
            for w, a, b, is_asked in zip((0.7, 0.9, 1.8), words, wanted, asked)
            if a == b and is_asked
        )
        thrift = 0.5 if device == "phone" else 0.1
        appeal = (
            fit + 0.6 * quality + _BRAND_APPEAL[brand] - thrift * cost + generator.gauss(0, 0.4)
        )
        is_rated = generator.random() < 0.85
        yield [
            query_id,
            query,
            device,
            f"sku-{number:05}",
            " ".join(words).capitalize(),
            brand if generator.random() < 0.95 else "",
            round(50 * 1.8**cost, 2),
            round(min(5, max(1, 3.8 + 0.5 * quality + generator.gauss(0, 0.2))), 1)
            if is_rated
            else "",
            int(generator.lognormvariate(4 + 0.6 * quality, 1.2)) if is_rated else 0,
            sum(appeal > bar for bar in (1.8, 2.6, 3.4)),
        ]
