"""Data and outputs in S3 and Google Cloud Storage."""

import gzip
import io
import json
import uuid

import fsspec
import numpy as np
import pandas as pd
import pytest

import rankview
from rankview import DataError, Feature, FeatureConfig, UsageError, storage
from rankview.releases import push
from rankview.serving import newest_version
from rankview.steps import fingerprint
from rankview.storage import find_files
from tests.support.environment import python
from tests.support.lists import column, lists_in
from tests.support.stores import gcs_server, keys, put, read, s3_server
from tests.support.synthetic import plain_table

TABLE = plain_table()
CSV = TABLE.to_csv(index=False)


@pytest.fixture(scope="module")
def servers():
    with s3_server() as store, gcs_server():
        yield store


@pytest.fixture
def store(servers):
    servers.before = None
    servers.sent.clear()
    return servers


@pytest.fixture
def s3(store):
    return f"s3://shop/{uuid.uuid4().hex}"


@pytest.fixture(params=["s3", "gs"])
def root(request, store):
    return f"{request.param}://shop/{uuid.uuid4().hex}"


def test_convert_and_verify_give_what_they_give_locally(root, cli, tmp_path):
    put(f"{root}/in/a.csv", CSV)
    assert cli("convert", f"{root}/in", "--out", f"{root}/out").returncode == 0
    assert keys(root) == ["in/a.csv", "out/features.yaml", "out/lists-00000.tfrecord"]
    rankview.convert(TABLE, tmp_path / "local")
    assert lists_in(f"{root}/out") == lists_in(tmp_path / "local")
    assert rankview.verify(f"{root}/out")["documents"] == len(TABLE)
    assert "already exists" in cli("convert", f"{root}/in", "--out", f"{root}/out").stderr
    assert (
        cli("convert", f"{root}/in", "--out", f"{root}/out", "--gzip", "--overwrite").returncode
        == 0
    )
    assert keys(f"{root}/out") == ["features.yaml", "lists-00000.tfrecord.gz"]
    assert "no file matches" in cli("verify", f"{root}/absent.csv").stdout


def test_data_tools_read_a_store_without_tensorflow(s3):
    code = f"import rankview, sys; assert rankview.verify({put(f'{s3}/a.csv', CSV)!r})['ok']"
    python("-c", f"{code}; assert 'tensorflow' not in sys.modules")


