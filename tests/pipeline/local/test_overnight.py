"""A week of one ranker: a bad day, a trial, a rollback and tidying, as commands."""

import json

import pytest

import rankview
from rankview.pipeline import versions
from tests.support.environment import ENGINES
from tests.support.results import assert_survives_typing
from tests.support.synthetic import plain_table

pytestmark = pytest.mark.trains


def test_week(tmp_path, cli):
    """The steps that an engine does for itself run on TFX where it is installed."""
    out = tmp_path / "run"

    def run(table, *options, engine="direct"):
        table.to_csv(tmp_path / "day.csv", index=False)
        arguments = ["--learner", "network", "--epochs", 8, "--tolerance", 0.2, "--engine", engine]
        return cli("run", "--train", tmp_path / "day.csv", "--out", out, *arguments, *options)

    def scores(model):
        return rankview.score(plain_table(), model).score.tolist()

    assert run(plain_table(150, seed=1), "--no-push").returncode == 0
    assert not (out / "serving").exists()
    first_scores = scores(out)
    assert run(plain_table(150, seed=1)).returncode == 0
    assert scores(out) == first_scores

    in_cents = plain_table(150, seed=2).eval("a = a * 100")
    refused = run(in_cents, engine=ENGINES[-1])
    assert refused.returncode == 1
    assert "'a' has changed scale" in refused.stdout
    assert scores(out) == first_scores != scores(out / "candidate")
    page = (out / "report.html").read_text()
    assert "old beside new" in page and "Queries that lost most" in page
    assert json.loads((out / "metrics.json").read_text())["drift"]["movements"][0]["title"] == "a"
    assert_survives_typing(out)

    accepted = run(in_cents, "--accept-drift", "--keep", 2, engine=ENGINES[-1])
    assert accepted.returncode == 0, accepted.stdout + accepted.stderr
    assert versions(out)[-1]["data"] == [str(tmp_path / "day.csv")]
    assert cli("rollback", out).returncode == 0
    assert scores(out) == first_scores

    again = run(in_cents, "--accept-drift")
    assert again.returncode == 1
    assert "A rollback withdrew this model" in again.stdout

    assert run(plain_table(150, seed=3), "--keep", 2).returncode == 0
    kept = [version["version"] for version in versions(out)]
    assert len(kept) == 2
    assert sorted(path.name for path in (out / "reports").iterdir()) == kept
    assert len(list(out.glob("pipeline/[tT]rain*/*/*/saved_model.pb"))) == 1
    assert not list(out.glob("pipeline/Trainer/model/*"))
