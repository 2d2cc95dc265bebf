"""Models trained on synthetic clicks over MQ2008, judged on the true labels of the test parts.

python -m benchmarks.clicks DATA [CASE...]
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks import public_data
from benchmarks.click_simulator import simulate, weak_logger
from benchmarks.fitting import ours, quality, with_lightgbm, with_xgboost
from benchmarks.measuring import show, show_machine

FEATURES = [f"f{number}" for number in range(1, 47)]
# The power of the rank in the examination curve, and the noise on the logger's scores.
CASES = {
    "1/rank": (1, 0.3),
    "1/rank^0.5": (0.5, 0.3),
    "1/rank^2": (2, 0.3),
    "none": (0, 0.3),
    "fixed": (1, 0),
}


def main():
    data = Path(sys.argv[1])
    cases = sys.argv[2:] or CASES
    everything = public_data.mq2008_table(sorted(data.glob("mq2008/S*.txt")))
    logger = weak_logger(everything[FEATURES].to_numpy(), seed=1)
    folds = [
        list(map(public_data.mq2008_table, public_data.mq2008_fold(data, n).values()))
        for n in range(5)
    ]
    show_machine()
    ceiling = np.mean([ours(*fold)[0]["model"] for fold in folds])
    logged = np.mean([quality(test, test[FEATURES] @ logger) for _, _, test in folds])
    print(f"The logger: {logged:.4f}. Our model on the true labels: {ceiling:.4f}.\n")
    show(
        "Examination",
        "Raw clicks",
        "Corrected",
        "Gap closed",
        "LightGBM",
        "XGBoost",
        "Curve's error: mean, worst",
    )
    for case in cases:
        (power, shuffling), rows = CASES[case], []
        for number, (*judged, test) in enumerate(folds):
            logs = [
                simulate(
                    part, part[FEATURES].to_numpy() @ logger, power, shuffling, 2 * number + at
                )
                for at, part in enumerate(judged)
            ]
            raw, _ = ours(*logs, test, group="search", ignore=["rank"])
            corrected, model = ours(*logs, test, group="search", position="rank")
            error = abs(np.array(model.examination.curve[:5]) * np.arange(1, 6) ** power - 1).max()
            peers = [
                with_lightgbm(*logs, test, FEATURES, position="rank"),
                # It takes the order of the rows for their positions.
                with_xgboost(*logs, test, FEATURES, lambdarank_unbiased=True),
            ]
            rows.append([raw["model"], corrected["model"], *peers, error])
        raw, corrected, *peers, error = np.mean(rows, axis=0)
        closed = f"{(corrected - raw) / (ceiling - raw):.0%}" if power else ""
        cells = [f"{raw:.4f}", f"{corrected:.4f}", closed, *(f"{peer:.4f}" for peer in peers)]
        show(case, *cells, f"{error:.0%}, {np.max(rows, axis=0)[-1]:.0%}")


if __name__ == "__main__":
    main()
