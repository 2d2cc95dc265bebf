"""Pushing models into a serving folder, listing them, and going back."""

import json
import os
import shutil

import pytest

import rankview
from rankview.exports import write_version
from rankview.pipeline import rollback, versions
from rankview.releases import Pushing, push
from tests.support import stores
from tests.support.known_model import CONFIG, HIGH, known_model
from tests.support.models import linear_model


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Three models, whose scores for one document are 1, 2 and 3. Their graphs are stand-ins."""
    folder = tmp_path_factory.mktemp("known")
    known_model(folder)
    for weight in (1, 2, 3):

        def weight_of(signal, weight=weight):
            return weight * (signal.name == "Used (x)")

        model = linear_model([str(folder / "lists")], CONFIG, weight_of)
        write_version(model, str(folder / str(weight)), saved_model=False)
        (folder / str(weight) / "saved_model.pb").write_text(f"graph {weight}")
    return {weight: str(folder / str(weight)) for weight in (1, 2, 3)}


@pytest.fixture(params=["disk", "s3"])
def serving(request, tmp_path):
    if request.param == "disk":
        yield str(tmp_path / "serving")
        return
    with stores.s3_server():
        yield f"s3://shop/{tmp_path.name}/serving"


def served(serving):
    return round(rankview.load_model(serving).score([{"Used (x)": HIGH, "idle": 0}])[0])


def statuses(serving):
    return [version["status"] for version in versions(serving)]


def test_push_adds_a_version_only_for_another_model(models, serving):
    first = push(models[1], serving)
    assert push(models[1], serving) == first
    assert push(models[2], serving) > first
    assert push(models[3], serving, pushing=Pushing(no_push=True)) is None
    assert (served(first), served(serving)) == (1, 2)


def test_rollback_goes_back_step_by_step_and_deletes_nothing(models, serving):
    pushed = [push(model, serving) for model in models.values()]
    rollback(serving)
    assert served(serving) == 2
    assert push(models[3], serving) is None
    rollback(serving)
    assert served(serving) == 1
    assert statuses(serving) == ["earlier", "withdrawn", "withdrawn", "withdrawn", "serving"]
    assert [served(version) for version in pushed] == [1, 2, 3]
    with pytest.raises(rankview.DataError, match="no model to go back to"):
        rollback(serving)

    rollback(serving, to=os.path.basename(pushed[2]))
    assert served(serving) == 3
    assert versions(serving)[-1]["copy_of"] == os.path.basename(pushed[2])


def test_keep_removes_the_oldest_and_a_withdrawal_outlives_them(models, serving):
    push(models[1], serving)
    push(models[2], serving)
    rollback(serving)
    push(models[3], serving, pushing=Pushing(keep=1))
    assert statuses(serving) == ["serving"]
    assert push(models[2], serving) is None


def test_commands_say_what_they_did_or_what_is_wrong(models, tmp_path, cli):
    assert "no model was pushed here" in cli("versions", tmp_path).stderr
    first, second = (os.path.basename(push(models[n], f"{tmp_path}/serving")) for n in (1, 2))
    assert "There is no version '7'" in cli("rollback", tmp_path, "--to", 7).stderr
    assert "is served already" in cli("rollback", tmp_path, "--to", second).stderr
    assert f"Version {first} is served again" in cli("rollback", tmp_path).stdout
    assert f"serving, a copy of {first}" in cli("versions", tmp_path).stdout
    assert len(json.loads(cli("versions", tmp_path, "--json").stdout)) == 3


def test_unfinished_version_is_not_one_to_go_back_to(models, tmp_path):
    serving = tmp_path / "serving"
    os.rename(push(models[1], str(serving)), serving / "1")
    shutil.copytree(models[2], serving / "2", ignore=shutil.ignore_patterns("saved_model.pb"))
    shutil.copytree(models[3], serving / "3")
    rollback(serving)
    assert served(serving) == 1


@pytest.mark.parametrize("damaged", ["saved_model.pb", "assets.extra/model.zip"])
def test_damaged_version_is_not_gone_back_to(models, tmp_path, damaged):
    serving = str(tmp_path / "serving")
    with open(os.path.join(push(models[1], serving), damaged), "r+b") as file:
        file.truncate(3)
    push(models[2], serving)
    with pytest.raises(rankview.DataError, match="damaged, so nothing was changed"):
        rollback(serving)
    assert served(serving) == 2


def test_number_of_a_removed_version_is_not_used_again(models, tmp_path):
    serving = str(tmp_path / "serving")
    push(models[1], serving)
    removed = push(models[2], serving)
    (tmp_path / "reports" / os.path.basename(removed)).mkdir(parents=True)
    shutil.rmtree(removed)
    assert push(models[3], serving) > removed
