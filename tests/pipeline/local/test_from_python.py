"""`run` as a notebook or a program calls it."""

import numpy as np
import pytest
import yaml

import rankview
from tests.support.environment import python
from tests.support.synthetic import plain_table

pytestmark = pytest.mark.trains

QUICK = {"learner": "trees", "max_trees": 20, "seed": 3}
NEW = plain_table(30, seed=1)


def test_run_on_frames_gives_the_rankers_model_and_repeats_from_its_settings(tmp_path, caplog):
    caplog.set_level("INFO", "rankview")
    train = plain_table()
    first = rankview.run(train, tmp_path / "a", test=NEW, engine="direct", refit=True, **QUICK)
    scores = rankview.score(NEW, first).score
    assert np.array_equal(scores, rankview.Ranker(refit=True, **QUICK).fit(train).predict(NEW))
    assert "before its refit" in (tmp_path / "a/report.html").read_text()
    assert len(repr(first)) < 300
    assert "Blessed" in first._repr_html_()

    settings = tmp_path / "a/settings.yaml"
    assert yaml.safe_load(settings.read_text()) == {"engine": "direct", "refit": True, **QUICK}
    settings.write_text(settings.read_text() + "# Mine.\n")
    caplog.clear()
    again = rankview.run(train.copy(), tmp_path / "a", test=NEW, settings=settings)
    assert caplog.text.count("reused") >= 4
    assert "# Mine." in settings.read_text()

    changed = train.assign(a=train.a.where(train.index != 5, 9.0))
    other = rankview.run(changed, tmp_path / "a", test=NEW, settings=settings, no_push=True)
    assert not np.array_equal(rankview.score(NEW, other).score, scores)
    compared = rankview.compare([again, other], on=NEW)
    assert yaml.safe_load(yaml.safe_dump(compared))["lists"] == 30


def test_runs_in_threads_keep_standard_output_and_their_own_warnings(tmp_path):
    code = """
import concurrent.futures, logging, sys
import rankview
from tests.support.synthetic import plain_table

def work(name):
    table = plain_table()
    if name == "gaps":
        table["a"] = table.a.where(table.index != 3, float("inf"))
    print(f"before {name}\\n", end="")
    options = {"learner": "trees", "max_trees": 5, "batch_size": 4, "engine": "direct"}
    return rankview.run(table, f"{sys.argv[1]}/{name}", **options).metrics["findings"]

with concurrent.futures.ThreadPoolExecutor(2) as pool:
    clean, gaps = pool.map(work, ["clean", "gaps"])
print("after", len(gaps) > len(clean))
"""
    done = python("-c", code, tmp_path)
    assert sorted(done.stdout.splitlines()) == ["after True", "before clean", "before gaps"]
    assert done.stderr.count("`batch_size=` has no effect") == 2
