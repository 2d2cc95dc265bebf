"""The whole job on two workers, with LightGBM's ports open. See `make test-dask`."""

import os
import subprocess
import sys
import threading
import time
import types

import psutil
import pytest

import rankview
from benchmarks.dask_cluster import DaskCluster, require_own_network
from benchmarks.public_data import mq2008_fold
from benchmarks.synthetic_ranking import stepped_table
from rankview import DataError, Evaluation, Training
from rankview.cluster import Cluster, Team
from rankview.learners import _spread_lists
from rankview.learners.trees._share import Share
from rankview.options import encode_settings
from rankview.pipeline.kubeflow import _kfp_steps
from rankview.steps import _fit, encode_training_settings
from rankview.tables.lists import _grouper
from tests.support.dask_jobs import contents, differing, shop_options, write_shop
from tests.support.stores import keys, put, read, s3_server

pytestmark = [pytest.mark.slow, pytest.mark.trains]

ON_TWO_WORKERS = "The trees were grown on 2 Dask workers."


@pytest.fixture
def cluster(tmp_path):
    require_own_network()
    with DaskCluster(tmp_path / "cluster") as started:
        yield started


@pytest.fixture
def notes(caplog):
    caplog.set_level("INFO", "rankview")
    return caplog


@pytest.fixture
def any_size(monkeypatch):
    """Small data would be trained on in one process."""
    monkeypatch.setattr(_fit, "LARGE_DATA", 0)
    monkeypatch.setattr(_grouper, "_SHARD_BYTES", 300_000)


def test_mq2008_gives_the_records_and_the_figure_of_one_process(cluster, outside_data, tmp_path):
    paths = mq2008_fold(outside_data, 0)
    figures = []
    for name, dask in (("alone", None), ("spread", cluster.address)):
        split = {"train": 80, "eval": 20}
        rankview.convert(paths["train"], tmp_path / f"{name}-lists", split=split, dask=dask)
        figures.append(rankview.run(out=tmp_path / name, dask=dask, **paths).metrics["test"])
    assert differing(tmp_path / "alone-lists", tmp_path / "spread-lists") == []
    print("MQ2008:", *(figure["ndcg@10"] for figure in figures))
    assert figures[1]["ndcg@10"] == pytest.approx(figures[0]["ndcg@10"], abs=0.002)


def test_raw_shop_gives_the_counts_splits_and_figure_of_one_process(notes, cluster, tmp_path):
    options = write_shop(tmp_path, 30_000, files=6, days=28)
    alone, spread = (
        rankview.run(tmp_path / "searches", tmp_path / name, dask=dask, must_beat="none", **options)
        for name, dask in (("alone", None), ("spread", cluster.address))
    )
    (converted,), (spread_converted,) = (
        tmp_path.glob(f"{name}/pipeline/converted/*") for name in ("alone", "spread")
    )
    assert set(differing(converted, spread_converted)) <= {"warnings.json"}
    for key in ("split_rule", "counts", "times"):
        assert spread.metrics[key] == alone.metrics[key]
    assert ON_TWO_WORKERS in notes.messages
    print("The shop:", *(run.metrics["eval"]["ndcg@10"] for run in (alone, spread)))
    assert spread.metrics["eval"]["ndcg@10"] == pytest.approx(
        alone.metrics["eval"]["ndcg@10"], abs=0.002
    )


def test_category_that_only_one_worker_has_is_learned(notes, cluster, any_size, tmp_path):
    """Each file is one country's, and LightGBM would bin a column by one worker's rows."""
    files = []
    for part, brands in enumerate(("ab", "cd", "abcd")):
        table = stepped_table(300, part + 1, size=12, width=15).filter(["qid", "f1", "f2"])
        table["brand"] = [brands[row % len(brands)] for row in range(len(table))]
        table["label"] = table.brand.isin(["a", "d"]).astype(int)
        files += rankview.convert(table, tmp_path / brands, trust="brand").files
    options = {"learner": "trees", "max_trees": 40, "dask": cluster.address}
    run = rankview.run(files[:2], tmp_path / "run", eval=files[2], **options)
    assert ON_TWO_WORKERS in notes.messages
    assert run.metrics["eval"]["ndcg@10"] == pytest.approx(1)


