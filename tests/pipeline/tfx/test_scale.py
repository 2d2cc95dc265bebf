"""Several Beam workers and several training workers, all on loopback: `make test-scale`."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest

pytest.importorskip("tfx")

from tfx.dsl.components.common.importer import Importer
from tfx.types import standard_artifacts

import rankview
from rankview.components import RankingExampleGen, RankingScorer
from rankview.pipeline import run
from tests.support.synthetic import plain_table
from tests.support.tfx_runs import run_steps

pytestmark = pytest.mark.slow
TRAINING = rankview.Training(epochs=5)
PROCESSES = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scale")
    for seed in (0, 1):
        rankview.convert(plain_table(seed=seed), folder / f"data/part-{seed}")
    return folder


@pytest.fixture(scope="module")
def alone(folder):
    return run(folder / "data/*", folder / "alone", training=TRAINING, engine="tfx")


@pytest.fixture
def job_service():
    port = free_port()
    script = f"""
from apache_beam.runners.portability import local_job_service
import threading
local_job_service.LocalJobServicer().start_grpc_server({port})
threading.Event().wait()
"""
    with subprocess.Popen([sys.executable, "-c", script]) as server:
        try:
            for _ in range(120):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            yield [
                "--runner=PortableRunner",
                f"--job_endpoint=localhost:{port}",
                "--environment_type=LOOPBACK",
            ]
        finally:
            server.kill()


def test_worker_processes_give_the_same_model(folder, alone):
    result = run(folder / "data/*", folder / "processes", training=TRAINING, beam_args=PROCESSES)
    assert result.metrics["history"] == alone.metrics["history"]
    assert result.model


def test_portable_job_service_gives_the_same_model(folder, alone, job_service):
    result = run(folder / "data/*", folder / "portable", training=TRAINING, beam_args=job_service)
    assert result.metrics["history"] == alone.metrics["history"]
    assert result.model


def test_tables_are_grouped_and_scored_in_worker_processes(folder, alone, tmp_path):
    table = plain_table(seed=5)
    table.to_csv(tmp_path / "new.csv", index=False)
    source = RankingExampleGen(tmp_path / "new.csv", alone.config)
    model = Importer(
        str(next(folder.glob("alone/pipeline/Trainer/model/*"))), standard_artifacts.Model
    )
    scorer = RankingScorer(source.outputs["examples"], model.outputs["result"])
    run_steps(
        tmp_path, source, model, scorer, beam_args=[*PROCESSES, "--sdk_container_image=unused"]
    )
    lines = [
        line
        for path in tmp_path.glob("RankingScorer/scores/*/*/*.csv")
        for line in path.read_text().split()[1:]
    ]
    scores = sorted(float(line.split(",")[2]) for line in lines)
    assert scores == pytest.approx(sorted(rankview.score(table, alone.model).score), abs=1e-6)


WORKER = """
import glob, json, sys
from tfx.types import standard_artifacts as types
from rankview import FeatureConfig, Evaluation, Training
from rankview.options import encode_settings
from rankview.pipeline.tfx._executors import Trainer

def artifact(kind, uri):
    one = kind()
    one.uri = uri
    return [one]

run, out = sys.argv[1:]
examples = artifact(types.Examples, *glob.glob(f"{run}/pipeline/ExampleGen/examples/*"))
examples[0].split_names = '["train", "eval"]'
graph = artifact(types.TransformGraph, *glob.glob(f"{run}/pipeline/Transform/transform_graph/*"))
schema = artifact(types.Schema, *glob.glob(f"{run}/pipeline/SchemaGen/schema/*"))
config = FeatureConfig.load(f"{run}/features.yaml")
settings = encode_settings(config=config, training=Training(epochs=10), evaluation=Evaluation())
Trainer().Do(
    {"examples": examples, "transform_graph": graph, "schema": schema},
    {"model": artifact(types.Model, f"{out}/model"), "model_run": artifact(types.ModelRun, out)},
    {"custom_config": json.dumps({"settings": settings})},
)
"""


def test_two_training_workers_share_the_lists_and_export_one_model(folder, alone, tmp_path):
    cluster = {"worker": [f"localhost:{free_port()}" for _ in range(2)]}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, folder / "alone", tmp_path / str(index)],
            env=os.environ
            | {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": index}}
                )
            },
            stdout=subprocess.PIPE,
            text=True,
        )
        for index in range(2)
    ]
    try:
        counts = [int(worker.communicate(timeout=400)[0].split()[-2]) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0]
    assert sum(counts) == 120 - alone.metrics["counts"]["eval"]["lists"]
    assert abs(counts[0] - counts[1]) <= 2
    (graph,) = tmp_path.glob("*/model/*/saved_model.pb")
    table = plain_table(seed=9)
    assert rankview.score(table, graph.parent).score.corr(table.a + table.b) > 0.8
