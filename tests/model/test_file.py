"""The model's file: what is saved loads the same, and anything else is a clear error."""

import io
import json
import pickle
import random
import zipfile

import numpy as np
import pytest

from rankview import DataError
from rankview.model import read_model, write_model
from tests.support.model_damage import damaged_copy, members_of, zipped
from tests.support.models import random_blend
from tests.support.random_data import decode, random_records

pytestmark = pytest.mark.trains


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return random_blend(tmp_path_factory.mktemp("model"), seed=5)


@pytest.fixture(scope="module")
def batch(model):
    return decode(model.config, random_records(model.config, 1, [1, 6], unseen=True))


@pytest.fixture
def path(model, tmp_path):
    write_model(model, str(tmp_path / "model.zip"))
    return tmp_path / "model.zip"


def test_saved_and_pickled_models_score_the_same(model, batch, path, tmp_path):
    loaded = read_model(str(path))
    assert (loaded.config, loaded.learner) == (model.config, model.learner)
    for copy in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert copy.scores(batch).tolist() == model.scores(batch).tolist()
    write_model(loaded, str(tmp_path / "again.zip"))
    assert (tmp_path / "again.zip").read_bytes() == path.read_bytes()


def test_numpy_opens_every_array_without_pickle(path):
    with np.load(path, allow_pickle=False) as archive:
        assert archive["trees/leaf_values"].dtype == np.float64
        assert json.loads(archive["model.json"])["version"] == 1


def test_later_version_says_to_upgrade(path):
    members = members_of(path.read_bytes())
    members["model.json"] = json.dumps({"format": "rankview-model", "version": 2}).encode()
    path.write_bytes(zipped(members))
    with pytest.raises(DataError, match="model.zip: .*format version 2.*up to version 1. Upgrade"):
        read_model(str(path))


def test_factor_too_large_for_a_score_is_refused(path):
    members = members_of(path.read_bytes())
    manifest = json.loads(members["model.json"])
    manifest["parts"]["trees"]["factor"] = 1e300
    path.write_bytes(zipped(members | {"model.json": json.dumps(manifest).encode()}))
    with pytest.raises(DataError, match="the factor of the trees is not finite"):
        read_model(str(path))


def test_any_cut_or_changed_byte_is_an_error_or_changes_nothing(model, batch, path):
    content = path.read_bytes()
    rng = random.Random(0)
    for _ in range(40):
        place = rng.randrange(len(content))
        path.write_bytes(content[:place])
        with pytest.raises(DataError, match="model.zip: the model is damaged .*Copy it again"):
            read_model(str(path))

        path.write_bytes(content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :])
        try:
            loaded = read_model(str(path))
        except DataError:
            continue
        assert loaded.scores(batch).tolist() == model.scores(batch).tolist()  # A date, say.


def test_pickled_array_is_refused_and_not_run(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    array = io.BytesIO()
    np.save(array, np.array([Trap()]), allow_pickle=True)
    members = members_of(path.read_bytes()) | {"signals/moments.npy": array.getvalue()}
    path.write_bytes(zipped(members))
    with pytest.raises(DataError, match="damaged"):
        read_model(str(path))
    assert not (tmp_path / "ran").exists()


def test_file_that_claims_to_be_huge_is_refused_unread(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("padding", b"")
        archive.getinfo("padding").file_size = 2**40
    with pytest.raises(DataError, match="would unpack to over 2 GiB"):
        read_model(str(path))


def test_wrong_content_with_sound_checksums_is_refused_or_can_be_scored(path):
    members = members_of(path.read_bytes())
    refused = 0
    for seed in range(150):
        path.write_bytes(damaged_copy(members, random.Random(seed)))
        try:
            loaded = read_model(str(path))
        except DataError:
            refused += 1
        else:
            assert loaded.scores(decode_for(loaded)).shape == (7,)
    assert 50 < refused < 150


def decode_for(model):
    return decode(model.config, random_records(model.config, 1, [1, 6], unseen=True))
