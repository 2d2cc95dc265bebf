"""Pushing a model into a serving folder."""

import shutil

import pytest

import rankview
from rankview.exports import write_version
from rankview.steps import push
from tests.support.known_model import HIGH, known_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    write_version(known_model(folder), str(folder / "model"))
    return folder


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_push_adds_a_version_only_for_another_model(folder, tmp_path, scheme):
    serving = f"{scheme}{tmp_path}/serving"
    first = push(str(folder / "model"), serving)
    assert push(str(folder / "model"), serving) == first
    other = shutil.copytree(folder / "model", tmp_path / "other")
    (other / "variables/variables.index").write_bytes(b"other weights")
    assert push(str(other), serving) > first
    assert rankview.load_model(first).score(
        [{"Used (x)": HIGH, "idle": 0}]
    ).tolist() == pytest.approx([3])
