"""Plain pip, outside the checkout: `make test-install`."""

import json
import os
import re
import subprocess

import pytest

import rankview
from tests.support.environment import ROOT, python
from tests.support.models import random_blend
from tests.support.service import push, serving
from tests.support.shop import CONTEXT, DATED, shop_model

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("source", "version"), [("wheel", "3.10"), ("sdist", "3.11"), ("git", "3.12"), ("git", "3.13")]
)
def test_plain_pip_install_runs_the_demo(tmp_path, source, version):
    found = subprocess.run(
        [ROOT / "scripts/find-python.sh", version], capture_output=True, text=True
    )
    if found.returncode:
        pytest.skip(f"Python {version} is not installed")
    if source == "git":
        target = f"git+file://{ROOT}"
    else:
        python("-m", "build", f"--{source}", "--outdir", tmp_path / "dist", ROOT)
        (target,) = (tmp_path / "dist").iterdir()
    subprocess.run([found.stdout.strip(), "-m", "venv", tmp_path / "venv"], check=True)
    for program, *arguments in (
        ["pip", "install", "--quiet", target],
        ["pip", "check"],
        ["rankview", "demo"],
    ):
        subprocess.run(
            [tmp_path / "venv/bin" / program, *arguments], cwd=tmp_path, check=True, timeout=600
        )
    assert list(tmp_path.glob("rankview-demo/serving/*/saved_model.pb"))


@pytest.mark.parametrize(("source", "version"), [("path", "3.10"), ("git", "3.13")])
def test_scoring_only_install_scores_and_serves(tmp_path, source, version):
    found = subprocess.run(
        [ROOT / "scripts/find-python.sh", version], capture_output=True, text=True
    )
    if found.returncode:
        pytest.skip(f"Python {version} is not installed")
    subprocess.run([found.stdout.strip(), "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv/bin"
    environment = os.environ | {"RANKVIEW_SCORING_ONLY": "1", "PYTHONPATH": ""}

    def run(program, *arguments, status=0):
        command = [programs / program, *arguments]
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == status, result.stderr
        return result

    run("pip", "install", "--no-cache-dir", ROOT if source == "path" else f"git+file://{ROOT}")
    run("pip", "check")
    assert not re.search("tensorflow|tfx|lightgbm|matplotlib|duckdb", run("pip", "list").stdout)
    megabytes = sum(path.lstat().st_size for path in (tmp_path / "venv").rglob("*")) / 1e6
    print(f"The scoring-only install on Python {version} takes {megabytes:.0f} MB.")
    assert megabytes < 450

    shop = push(shop_model(tmp_path, dated=True), tmp_path / "shop")
    expected = rankview.load_model(shop).score(DATED, CONTEXT).tolist()
    script = (
        f"import rankview; print(rankview.load_model('shop').score({DATED}, {CONTEXT}).tolist())"
    )
    assert json.loads(run("python", "-c", script).stdout) == pytest.approx(expected)
    run("rankview", "score", "shop.csv", "--model", "shop", "--out", "shop-scores.csv", "--explain")
    with serving(shop, "--workers", 2, program=[programs / "rankview"], env=environment) as service:
        assert service.predict(DATED, CONTEXT).body["predictions"][0] == pytest.approx(expected)

    (tmp_path / "random").mkdir()
    push(random_blend(tmp_path / "random", seed=0), tmp_path / "blend")
    run("rankview", "score", "random/lists", "--model", "blend", "--out", "blend.csv", "--explain")

    (tmp_path / "clicks.csv").write_text("qid,doc_id\n1,a\n")
    (tmp_path / "shown.csv").write_text("qid,doc_id,price\n1,a,5\n1,b,7\n")
    converting = ("rankview", "convert", "shown.csv", "--events", "clicks.csv", "--out", "joined")
    assert re.fullmatch("error: .*pip install duckdb.*\n", run(*converting, status=2).stderr)
    run("pip", "install", "duckdb")
    run(*converting)

    for training in ("demo", "run --train shop.csv", "cv shop.csv", "cv shop.csv --learner trees"):
        refused = run("rankview", *training.split(), "--out", "trained", status=2)
        assert re.fullmatch("error: .*without RANKVIEW_SCORING_ONLY.*\n", refused.stderr)


@pytest.mark.parametrize("version", ["3.10", "3.13"])
@pytest.mark.parametrize(
    ("platform", "extra", "expected"),
    [
        ("aarch64-apple-darwin", [], {"tensorflow", "tfx-bsl"}),
        ("aarch64-apple-darwin", ["--extra=tfx"], {"tensorflow", "tfx-bsl", "tfx"}),
        ("aarch64-manylinux_2_28", [], {"tensorflow"}),
    ],
)
def test_requirements_resolve_on_arm(version, platform, extra, expected):
    command = [ROOT / "build/uv/bin/uv", "pip", "compile", "--no-annotate", "setup.py", *extra]
    command += ["--python-platform", platform, "--python-version", version]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    pins = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    names = {line.partition("==")[0] for line in pins.splitlines()}
    assert names & {"tensorflow", "tfx-bsl", "tfx"} == expected
