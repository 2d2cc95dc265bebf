"""Four days of one ranker from a compiled package, for each target."""

import importlib.metadata
import json
import os
import sys

import pytest

pytest.importorskip("kfp")

import rankview
from rankview import Training
from rankview.pipeline import compile_pipeline
from tests.support.replay import replay_native, replay_v1, replay_v2
from tests.support.synthetic import plain_table

pytestmark = [pytest.mark.trains, pytest.mark.slow]

# Each stack has the packages that its own Kubeflow SDK can compile.
if importlib.metadata.version("kfp").startswith("1."):
    REPLAYS = {"vertex": replay_v2, "kfp-v1": replay_v1}
else:
    REPLAYS = {"kfp": replay_native}


@pytest.mark.parametrize("target", REPLAYS)
def test_package_exports_refuses_drift_and_pushes_as_told(tmp_path, target):
    serving = tmp_path / "serving"
    clean = plain_table(150, seed=1)
    in_cents = plain_table(150, seed=2).eval("a = a * 100")
    config = rankview.convert(clean, tmp_path / "converted").config

    (tmp_path / "settings.yaml").write_text("tolerance: 0.2\n")

    def run_day(day, table, **options):
        work = tmp_path / day
        work.mkdir()
        table.to_csv(work / "lists.csv", index=False)
        compile_pipeline(
            work / "lists.csv",
            config,
            target=target,
            out=work / "package.yaml",
            image="ranker",
            pipeline_root=str(work / "root") if target == "kfp-v1" else "gs://shop/root",
            serving_dir=serving,
            training=Training(for_="lightgbm", max_trees=60, refit=True),
            lists_dir=tmp_path / "lists" if target == "kfp" else None,
            settings=tmp_path / "settings.yaml",
            **options,
        )
        python = os.environ.get("RANKVIEW_INSTALLED_PYTHON", sys.executable)
        REPLAYS[target](work / "package.yaml", work, python)
        (metrics,) = work.glob("root/**/[rR]eport*/**/metrics.json")
        return json.loads(metrics.read_text())

    def served():
        return sorted(path.parent for path in serving.glob("*/saved_model.pb"))

    assert run_day("monday", clean)["blessed"]
    (first,) = served()
    assert (first / "assets.extra/export/model.txt").exists()

    refused = run_day("tuesday", in_cents)
    assert not refused["blessed"]
    assert "'a' has changed scale" in refused["verdict"]
    assert served() == [first]

    assert run_day("wednesday", in_cents, accept_drift=True, no_push=True)["blessed"]
    assert served() == [first]

    assert run_day("thursday", in_cents, accept_drift=True, keep=1)["blessed"]
    (last,) = served()
    assert int(last.name) > int(first.name)
