import gc
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from lists import lists_in

import rankview

ROOT = Path(__file__).parent.parent
HAS_TFX = importlib.util.find_spec("tfx") is not None
ENGINES = ["direct", "tfx"] if HAS_TFX else ["direct"]
needs_tfx = pytest.mark.skipif(not HAS_TFX, reason="TFX is not installed")
gc.set_threshold(100_000)  # As `run` does: tracing makes millions of objects to scan.


@pytest.fixture(scope="session")
def outside_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout, in ../shared/data")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs a command in this process and returns its status and both streams."""
    from rankview.cli import main

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.fixture
def convert(tmp_path, caplog):
    """Saves content as a file and returns its lists. `convert.config` is then its config."""
    caplog.set_level("INFO", "rankview")

    def run(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        run.config = rankview.convert(
            tmp_path / name, tmp_path / "out", overwrite=True, **options
        ).config
        return lists_in(tmp_path / "out")

    return run


def python(*arguments, **options):
    """Runs a new interpreter, and fails the test unless it succeeds."""
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr[-4000:]
    return result
