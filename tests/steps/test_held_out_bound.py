"""Eval and test have a bound on their lists."""

import numpy as np
import pytest

import rankview
from rankview.records import Lists, PointSample, _division
from rankview.steps import _split, plan_division
from tests.support.synthetic import plain_table

DAY = 86_400


@pytest.fixture
def bound(monkeypatch):
    monkeypatch.setattr(_split, "MAX_HELD_OUT", 100)


def converted(folder, lists=3000, **options):
    table = plain_table(lists, seed=1)
    table["time"] = 20_000 * DAY + table.qid.factorize()[0] * 3 * DAY // lists
    conversion = rankview.convert(table, folder, **options)
    return Lists.in_files(conversion.files), conversion.config


@pytest.mark.parametrize("options", [{"time": "time"}, {"ignore": ["time"]}])
def test_a_fifth_of_a_huge_log_is_not_held_out(bound, tmp_path, options):
    lists, config = converted(tmp_path / "lists", **options)
    division = plan_division({"train": lists}, config, None)
    splits = lists.divided(division)
    assert 75 <= splits["eval"].count() <= 125
    assert splits["train"].count() + splits["eval"].count() == 3000
    assert "Only about 100 lists are held out" in division.sentence


@pytest.mark.trains
def test_given_eval_and_test_are_measured_on_a_sample(bound, tmp_path, caplog):
    caplog.set_level("INFO", "rankview")
    train, held_out, test = (
        plain_table(lists, seed) for seed, lists in enumerate((100, 1000, 110))
    )
    run = rankview.run(train, tmp_path, eval=held_out, test=test, learner="trees", max_trees=20)
    assert run.metrics["counts"]["eval"]["lists"] == pytest.approx(125, abs=2)
    assert run.metrics["counts"]["test"]["lists"] == 110
    assert "eval figures are from an even sample" in caplog.text


def test_equal_runs_have_each_list_once(tmp_path):
    files = [
        path
        for part in range(3)
        for path in converted(tmp_path / str(part), 100 * (part + 1))[0].files
    ]
    runs = Lists.in_files(files).in_equal_runs(4)
    places = [[(record.path, record.number) for record in run.records()] for run in runs]
    assert len(set().union(*places)) == sum(map(len, places)) == 600
    assert [run.count() for run in runs] == pytest.approx([150] * 4, abs=6)
    assert [len(list(run.to_decode())) for run in runs] == list(map(len, places))


def test_sample_of_points_does_not_depend_on_the_shards(monkeypatch):
    monkeypatch.setattr(_division, "_MAX_POINTS", 10)
    points = np.arange(75.0)
    for cuts in ([], [1, 2, 40], [33, 33, 74]):
        sample = PointSample.of(np.split(points, cuts))
        assert sample.points.tolist() == points[::8].tolist()
        assert sample.ends.tolist() == [0, 74]