def test_network_trains_on_a_sample_and_the_run_says_so(
    notes, cluster, any_size, tmp_path, monkeypatch
):
    monkeypatch.setattr(_spread_lists, "_SAMPLE_DOCUMENTS", 2000)
    stepped_table(500, 1, size=10, width=15).to_csv(tmp_path / "data.csv", index=False)
    options = {"learner": "blend", "epochs": 2, "max_trees": 20, "refit": False}
    run = rankview.run(tmp_path / "data.csv", tmp_path / "run", dask=cluster.address, **options)
    (of_network,) = run.metrics["learner"]["notes"]
    assert "on a sample of 20" in of_network
    assert ON_TWO_WORKERS in notes.messages


def test_local_workers_leave_lightgbms_ports_closed(notes, any_size, tmp_path):
    require_own_network()
    stepped_table(200, 1, size=10, width=15).to_csv(tmp_path / "data.csv", index=False)
    rankview.run(tmp_path / "data.csv", tmp_path / "run", dask=2, learner="trees", max_trees=20)
    assert "trees were grown on" not in notes.text
    assert "trained in this process" in notes.text


def test_job_in_a_store_is_that_on_a_disk(notes, any_size, tmp_path):
    require_own_network()
    options = write_shop(tmp_path / "shop", 900)
    training = {"learner": "trees", "max_trees": 20, "must_beat": "none"}
    with s3_server(), DaskCluster(tmp_path / "cluster") as cluster:
        for name, content in contents(tmp_path / "shop").items():
            put(f"s3://shop/raw/{name}", content)
        in_store = shop_options("s3://shop/raw") | {"dask": cluster.address}
        rankview.convert("s3://shop/raw/searches", "s3://shop/lists", **in_store)
        run = rankview.run("s3://shop/raw/searches", "s3://shop/run", **in_store, **training)
        assert not [key for key in keys("s3://shop") if ".partial" in key or "UNFINISHED" in key]
        for key in keys("s3://shop/lists"):
            (tmp_path / "fetched").mkdir(exist_ok=True)
            (tmp_path / "fetched" / key).write_bytes(read(f"s3://shop/lists/{key}"))
        on_disk = rankview.run(
            tmp_path / "shop/searches",
            tmp_path / "run",
            dask=cluster.address,
            **options,
            **training,
        )
    rankview.convert(tmp_path / "shop/searches", tmp_path / "lists", **options)
    assert differing(tmp_path / "lists", tmp_path / "fetched") == []
    assert ON_TWO_WORKERS in notes.messages
    assert run.metrics["eval"] == on_disk.metrics["eval"]


def test_steps_of_the_kfp_package_hand_their_work_to_the_cluster(notes, any_size, tmp_path):
    require_own_network()
    table = stepped_table(400, 1, size=10, width=15)
    config = rankview.convert(table, tmp_path / "lists").config
    settings = encode_settings(config=config, columns={}, evaluation=Evaluation())
    training = encode_training_settings(
        config, Training(learner="trees", max_trees=20), Evaluation()
    )
    findings, signals, model, logs, evaluation = (
        types.SimpleNamespace(path=str(tmp_path / name)) for name in "abcde"
    )
    metrics = {}
    shown = types.SimpleNamespace(log_metric=metrics.__setitem__)
    with s3_server(), DaskCluster(tmp_path / "cluster") as cluster:
        dask = cluster.address
        paths = {"train": [put("s3://shop/steps/day.csv", table.to_csv(index=False))]}
        found = _kfp_steps.find_data_for(settings, paths, 1, "none", {})
        lists = _kfp_steps.ingest(found.data, "", settings, "s3://shop/kept", dask)
        _kfp_steps.check(lists, settings, "s3://shop/kept", dask, findings)
        _kfp_steps.analyze(lists, settings, dask, signals)
        _kfp_steps.train(lists, signals, training, dask, model, logs)
        _kfp_steps.evaluate(lists, model, "", settings, dask, evaluation, shown)
    assert ON_TWO_WORKERS in notes.messages
    assert metrics["blessed"] == 1


