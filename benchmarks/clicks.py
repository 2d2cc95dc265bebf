"""Models trained on synthetic clicks over MQ2008, judged on the true labels of the test parts.

python -m benchmarks.clicks DATA [CASE...]
"""

import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import xgboost

import rankview
from benchmarks import public_data
from benchmarks.click_simulator import simulate, weak_logger
from benchmarks.measuring import show, show_machine
from rankview.pipeline import run

FEATURES = [f"f{number}" for number in range(1, 47)]
# The power of the rank in the examination curve, and the noise on the logger's scores.
CASES = {
    "1/rank": (1, 0.3),
    "1/rank^0.5": (0.5, 0.3),
    "1/rank^2": (2, 0.3),
    "none": (0, 0.3),
    "fixed": (1, 0),
}


def sizes(table):
    return table.groupby("qid", sort=False).size().to_numpy()


def quality(table, scores):
    return rankview.evaluate(table.label, scores, list_sizes=sizes(table))["ndcg@10"]


def ours(train, held_out, test, **options):
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("train", train), ("eval", held_out)):
            table.to_parquet(f"{folder}/{name}")
        result = run(
            f"{folder}/train", f"{folder}/run", eval=f"{folder}/eval", engine="direct", **options
        )
        return quality(test, rankview.score(test, result.model).score), result.metrics


def lightgbm_with_position(train, held_out, test):
    settings = {"objective": "lambdarank", "learning_rate": 0.05, "eval_at": 10, "verbosity": -1}
    sets = [
        lightgbm.Dataset(
            log[FEATURES], log.label, group=sizes(log), position=log["rank"].to_numpy()
        )
        for log in (train, held_out)
    ]
    stop = lightgbm.early_stopping(50, verbose=False)
    model = lightgbm.train(settings, sets[0], 1000, sets[1:], callbacks=[stop])
    return quality(test, model.predict(test[FEATURES]))


def xgboost_unbiased(train, held_out, test):
    """It takes the order of the rows for their positions."""
    settings = {
        "objective": "rank:ndcg",
        "lambdarank_unbiased": True,
        "eval_metric": "ndcg@10",
        "eta": 0.05,
    }
    sets = [
        xgboost.DMatrix(log[FEATURES], log.label, group=sizes(log)) for log in (train, held_out)
    ]
    model = xgboost.train(
        settings,
        sets[0],
        1000,
        evals=[(sets[1], "eval")],
        early_stopping_rounds=50,
        verbose_eval=False,
    )
    return quality(test, model[: model.best_iteration + 1].predict(xgboost.DMatrix(test[FEATURES])))


def main():
    data, cases = Path(sys.argv[1]), sys.argv[2:] or CASES
    everything = public_data.mq2008_table(sorted(data.glob("mq2008/S*.txt")))
    logger = weak_logger(everything[FEATURES].to_numpy(), seed=1)
    folds = [
        list(map(public_data.mq2008_table, public_data.mq2008_fold(data, n).values()))
        for n in range(5)
    ]
    show_machine()
    ceiling = np.mean([ours(*fold)[0] for fold in folds])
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
            corrected, metrics = ours(*logs, test, group="search", position="rank")
            error = abs(np.array(metrics["position_bias"][:5]) * np.arange(1, 6) ** power - 1).max()
            rows.append(
                [
                    raw,
                    corrected,
                    lightgbm_with_position(*logs, test),
                    xgboost_unbiased(*logs, test),
                    error,
                ]
            )
        raw, corrected, *peers, error = np.mean(rows, axis=0)
        closed = f"{(corrected - raw) / (ceiling - raw):.0%}" if power else ""
        cells = [f"{raw:.4f}", f"{corrected:.4f}", closed, *(f"{peer:.4f}" for peer in peers)]
        show(case, *cells, f"{error:.0%}, {np.max(rows, axis=0)[-1]:.0%}")


if __name__ == "__main__":
    main()
