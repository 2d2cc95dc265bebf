"""Plain pip, outside the checkout: `make test-install`."""

import os
import subprocess

import pytest

from tests.support.environment import ROOT, python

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