def test_worker_that_has_other_disks_is_named(tmp_path):
    require_own_network()
    for name in ("data", "outputs"):
        (tmp_path / name).mkdir()
    stepped_table(20, 1, size=10, width=15).to_csv(tmp_path / "data/a.csv", index=False)
    for hidden, words in (("data", "does not see it"), ("outputs", "does not see this folder")):
        hide = f'mount -t tmpfs none {tmp_path / hidden} && exec "$@"'
        with DaskCluster(tmp_path / f"without-{hidden}", workers=0) as cluster:
            cluster.add_worker("apart", prefix=["unshare", "--mount", "sh", "-c", hide, "--"])
            with pytest.raises(DataError, match=f"{words}. All machines need"):
                rankview.convert(
                    tmp_path / "data", tmp_path / "outputs/lists", dask=cluster.address
                )
    assert not list((tmp_path / "outputs").iterdir())


class Killer:
    """Kills a worker once in each kind of work, while that is under way."""

    def __init__(self, cluster, monkeypatch):
        self.steps = []
        self._cluster = cluster
        results = Cluster._results
        start = Team.start

        def results_with_kill(own, tasks, title, total):
            return results(own, self._killing_after_first(tasks, title), title, total)

        def start_with_kill(team, work, *columns):
            if work is Share.add_trees and "Trees" not in self.steps:
                self.steps.append("Trees")
                threading.Timer(0.03, cluster.kill_worker).start()
            return start(team, work, *columns)

        monkeypatch.setattr(Cluster, "_results", results_with_kill)
        monkeypatch.setattr(Team, "start", start_with_kill)

    def _killing_after_first(self, tasks, title):
        for task in tasks:
            if title not in self.steps:
                self.steps.append(title)
                self._cluster.kill_worker()
            yield task


def test_kill_of_a_worker_in_each_step_changes_nothing(
    notes, cluster, any_size, tmp_path, monkeypatch
):
    options = write_shop(tmp_path, 3000, files=4) | {"history": "item_id"}
    (tmp_path / "searches/3.parquet").rename(later := tmp_path / "later.parquet")
    training = {"learner": "trees", "max_trees": 60, "must_beat": "none", "dask": cluster.address}

    def job(name):
        run = rankview.run(tmp_path / "searches", tmp_path / name, **training, **options)
        rankview.refresh(tmp_path / name, later, events=options["events"], dask=cluster.address)
        joins = {key: options[key] for key in ("documents", "join")}
        scores = rankview.score(later, tmp_path / name, dask=cluster.address, **joins)
        (converted,) = tmp_path.glob(f"{name}/pipeline/converted/*")
        return (
            contents(converted),
            run.metrics["eval"],
            run.metrics["learner"],
            scores.score.tolist(),
        )

    calm = job("calm")
    killer = Killer(cluster, monkeypatch)
    assert job("killed") == calm
    print("Killed in:", *killer.steps, sep=" | ")
    assert set(killer.steps) >= {
        *("Reading", "Reading events", "Labelling", "Shuffling", "Grouping", "Adding up"),
        *("Writing", "Checking", "Splitting", "Analyzing", "Trees", "Measuring", "Scoring"),
    }
    assert "Growing the trees lost a worker" in notes.text
    assert not residents_of(cluster)


def residents_of(cluster):
    family = [one for nanny in cluster.nannies for one in psutil.Process(nanny.pid).children(True)]
    return [one for one in family if "_resident" in " ".join(one.cmdline())]


def test_killed_driver_leaves_no_process_on_the_workers(cluster, tmp_path):
    stepped_table(4500, 1).to_parquet(tmp_path / "data.parquet")
    command = [sys.executable, "-m", "rankview", "run", "--train", tmp_path / "data.parquet"]
    with psutil.Popen([*command, "--out", tmp_path / "run", "--dask", cluster.address]) as driver:
        while len(residents := residents_of(cluster)) < 2:
            assert driver.poll() is None
            time.sleep(0.2)
        time.sleep(8)
        driver.kill()
    assert psutil.wait_procs(residents, timeout=60)[1] == []


def test_lost_scheduler_ends_the_command_with_one_line(cluster, tmp_path):
    stepped_table(4500, 1).to_parquet(tmp_path / "data.parquet")
    command = [sys.executable, "-m", "rankview", "run", "--train", tmp_path / "data.parquet"]
    command += ["--out", tmp_path / "run", "--dask", cluster.address]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        while not residents_of(cluster):
            assert driver.poll() is None
            time.sleep(0.2)
        psutil.Process(cluster.client.run_on_scheduler(os.getpid)).kill()
        notes = driver.communicate(timeout=180)[1]
    assert "Traceback" not in notes
    assert notes.splitlines()[-1].startswith("error: The connection to the Dask scheduler was lost")
