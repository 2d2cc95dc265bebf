"""Builds the Dockerfile for this stack, and runs a compiled step in it: `make test-image`."""

import functools
import importlib.metadata
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
import pytest
import yaml

import rankview
from rankview.pipeline import compile_pipeline
from tests.support.environment import ROOT
from tests.support.synthetic import plain_table

pytestmark = pytest.mark.slow
IS_FULL = importlib.metadata.version("kfp").startswith("1.")
# Beam's boot program is only in its image. Like this, it starts the `python` of the PATH.
STAND_IN_FOR_BOOT = '#!/bin/sh\nexec python "$@"\n'


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Builds a target, and returns the start of a command that runs in it with /data mounted."""
    folder = tmp_path_factory.mktemp("image")
    storage = ["--root", folder / "images", "--runroot", folder / "run"]
    (policy := folder / "policy.json").write_text(
        '{"default": [{"type": "insecureAcceptAnything"}]}'
    )
    local = ["--signature-policy", policy]

    def buildah(*arguments):
        environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        return subprocess.check_output(
            ["buildah", *storage, *arguments], env=environment, text=True
        ).strip()

    base = folder / "base"
    packages = "ca-certificates,python3-venv,python3-dev,libsqlite3-0"
    subprocess.run(
        ["debootstrap", "--variant=minbase", f"--include={packages}", "bookworm", base], check=True
    )
    trusted = "etc/ssl/certs/ca-certificates.crt"  # So that pip trusts what this machine does.
    shutil.copy(f"/{trusted}", base / trusted)
    (base / "etc/pip.conf").write_text(f"[global]\ncert = /{trusted}\n")
    if IS_FULL:  # Debian has no Python 3.10, so the base gets the one that runs this test.
        shutil.copytree(
            sys.base_prefix,
            base / sys.base_prefix.lstrip("/"),
            symlinks=True,
            ignore=shutil.ignore_patterns("site-packages", "test"),
        )
        (base / "usr/local/bin/python3").symlink_to(Path(sys.base_prefix, "bin/python3"))
        for parent in Path(sys.base_prefix.lstrip("/")).parents:
            (base / parent).chmod(0o755)
    empty = buildah("from", "scratch")
    buildah("copy", empty, base, "/")
    buildah("commit", *local, "--rm", empty, "localhost/base")
    (boot := folder / "boot").write_text(STAND_IN_FOR_BOOT)
    boot.chmod(0o755)
    empty = buildah("from", "scratch")
    buildah("copy", empty, boot, "/opt/apache/beam/boot")
    buildah("commit", *local, "--rm", empty, "localhost/beam")
    arguments = [
        "--layers",
        "--build-arg=BASE=localhost/base",
        "--build-arg=BEAM=localhost/beam",
        f"--build-arg=STACK={'full' if IS_FULL else 'current'}",
    ]

    @functools.cache
    def container_of(*target):
        name = "-".join(["localhost/ranker", *target[1:]])
        buildah("build", *local, "--pull=never", *arguments, *target, "--tag", name, ROOT)
        return buildah("from", *local, "--pull=never", name)

    def command_in(data, *target):
        container = container_of(*target)
        described = json.loads(buildah("inspect", container))["OCIv1"]["config"]
        run = ["buildah", *storage, "run", "--isolation=chroot", "--volume", f"{data}:/data"]
        return [*run, container, "--", *described.get("Entrypoint", ())]

    yield command_in
    buildah("rm", "--all")
    buildah("rmi", "--all", "--force")
    shutil.rmtree(base)


@pytest.fixture(scope="module")
def in_image(build):
    return lambda data, *command: subprocess.check_output([*build(data), *command], text=True)


@pytest.fixture
def data(tmp_path):
    plain_table().to_csv(tmp_path / "a.csv", index=False)
    config = rankview.convert(tmp_path / "a.csv", tmp_path / "lists").config
    target = "vertex" if IS_FULL else "kfp"
    compile_pipeline(
        "/data/a.csv",
        config,
        image="ranker",
        pipeline_root="gs://shop/root",
        target=target,
        out=tmp_path / "package",
    )
    tmp_path.chmod(0o777)
    return tmp_path


def test_whole_job_runs_as_the_ordinary_user(in_image, data):
    assert "Blessed" in in_image(
        data, "rankview", "run", "--train", "/data/a.csv", "--out", "/data/run"
    )
    assert (data / "run/report.html").stat().st_uid == 1000


def test_compiled_step_runs_with_its_exact_command(in_image, data):
    package = next(yaml.safe_load_all((data / "package").read_text()))
    spec = package.get("pipelineSpec", package)

    def run_step(name, executor, output, **values):
        constants = spec["root"]["dag"]["tasks"][name]["inputs"]["parameters"]
        values |= {
            key: one["runtimeValue"]["constant"]
            for key, one in constants.items()
            if "runtimeValue" in one
        }
        declared = spec["components"][spec["root"]["dag"]["tasks"][name]["componentRef"]["name"]][
            "outputDefinitions"
        ]
        artifacts = {
            key: {
                "artifacts": [{"name": key, "type": one["artifactType"], "uri": f"/data/{key}-out"}]
            }
            for key, one in declared.get("artifacts", {}).items()
        }
        request = {
            "inputs": {"parameterValues": values},
            "outputs": {"artifacts": artifacts, "outputFile": f"/data/{output}"},
        }
        container = spec["deploymentSpec"]["executors"][executor]["container"]
        for program in filter(
            None, [container.get("lifecycle", {}).get("preCacheCheck"), container]
        ):
            arguments = [
                json.dumps(request) if word == "{{$}}" else word for word in program["args"]
            ]
            in_image(data, *program["command"], *arguments)
        return json.loads((data / output).read_text()).get("parameterValues")

    if IS_FULL:
        run_step("ExampleGen", "ExampleGen_executor", "imported.json", input_base="/data/")
    else:
        paths = {"train": ["/data/a.csv"], "eval": [], "test": []}
        found = run_step(
            "find-data",
            "exec-find-data",
            "found.json",
            **paths,
            spans=1,
            serving_dir="/data/serving",
        )
        del found["served"]
        places = {"serving_dir": "/data/serving", "lists_dir": "/data/lists-out", "dask": ""}
        run_step("ingest", "exec-ingest", "imported.json", **found, **places)
    shards = list(data.glob("*-out/**/*.gz"))
    assert len(list(rankview.read_lists(shards))) == 60
    assert {shard.stat().st_uid for shard in shards} == {1000}


@pytest.mark.skipif(not IS_FULL, reason="the scoring image is the same for both stacks")
def test_scoring_image_answers_a_request_as_the_model_does(build, data):
    run = rankview.run(data / "a.csv", data / "run", learner="trees", max_trees=20)
    subprocess.run(["chmod", "-R", "a+rX", data], check=True)
    documents = [{"a": 1.5, "b": 0.5}, {"a": -1.0, "b": 0.0}]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [
        *build(data, "--target", "scoring"),
        "/data/run/serving",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/models/ranker:predict",
        json.dumps({"instances": [{"documents": documents}]}).encode(),
    )
    service = subprocess.Popen(command, start_new_session=True)
    try:
        while not is_listening(port):
            assert service.poll() is None
            time.sleep(0.2)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            (prediction,) = json.load(answer)["predictions"]
    finally:
        for process in psutil.Process(service.pid).children(recursive=True):
            process.send_signal(signal.SIGTERM)
        service.wait(60)
    assert prediction == pytest.approx(rankview.load_model(run).score(documents).tolist())


@pytest.mark.skipif(not IS_FULL, reason="only the TFX packages use Beam")
def test_beam_worker_starts_as_root_with_our_packages(build, tmp_path):
    code = (
        "import apache_beam.runners.worker.sdk_worker_main, os, rankview.components\n"
        "print(os.getuid(), rankview.__version__)"
    )
    command = [*build(tmp_path, "--target", "beam-worker"), "-c", code]
    assert subprocess.check_output(command, text=True).split() == ["0", rankview.__version__]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
