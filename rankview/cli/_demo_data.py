"""A seeded synthetic product search. No one feature explains its labels.

The files depend on the order of the random draws, so moving one changes the demo's figures.
"""

import csv
import io
import os
import random
from collections.abc import Iterator
from typing import NamedTuple

from rankview import storage


class _Attribute(NamedTuple):
    """One of the three words of a title, such as the colour in "Light red tent"."""

    words: tuple[str, ...]
    chance_in_query: float
    worth: float  # What a product gains in appeal by having the word that was asked for.


class _Wish(NamedTuple):
    """The word that a shopper has in mind for an attribute, and whether the query holds it."""

    attribute: _Attribute
    word: str
    is_in_query: bool


class _Row(NamedTuple):
    """One product in one search. The fields are the file's columns, and None is an empty cell."""

    query_id: str
    query: str
    device: str
    doc_id: str
    title: str
    brand: str | None
    price: float
    rating: float | None
    reviews: int
    relevance: int


_TRAITS = ("classic", "compact", "foldable", "large", "light", "vintage", "waterproof")
_COLOURS = ("black", "blue", "green", "grey", "red", "white", "yellow")
_PRODUCTS = (
    "backpack",
    "headphones",
    "jacket",
    "kettle",
    "lamp",
    "monitor",
    "sneakers",
    "tent",
    "watch",
)
_ATTRIBUTES = (
    _Attribute(_TRAITS, chance_in_query=0.4, worth=0.7),
    _Attribute(_COLOURS, chance_in_query=0.7, worth=0.9),
    _Attribute(_PRODUCTS, chance_in_query=1, worth=1.8),
)
_BRAND_APPEAL = {"alder": 0.6, "birch": 0.3, "cedar": 0.0, "elm": -0.2, "maple": -0.6, "rowan": 0.1}
_DEVICES = ("phone", "phone", "desktop", "tablet")  # Half of the searches are on a phone.
_CHANCE_OF_WISHED_WORD = 0.5
_CHANCE_OF_RATING = 0.85
_CHANCE_OF_KNOWN_BRAND = 0.95
_GRADE_THRESHOLDS = (1.8, 2.6, 3.4)  # The label is how many of these the appeal exceeds.
_SEARCHES = {"train": 600, "eval": 150, "test": 150}


def write_product_search(folder: str) -> dict[str, str]:
    """Writes a CSV file for each split, and returns their paths.

    Files that are there already are the user's, and stay.
    """
    paths = {split: os.path.join(folder, f"{split}.csv") for split in _SEARCHES}
    for split, path in paths.items():
        if not storage.exists(path):
            storage.write_text(path, _csv_of(split), overwrite=False)
    return paths


def _csv_of(split: str) -> str:
    generator = random.Random(split)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_Row._fields)
    for number in range(_SEARCHES[split]):
        writer.writerows(_draw_search(f"{split}-{number}", generator))
    return text.getvalue()


def _draw_search(query_id: str, generator: random.Random) -> Iterator[_Row]:
    """Yields the products that one search finds."""
    wishes = _draw_wishes(generator)
    query = " ".join(wish.word for wish in wishes if wish.is_in_query)
    device = generator.choice(_DEVICES)
    thrift = 0.5 if device == "phone" else 0.1  # How much a high price puts the shopper off.
    product_count = generator.randint(6, 30)
    for sku in generator.sample(range(100_000), product_count):
        words = [_draw_title_word(wish, generator) for wish in wishes]
        brand = generator.choice(list(_BRAND_APPEAL))
        # The columns show these two only through the rating, the reviews and the price.
        quality = generator.gauss(0, 1)
        cost = generator.gauss(0, 1)
        noise = generator.gauss(0, 0.4)
        appeal = _fit(words, wishes) + 0.6 * quality + _BRAND_APPEAL[brand] - thrift * cost + noise
        is_rated = generator.random() < _CHANCE_OF_RATING
        is_brand_known = generator.random() < _CHANCE_OF_KNOWN_BRAND
        yield _Row(
            query_id=query_id,
            query=query,
            device=device,
            doc_id=f"sku-{sku:05}",
            title=" ".join(words).capitalize(),
            brand=brand if is_brand_known else None,
            price=round(50 * 1.8**cost, 2),
            rating=_draw_rating(quality, generator) if is_rated else None,
            reviews=_draw_review_count(quality, generator) if is_rated else 0,
            relevance=sum(appeal > threshold for threshold in _GRADE_THRESHOLDS),
        )


def _draw_wishes(generator: random.Random) -> list[_Wish]:
    words = [generator.choice(attribute.words) for attribute in _ATTRIBUTES]
    return [
        _Wish(attribute, word, is_in_query=generator.random() < attribute.chance_in_query)
        for attribute, word in zip(_ATTRIBUTES, words)
    ]


def _draw_title_word(wish: _Wish, generator: random.Random) -> str:
    if generator.random() < _CHANCE_OF_WISHED_WORD:
        return wish.word
    return generator.choice(wish.attribute.words)


def _fit(title_words: list[str], wishes: list[_Wish]) -> float:
    """Returns the worth of the query's words that a title has."""
    return sum(
        wish.attribute.worth
        for word, wish in zip(title_words, wishes)
        if wish.is_in_query and word == wish.word
    )


def _draw_rating(quality: float, generator: random.Random) -> float:
    """Returns 1 to 5 stars."""
    stars = 3.8 + 0.5 * quality + generator.gauss(0, 0.2)
    return round(min(5, max(1, stars)), 1)


def _draw_review_count(quality: float, generator: random.Random) -> int:
    return int(generator.lognormvariate(4 + 0.6 * quality, 1.2))
