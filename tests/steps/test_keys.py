"""What a step's output is kept under."""

import json
import shutil

import pytest

import rankview
from rankview import Feature, FeatureConfig, Training, UsageError
from rankview.learners import load_scorer, scorer_digest
from rankview.options import ColumnOptions, encode_settings
from rankview.pipeline.kubeflow import _kfp_steps
from rankview.pipeline.local._engines import choose_engine
from rankview.steps import files_of_options, fingerprint
from tests.support.environment import python


def test_other_code_with_the_same_version_gives_other_keys(tmp_path):
    shutil.copytree(rankview.__path__[0], tmp_path / "rankview")
    program = (
        "from rankview import options, steps; print(steps.digest(1), options.encode_settings())"
    )

    def keys():
        return python("-c", program, cwd=tmp_path).stdout.split(" ", 1)

    before = keys()
    with open(tmp_path / "rankview/signals/_text.py", "a") as file:
        file.write("STEM_LENGTH = 3\n")
    assert all(old != new for old, new in zip(before, keys()))


@pytest.mark.parametrize("source", ["scorer.py", "scorer"])
def test_a_scorer_changes_with_what_it_imports(tmp_path, monkeypatch, source):
    package = f"parts_{len(source)}"
    (tmp_path / package).mkdir()
    (tmp_path / package / "layers.py").write_text("from .sizes import WIDTH\n")
    (tmp_path / package / "sizes.py").write_text("WIDTH = 4\n")
    (tmp_path / "scorer.py").write_text(
        f"import numpy\ndef make():\n    from {package} import layers\n    return layers.WIDTH\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    training = Training(scorer=f"{source}:make")
    before = scorer_digest(training)
    assert load_scorer(training.scorer)() == 4

    (tmp_path / "unrelated.py").write_text("")
    assert scorer_digest(training) == before
    (tmp_path / package / "sizes.py").write_text("WIDTH = 16\n")
    assert scorer_digest(training) != before
    assert load_scorer(training.scorer)() == 16


def test_the_files_of_a_text_model_count_as_data(tmp_path):
    (tmp_path / "weights").write_text("old")
    before = fingerprint(files_of_options(ColumnOptions(encoder=tmp_path)))
    (tmp_path / "weights").write_text("new")
    assert fingerprint(files_of_options(ColumnOptions(encoder=tmp_path))) != before


def test_tfx_gets_no_folder_that_it_would_take_for_a_pattern():
    assert choose_engine(None, out="run[1]") == "direct"
    with pytest.raises(UsageError, match="for a pattern"):
        choose_engine("tfx", out="run[1]")


def test_a_text_models_folder_does_not_look_like_changed_data_to_a_pod(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights").write_text("any")
    recipe = {"made_from": ["query", "title"], "encoder": str(tmp_path / "model")}
    config = FeatureConfig(
        [Feature("query", "string", role="text")],
        [Feature("title", "string", role="text"), Feature("near", "float32", length=1, **recipe)],
    )
    record = rankview.serialize_elwc(config, [{"title": "a", "near": 1}], context={"query": "b"})
    rankview.write_records(tmp_path / "lists", [record])
    files = [str(tmp_path / "lists")]
    paths = {"train": files, "eval": files, "test": []}
    found = _kfp_steps.find_data_for(encode_settings(config=config), paths, 1, "absent", {})

    _kfp_steps.ingest(found.data, "", encode_settings(config=config, columns={}), f"{tmp_path}/out")
    assert len(list(rankview.read_lists(tmp_path / "out/ingested/*/train"))) == 1


def test_package_of_another_release_stops_with_one_line():
    compiled = json.dumps(json.loads(encode_settings(config=None)) | {"version": "0.3.0"})
    with pytest.raises(SystemExit, match=r"^error: .* by Rankview 0.3.0, .* Compile it again.*$"):
        _kfp_steps.find_data_for(compiled, {"train": ["absent"]}, 1, "absent", {})
