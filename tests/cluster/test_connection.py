"""What `dask` takes, and which clusters are refused."""

import shutil

import psutil
import pytest

import rankview
from benchmarks.dask_cluster import DaskCluster
from rankview import UsageError, cluster
from tests.support.environment import ROOT, python
from tests.support.synthetic import plain_table


@pytest.mark.parametrize("dask", [0, "-1", 1000, "scheduler", "tcp://me:secret@host:8786", 2.5])
def test_what_is_neither_an_address_nor_a_count_is_refused(tmp_path, dask):
    with pytest.raises(UsageError, match="such as tcp://scheduler:8786") as refusal:
        rankview.convert(plain_table(5, seed=1), tmp_path / "out", dask=dask)
    assert "secret" not in str(refusal.value)


def test_tfx_engine_does_not_take_it(tmp_path):
    with pytest.raises(UsageError, match="by Beam"):
        rankview.run(plain_table(5, seed=1), tmp_path, engine="tfx", dask=2)


def test_local_workers_listen_on_loopback_alone_and_end_with_the_job():
    process = psutil.Process()
    before = set(process.children(recursive=True))
    sockets_before = {one.laddr for one in process.net_connections()}
    with cluster.using(2):
        assert list(cluster.map_shards(abs, [-1, -2], "Testing")) == [1, 2]
        started = set(process.children(recursive=True)) - before
        sockets = [one for each in (process, *started) for one in each.net_connections()]
    listening = {one.laddr for one in sockets if one.status == "LISTEN"} - sockets_before
    assert len(listening) > 4
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert psutil.wait_procs(started, timeout=20)[1] == []


def test_script_without_a_main_guard_runs_once(tmp_path):
    plain_table(20, seed=1).to_csv(tmp_path / "data.csv", index=False)
    script = "import rankview\nprint(rankview.convert('data.csv', 'out', dask=1))\n"
    (tmp_path / "job.py").write_text(script)
    result = python("job.py", cwd=tmp_path)
    assert (result.stdout.count("20 lists"), result.stderr) == (1, "")


def test_worker_with_other_code_is_refused_before_any_work(tmp_path):
    shutil.copytree(ROOT / "rankview", tmp_path / "other/rankview")
    (tmp_path / "other/rankview/_more.py").write_text("")
    with DaskCluster(tmp_path, workers=0) as started:
        started.add_worker("odd", PYTHONPATH=str(tmp_path / "other"))
        with pytest.raises(UsageError, match=r"The worker tcp://\S+ has Rankview .*one image"):
            rankview.convert(plain_table(5, seed=1), tmp_path / "out", dask=started.address)
    assert not (tmp_path / "out").exists()
