"""The demo's product search with a date added, and quick models for it."""

import pandas as pd

import rankview
from rankview.cli._demo_data import write_product_search
from tests.support.models import linear_model

CONTEXT = {"query": "red tent", "device": "phone"}
DOCUMENTS = [
    {"title": "Red tent", "brand": "alder", "price": 80.0, "rating": 4.5, "reviews": 120},
    {"title": "Blue kettle", "brand": None, "price": 25.0, "rating": None, "reviews": 0},
]
DATED = [document | {"listed": f"202{year}-03-01"} for year, document in enumerate(DOCUMENTS)]


def shop_model(folder, weight=0.1, dated=False):
    """Returns a model that gives every signal the same weight. Its table is `shop.csv`."""
    table = pd.read_csv(write_product_search(str(folder / "source"))["test"]).head(300)
    if dated:
        table["listed"] = pd.date_range("2020-01-01", periods=len(table))
    table.to_csv(folder / "shop.csv", index=False)
    converted = rankview.convert(folder / "shop.csv", folder / "lists", overwrite=True)
    return linear_model(converted.files, converted.config, lambda signal: weight)
