"""LightGBM models with every kind of split, and matrices that sit on their thresholds."""

import lightgbm
import numpy as np

from rankview.learners.trees._lightgbm_text import parse_forest

ROWS = 3000


def lightgbm_case(seed):
    """Returns our forest, a matrix to score, and LightGBM's own scores for it."""
    rng = np.random.default_rng(seed)
    matrix = (rng.normal(size=(ROWS, 6)) * [1, 1e6, 1e-3, 1, 1, 1]).astype(np.float32)
    matrix[:, 3] = rng.integers(-2, 3, ROWS)
    matrix[:, 4] = rng.integers(0, 40, ROWS)
    matrix[:, 5] = rng.integers(0, 3, ROWS)
    matrix[rng.random(matrix.shape) < [0.2, 0, 0.05, 0.1, 0.05, 0]] = np.nan
    known = np.nan_to_num(matrix)
    target = (
        np.sin(known[:, 0] * 3)
        + np.isnan(matrix[:, 0])
        + (known[:, 1] > 0) * known[:, 3]
        + known[:, 4] % 3
        + known[:, 5]
        + 500 * known[:, 2]
    )
    settings = {
        "num_leaves": [2, 3, 15, 256][seed % 4],
        "extra_trees": seed > 3,
        "max_bin": 1000,  # More thresholds for a column than a byte can number.
        "min_data_in_leaf": 3,
        "min_data_per_group": 5,
        "verbosity": -1,
        "num_threads": 1,
    }
    data = lightgbm.Dataset(matrix, target, categorical_feature=[4, 5])
    model = lightgbm.train(settings, data, 25)

    asked = matrix[rng.integers(0, ROWS, 1100)]
    _put_on_thresholds(asked[:900], model, rng)
    asked[-50:, :4] = rng.choice([np.nan, 0, 1e-35, -1e-35, np.inf, -np.inf], (50, 4))
    asked[-20:, 4:] = rng.choice([np.nan, 77, 1000], (20, 2))
    forest = parse_forest(model.model_to_string(), range(6), 6)
    return forest, asked, model.predict(asked, num_threads=1)


def _put_on_thresholds(rows, model, rng):
    splits = []
    for tree in model.dump_model()["tree_info"]:
        splits += _numeric_splits(tree["tree_structure"])
    for row in rows:
        column, threshold = splits[rng.integers(len(splits))]
        on = np.float32(np.clip(threshold, -1e38, 1e38))
        beside = np.nextafter(on, np.float32([np.inf, -np.inf]))
        row[column] = rng.choice([on, *beside])


def _numeric_splits(node):
    if "leaf_value" in node:
        return []
    splits = _numeric_splits(node["left_child"]) + _numeric_splits(node["right_child"])
    if node["decision_type"] == "<=":
        splits.append((node["split_feature"], node["threshold"]))
    return splits


def one_leaf(value):
    text = "\nTree=0\nnum_leaves=1\nnum_cat=0\n"
    for key in ("split_feature", "threshold", "decision_type", "left_child", "right_child"):
        text += f"{key}=\n"
    return parse_forest(f"{text}leaf_value={value}\n", [0], 1)
