"""Five minutes of `tune`, beside the defaults and LightGBM tuned by Optuna for as long.

python -m benchmarks.tuning DATA [mq2008] [dbpedia] [few] [large]

It takes the first fold of each set. Both searches see the train and eval parts, and never the test.
"""

import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import optuna
import pandas as pd

import rankview
from benchmarks.fitting import MAX_TREES, PATIENCE, quality, sizes
from benchmarks.measuring import at_most, show, show_machine
from benchmarks.quality import TARGETS, folds, peer_tables

MINUTES = 5


def tuned_lightgbm(train, held_out, test, features):
    """Returns the test NDCG@10 of the trial that was best on the eval part, and the trials."""
    sets = [
        lightgbm.Dataset(part[features], part.label, group=sizes(part), free_raw_data=False)
        for part in (train, held_out)
    ]
    best = {"value": -1}

    def objective(trial):
        settings = {
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
            "num_leaves": trial.suggest_int("num_leaves", 4, 255, log=True),
            "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 300, log=True),
            "feature_fraction": trial.suggest_float("feature_fraction", 0.2, 1),
            "bagging_fraction": trial.suggest_float("bagging_fraction", 0.5, 1),
            "lambda_l2": trial.suggest_float("lambda_l2", 0.001, 100, log=True),
        }
        settings |= {"objective": "lambdarank", "eval_at": 10, "verbosity": -1}
        settings |= {"bagging_freq": 1, "feature_pre_filter": False}
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        model = lightgbm.train(settings, sets[0], MAX_TREES, sets[1:], callbacks=[stop])
        value = model.best_score["valid_0"]["ndcg@10"]
        if value > best["value"]:
            best.update(value=value, model=model)
        return value

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, timeout=60 * MINUTES)
    return quality(test, best["model"].predict(test[features])), len(study.trials)


def main():
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    show_machine()
    show("Data", "Defaults", "After tune", "Loss", "Tuned LightGBM", "Its trials", "tune said")
    for name in sys.argv[2:] or TARGETS:
        train, held_out, test = tables = next(folds(name, Path(sys.argv[1])))
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            tuning = rankview.tune(pd.concat([train, held_out]), folder, minutes=MINUTES)
        seconds = time.perf_counter() - start
        tuned = defaults = rankview.Ranker().fit(train, eval=held_out).score(test)
        if tuning.is_tuned:
            tuned = rankview.Ranker(**tuning.settings).fit(train, eval=held_out).score(test)
        tables, features = peer_tables(name, tables)
        theirs, their_trials = tuned_lightgbm(*tables, features)
        loss = at_most(defaults - tuned, 0.003, 4)
        said = f"{tuning.summary} It took {seconds:.0f} s."
        show(name, f"{defaults:.4f}", f"{tuned:.4f}", loss, f"{theirs:.4f}", their_trials, said)


if __name__ == "__main__":
    main()
