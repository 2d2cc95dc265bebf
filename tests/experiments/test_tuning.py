"""`tune`: its files, going on, and that only a gain on unseen lists counts."""

import numpy as np
import pandas as pd
import pytest
import yaml

import rankview
from rankview import DataError, Training, UsageError
from rankview.experiments.tuning import _piles
from rankview.experiments.tuning._space import search_space, with_choices
from tests.support.click_logs import click_log
from tests.support.synthetic import plain_table

pytestmark = pytest.mark.trains

QUICK = {"learner": "trees", "max_trees": 10}
AT_ONCE = 1e-6  # In minutes: time for the defaults alone.


def test_search_goes_on_and_writes_settings_for_a_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain_table().to_csv("train.csv", index=False)
    command = ["tune", "train.csv", "--out", "tuning", "--learner", "trees", "--max-trees", 10]
    first = cli(*command, "--minutes", AT_ONCE)
    assert "no other trial finished" in first.stdout
    defaults = pd.read_csv("tuning/trials.csv")

    second = cli(*command, "--minutes", 0.05)
    assert "Going on after 1 finished trial" in second.stderr
    trials = pd.read_csv("tuning/trials.csv")
    assert len(trials) > 1
    assert trials[defaults.columns].head(1).equals(defaults)
    assert "the defaults" in (tmp_path / "tuning/report.html").read_text()
    settings = yaml.safe_load((tmp_path / "tuning/settings.yaml").read_text())
    assert settings.items() >= {"train": ["train.csv"], **QUICK}.items()
    assert cli("cv", "--settings", "tuning/settings.yaml", "--out", "cv").returncode == 0


def stored_trial(folder, number, value, unseen_gain):
    """Adds a finished trial, with the defaults' values on the unseen lists plus a gain."""
    from rankview.experiments.tuning._search import Trial, _read_trials, _write_trial

    (trials,) = map(str, (folder / "pipeline/trials").iterdir())
    unseen = _read_trials(trials)[0].unseen.copy()
    unseen[0] += unseen_gain
    choices = {"num_leaves": 5, "min_data_in_leaf": 9, "lambda_l2": 1.0, "bagging_fraction": 1.0}
    choices |= dict.fromkeys(["feature_fraction", "learning_rate", "extra_trees"], "usual")
    _write_trial(Trial(choices, value, 1.0, unseen), number, trials)


def test_best_trial_is_chosen_only_if_its_gain_holds_on_unseen_lists(tmp_path):
    def tune():
        return rankview.tune(plain_table(), tmp_path, minutes=AT_ONCE, **QUICK)

    lists = tune().unseen_lists
    stored_trial(tmp_path, 2, value=0.98, unseen_gain=np.resize([0.2, -0.19], lists))
    lucky = tune()
    assert (lucky.is_tuned, lucky.settings) == (False, QUICK)
    assert lucky.interval[0] < 0 < lucky.gain

    stored_trial(tmp_path, 3, value=0.97, unseen_gain=0.5)
    assert not tune().is_tuned  # The unseen lists do not choose between trials.

    stored_trial(tmp_path, 4, value=0.99, unseen_gain=0.05)
    better = tune()
    assert better.is_tuned
    assert better.gain == pytest.approx(0.05)
    assert better.settings["tree_option"]["num_leaves"] == 5
    assert rankview.Ranker(settings=better.settings_file).fit(plain_table()).score(plain_table())


@pytest.mark.parametrize("layout", [_piles._BY_TIME, _piles._ONE_FOLD, _piles._THREE_FOLDS])
def test_no_pile_has_two_parts_in_a_fold(layout):
    for fold in layout.folds:
        piles = [*fold.train, *fold.eval, *fold.test, *layout.unseen]
        assert sorted(piles) == list(range(len(piles)))


def test_click_log_is_searched_by_time(tmp_path):
    log = click_log()
    log["day"] = pd.factorize(log.qid)[0] % 10
    roles = {"position": "rank", "time": "day"}
    tuning = rankview.tune(log, tmp_path, minutes=AT_ONCE, **roles, **QUICK)
    assert tuning.unseen_lists == log[log.day >= 8].qid.nunique()
    assert tuning.settings == roles | QUICK


def test_options_that_are_given_are_not_searched():
    training = Training(tree_option={"max_leaves": 7})
    assert "num_leaves" not in search_space(training, "blend")
    assert "network" not in search_space(Training(epochs=3), "blend")
    assert "loss" not in search_space(
        Training(learner="network", loss="approx_ndcg_loss"), "network"
    )
    changed = with_choices(training, "blend", {"lambda_l2": 1.23456, "network": "without"})
    assert changed == Training(learner="trees", tree_option={"max_leaves": 7, "lambda_l2": 1.23})


def test_too_few_queries_and_no_time_are_refused(tmp_path):
    with pytest.raises(DataError, match="at least 24 queries"):
        rankview.tune(plain_table(20), tmp_path, **QUICK)
    with pytest.raises(UsageError, match="`minutes=` must be above 0"):
        rankview.tune(plain_table(), tmp_path, minutes=0)