def test_double_star_finds_files_at_every_depth(root, tmp_path):
    for number, name in enumerate(["a.csv", "x/b.csv", "x/y/z/c.csv", "x/.old/d.csv"]):
        put(f"{root}/{name}", f"qid,n,label\nq{number},{number},1\n")
    rankview.convert(f"{root}/**/*.csv", tmp_path / "out")
    queries = [record["context"]["qid"] for record in lists_in(tmp_path / "out")]
    assert queries == [["q0"], ["q1"], ["q2"]]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """12 MB in each format."""
    values = np.random.default_rng(0).random((30_000, 50))
    table = pd.DataFrame(values).add_prefix("f").assign(qid=np.arange(30_000) // 30, label=1)
    (shard, *_) = rankview.convert(
        table.head(12_000), tmp_path_factory.mktemp("large") / "out"
    ).files
    with open(shard, "rb") as file:
        records = file.read()
    text = table.head(12_000).to_csv(index=False).encode()
    return {
        "a.csv": text,
        "a.parquet": table.to_parquet(),
        "a.tfrecord": records,
        "a.gz": gzip.compress(records, 1),
    }


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.tfrecord", "a.gz"])
def test_file_is_fetched_about_once(s3, store, large, name):
    assert rankview.verify(put(f"{s3}/{name}", large[name]))["ok"]
    assert 1 <= store.sent[f"{s3[4:]}/{name}"] / len(large[name]) < 1.1


def _shortened(request):
    start, end = map(int, request["HTTP_RANGE"].removeprefix("bytes=").split("-"))
    request["HTTP_RANGE"] = f"bytes={start}-{(start + end) // 2}"


@pytest.mark.parametrize(
    "fault", [_shortened, lambda _: "403 Forbidden", lambda _: "404 Not Found"]
)
@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.tfrecord", "a.gz"])
def test_store_that_fails_in_the_middle_of_a_file_is_an_error(s3, store, large, cli, name, fault):
    uri = f"{s3}/{name}"
    put(uri, large[name])
    store.before = lambda r: r.get("HTTP_RANGE", "").startswith(f"bytes={2**20}-") and fault(r)
    result = cli("verify", uri)
    assert result.returncode == 1
    assert uri in result.stdout + result.stderr
    assert "damaged" not in result.stdout + result.stderr


def test_file_that_is_replaced_is_read_anew_and_never_half_and_half(s3, large):
    config = FeatureConfig([], [Feature("x", "int64", length=1)])
    for value in (1, 2):
        rankview.write_records(
            f"{s3}/a", [rankview.serialize_elwc(config, [{"x": value}])], overwrite=True
        )
        assert column(lists_in(f"{s3}/a"), "x") == [[value]]
    lists = rankview.read_lists(put(f"{s3}/b", large["a.tfrecord"]))
    next(lists)
    put(f"{s3}/b", large["a.tfrecord"] * 2)
    with pytest.raises(OSError, match="changed while it was being read"):
        list(lists)


def test_store_that_refuses_is_not_taken_for_an_empty_one(s3, store):
    store.before = lambda _: "403 Forbidden"
    with pytest.raises(OSError, match="The store failed"):
        newest_version(f"{s3}/serving")


@pytest.fixture
def model(tmp_path):
    for name in ("saved_model.pb", "variables/variables.index", "variables/data", "z.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    return str(tmp_path)


def test_pushed_version_gets_its_graph_last_and_by_a_copy_within_the_store(s3, store, model):
    writes = []
    store.before = lambda r: writes.append(r.copy()) if r["REQUEST_METHOD"] == "PUT" else None
    version = push(model, f"{s3}/serving")
    visible = [r for r in writes if r["PATH_INFO"].startswith(version[4:])]
    assert visible == writes[-8:-1]  # A mark, the four files, their checksums, the release.
    assert all("HTTP_X_AMZ_COPY_SOURCE" in request for request in visible[1:])
    assert visible[-1]["PATH_INFO"].endswith("/saved_model.pb")
    assert len(keys(s3)) == 6


@pytest.mark.parametrize("is_copy", [False, True])
def test_failed_push_leaves_no_version(s3, store, model, is_copy):
    def fail(request):
        is_hit = request["REQUEST_METHOD"] == "PUT" and request["PATH_INFO"].endswith("z.txt")
        return (
            "403 Forbidden" if is_hit and ("HTTP_X_AMZ_COPY_SOURCE" in request) == is_copy else None
        )

    store.before = fail
    with pytest.raises(OSError, match="The store failed"):
        push(model, f"{s3}/serving")
    assert keys(s3) == []


def test_what_a_killed_upload_left_is_never_used(s3, model):
    for name in (
        "serving/7/saved_model.pb",
        "serving/7/_UNFINISHED",
        "out/_UNFINISHED",
        "out/a.csv",
    ):
        put(f"{s3}/{name}", CSV)
    with pytest.raises(DataError, match="upload has not finished"):
        rankview.inspect(f"{s3}/out")
    assert newest_version(f"{s3}/serving") is None
    push(model, f"{s3}/serving")
    assert keys(f"{s3}/serving/7") == []


def test_missing_client_names_the_extra(tmp_path):
    code = "import sys; sys.modules['s3fs'] = None; from rankview.cli import main; "
    result = python("-c", code + "assert main(['verify', 's3://shop/a.csv']) == 2")
    assert 'extra "s3"' in result.stderr


@pytest.mark.trains
def test_run_and_score_with_everything_in_the_store(s3, cli, tmp_path):
    from rankview.pipeline import run

    arguments = ["run", "--train", put(f"{s3}/a.csv", CSV), "--out", f"{s3}/run", "--epochs", 3]
    arguments += ["--learner", "network"]  # The trees would only add time here.
    first = cli(*arguments)
    assert first.returncode == 0, first.stderr
    (tmp_path / "a.csv").write_text(CSV)
    local = run(
        tmp_path / "a.csv",
        tmp_path / "run",
        engine="direct",
        training=rankview.Training(learner="network", epochs=3),
    )
    metrics = json.loads(read(f"{s3}/run/metrics.json"))
    assert metrics["eval"] == local.metrics["eval"]
    stored = keys(f"{s3}/run")
    assert {
        "report.html",
        "features.yaml",
        "rankview.log",
        f"reports/{metrics['model_version']}/report.html",
    } < set(stored)
    assert any(key.startswith("tensorboard/events") for key in stored)
    assert not [key for key in stored if "partial" in key or "UNFINISHED" in key]

    second = cli(*arguments, "--floor", 1)
    assert (second.returncode, second.stderr.count("reused")) == (1, 5)
    assert "for the last blessed model" in second.stdout
    assert (
        cli("score", f"{s3}/a.csv", "--model", f"{s3}/run", "--out", f"{s3}/scores.csv").returncode
        == 0
    )
    scores = pd.read_csv(io.BytesIO(read(f"{s3}/scores.csv"))).score
    assert scores.tolist() == pytest.approx(rankview.score(TABLE, tmp_path / "run").score.tolist())
    with pytest.raises(UsageError, match='engine="direct"'):
        run(f"{s3}/a.csv", f"{s3}/run", engine="tfx")


@pytest.mark.parametrize("name", ["out[1]", "out?", "out*"])
def test_a_folder_that_is_replaced_is_no_pattern(root, name):
    put(f"{root}/out1/precious.txt", "mine")
    for _ in range(2):
        rankview.convert(TABLE, f"{root}/{name}", overwrite=True)
    written = [f"{name}/features.yaml", f"{name}/lists-00000.tfrecord"]
    assert keys(root) == sorted(["out1/precious.txt", *written])
    assert rankview.verify(f"{root}/{name}")["documents"] == len(TABLE)


def test_a_file_uri_that_is_replaced_is_no_pattern(tmp_path):
    (tmp_path / "out1").write_text("mine")
    for _ in range(2):
        rankview.convert(TABLE, f"file://{tmp_path}/out[1]", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out1", "out[1]"]


def test_gcsfs_is_in_the_mode_that_users_get(store):
    pytest.importorskip("google.cloud.storage.asyncio", reason="gcsfs has only one mode here")
    assert type(fsspec.filesystem("gs")).__name__ == "ExtendedGcsFileSystem"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("{}.csv", ""),
        ("{}.csv", "/*.csv"),
        ("day={}/a.csv", ""),
        ("day={}/a.csv", "/*/a.csv"),
        ("day={}/a.csv", "/day=*"),
    ],
)
def test_finding_and_fingerprinting_many_files_takes_a_few_listings(s3, store, name, pattern):
    def key():
        return fingerprint({"train": find_files(s3 + pattern)})

    uris = [put(f"{s3}/{name.format(number)}", "a") for number in range(30)]
    requests = []
    store.before = requests.append
    keys = [key()]
    assert len(requests) <= 10
    for uri in (uris[7], f"{uris[7]}.weight"):
        put(uri, "b")
        keys.append(key())
    assert len(set(keys)) == 3
    assert key() == keys[-1]


def test_key_may_hold_two_colons(root):
    put(f"{root}/at=10::00/a::b.csv", CSV)
    rankview.convert(f"{root}/at=10::00", f"{root}/out::1")
    assert rankview.verify(f"{root}/out::1")["documents"] == len(TABLE)


@pytest.mark.parametrize("marker", ["in", "in/", "in/inner", "in/inner/"])
def test_empty_object_does_not_hide_the_folder_of_its_name(s3, marker):
    put(f"{s3}/in/inner/a.csv", CSV)
    key = f"{s3.removeprefix('s3://shop/')}/{marker}"
    fsspec.filesystem("s3").call_s3("put_object", Bucket="shop", Key=key, Body=b"")
    for path in (s3, f"{s3}/in", f"{s3}/in/", f"{s3}/in/*"):
        assert rankview.verify(path)["documents"] == len(TABLE)
    storage.remove(f"{s3}/in")
    assert not storage.exists(f"{s3}/in")


def test_object_that_gcs_would_unpack_is_refused_with_the_remedy(store, cli):
    path = f"shop/{uuid.uuid4().hex}/a.csv"
    encoded = {"content_encoding": "gzip"}
    fsspec.filesystem("gs").pipe_file(path, gzip.compress(CSV.encode()), fixed_key_metadata=encoded)
    result = cli("cat", f"gs://{path}")
    assert result.returncode == 1
    assert f"objects update gs://{path} --clear-content-encoding" in result.stderr


def test_file_with_the_name_of_a_folder_is_not_passed_over_in_silence(s3, caplog):
    inner = put(f"{s3}/in/a.csv", CSV)
    put(f"{s3}/in", CSV)
    assert find_files(s3) == [inner]
    assert "/in is both a file and a folder" in caplog.text
