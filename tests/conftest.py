"""The fixtures that tests of every package use. Helpers are in `tests.support`."""

import gc
import os
import subprocess

import pytest

import rankview
from tests.support.environment import ROOT
from tests.support.lists import lists_in

gc.set_threshold(100_000)  # As `run` does: tracing makes millions of objects to scan.
_search_path = [str(ROOT / "tests/support/startup"), os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _search_path))


def pytest_collection_modifyitems(items):
    """Starts with the files that run pipelines, so that both workers finish at about one time."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/pipeline", "tests/components")))


def pytest_sessionfinish():
    gc.freeze()  # Collecting TFX's objects on the way out would take seconds.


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
