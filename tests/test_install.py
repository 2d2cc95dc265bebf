"""Plain pip, outside the checkout: `make test-install`."""

import subprocess
import sys

import pytest
from conftest import ROOT, python

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_plain_pip_install_runs_the_demo(tmp_path, source):
    if source == "git":
        target = f"git+file://{ROOT}"
    else:
        python("-m", "build", f"--{source}", "--outdir", tmp_path / "dist", ROOT)
        (target,) = (tmp_path / "dist").iterdir()
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    for program, *arguments in (
        ["pip", "install", "--quiet", target],
        ["pip", "check"],
        ["rankview", "demo"],
    ):
        subprocess.run(
            [tmp_path / "venv/bin" / program, *arguments], cwd=tmp_path, check=True, timeout=600
        )
    assert list(tmp_path.glob("rankview-demo/serving/*/saved_model.pb"))
