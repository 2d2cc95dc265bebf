"""Two features, and a model whose score is three times the first one's z-score."""

import math

import rankview
from rankview import Feature, FeatureConfig
from tests.support.models import linear_model

CONFIG = FeatureConfig(
    [Feature("qid", "string", length=1, role="id")],
    [Feature("Used (x)", "float32", length=1), Feature("idle", "float32", length=1)],
    Feature("label", "int64"),
)
HIGH = math.e**2 - 1  # With 0 as the other value, the z-scores are 1 and -1.


def record(*values):
    rows = [{"Used (x)": x, "idle": n, "label": int(x > 0)} for n, x in enumerate(values)]
    return rankview.serialize_elwc(CONFIG, rows, context={"qid": "q"})


def known_model(folder):
    """Writes 200 lists to `folder / "lists"`, and returns the model for them."""
    rankview.write_records(folder / "lists", [record(HIGH, 0), record(0, HIGH)] * 100)
    return linear_model(
        [str(folder / "lists")], CONFIG, lambda signal: 3 * (signal.name == "Used (x)")
    )
