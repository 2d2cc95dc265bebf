"""Runs a compiled Kubeflow package without a cluster: each step's own command, in a new process."""

import contextlib
import graphlib
import json
import os
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

# A step gets these only from its package.
_OF_STORE = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL")
_CUT_OFF = "the pod is cut off"
ALL_POD_SETTINGS = {
    "cpu": 2,
    "memory": "4Gi",
    "disk": "50Gi",
    "retries": 3,
    "deadline": "6h",
    "node_selector": {"pool": "batch"},
    "tolerations": [
        {"key": "batch", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "spot", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
    ],
    "pull_secrets": ["registry"],
    "service_account": "ranker",
    "steps": {"train": {"memory": "16Gi", "gpus": 1}},
}
_RUN_LOCALLY = """
import json, sys
from kfp import components, local
local.init(local.SubprocessRunner(use_venv=False), pipeline_root=sys.argv[2])
components.load_component_from_file(sys.argv[1])(**json.loads(sys.argv[3]))
"""


@contextlib.contextmanager
def _metadata_server(path, is_cut_off):
    """The cluster's gRPC service. ml-metadata ships no server, so calls go on to its own store.

    While the event `is_cut_off` is set, no step can record that it has finished.
    """
    import grpc
    from ml_metadata import errors, metadata_store
    from ml_metadata.proto import metadata_store_pb2, metadata_store_service_pb2 as messages

    store = metadata_store.MetadataStore(
        metadata_store_pb2.ConnectionConfig(sqlite={"filename_uri": str(path)})
    )
    codes = {code.value[0]: code for code in grpc.StatusCode}

    class Service(grpc.GenericRpcHandler):
        def service(self, call):
            method = call.method.rpartition("/")[2]

            def answer(data, context):
                response = getattr(messages, f"{method}Response")()
                request = getattr(messages, f"{method}Request").FromString(data)
                if is_cut_off.is_set() and method == "PutExecution":
                    state = request.execution.last_known_state
                    if state == metadata_store_pb2.Execution.COMPLETE:
                        context.abort(grpc.StatusCode.PERMISSION_DENIED, _CUT_OFF)
                try:
                    store._call(method, request, response)
                except errors.StatusError as error:
                    context.abort(codes[error.error_code], str(error))
                return response.SerializeToString()

            return grpc.unary_unary_rpc_method_handler(answer)

    server = grpc.server(ThreadPoolExecutor(1), [Service()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield {"METADATA_GRPC_SERVICE_HOST": "127.0.0.1", "METADATA_GRPC_SERVICE_PORT": str(port)}
    finally:
        server.stop(0)


def _execute(python, command, work, **environment):
    assert command[0] == "python"
    result = subprocess.run(
        [python, *command[1:]],
        cwd=work,
        env={name: value for name, value in os.environ.items() if name not in _OF_STORE}
        | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-5000:]


def pod_environments(package: Path, secrets):
    """Returns what each pod of a `kfp` package asks for, from secrets by their name and key."""
    spec, *platform = yaml.safe_load_all(package.read_text())
    environments = {}
    for name, executor in spec["deploymentSpec"]["executors"].items():
        variables = {
            entry["name"]: entry["value"] for entry in executor["container"].get("env", ())
        }
        for declared in platform:
            pod = declared["platforms"]["kubernetes"]["deploymentSpec"]["executors"][name]
            for secret in pod.get("secretAsEnv", ()):
                for entry in secret["keyToEnv"]:
                    variables[entry["envVar"]] = secrets[secret["secretName"]][entry["secretKey"]]
        environments[name] = variables
    return environments


def replay_native(package: Path, work: Path, python: str, secrets=None, **parameters):
    """Runs a `kfp` package with the SDK's own local runner, which writes to `work/root`.

    That runner knows no secrets, so the steps inherit what all their pods ask for.
    """
    environment, *others = pod_environments(package, secrets).values()
    assert all(other == environment for other in others)
    environment["PATH"] = os.path.dirname(python) + os.pathsep + os.environ["PATH"]
    command = ["python", "-c", _RUN_LOCALLY, package, work / "root", json.dumps(parameters)]
    _execute(python, command, work, **environment)


def replay_v2(package: Path, work: Path, python: str, only=None, retry=False, **parameters):
    """Returns each step's output artifacts. `work/root` stands for the bucket of the root.

    With `retry`, each step that may be retried first writes its outputs and fails to report them.
    """
    job = json.loads(package.read_text())
    spec, root = job["pipelineSpec"], job["runtimeConfig"]["gcsOutputDirectory"]
    root = str(work / "root") if root.startswith("gs://") else root
    tasks = spec["root"]["dag"]["tasks"]
    parameters = job["runtimeConfig"].get("parameterValues", {}) | parameters
    order = graphlib.TopologicalSorter(
        {name: task.get("dependentTasks", []) for name, task in tasks.items()}
    )
    outputs = {}
    for name in order.static_order():
        task = tasks[name]
        component = spec["components"][task["componentRef"]["name"]]
        executor = spec["deploymentSpec"]["executors"][component["executorLabel"]]
        if "resolver" in executor or (only and name not in only):
            outputs[name] = {}  # Vertex AI answers a resolver; on a first run it finds nothing.
            continue
        inputs = task.get("inputs", {})
        artifacts = {}
        for key, source in inputs.get("artifacts", {}).items():
            origin = source["taskOutputArtifact"]
            found = outputs[origin["producerTask"]].get(origin["outputArtifactKey"])
            artifacts[key] = {"artifacts": [found] if found else []}
        made = {
            key: {
                "name": f"{name}/{key}",
                "type": declared["artifactType"],
                "uri": f"{root}/{name}/{key}",
            }
            for key, declared in component["outputDefinitions"]["artifacts"].items()
        }
        output_file = Path(root, name, "executor_output.json")
        values = {
            key: one["runtimeValue"]["constant"]
            if "runtimeValue" in one
            else parameters[one["componentInputParameter"]]
            for key, one in inputs.get("parameters", {}).items()
        }
        request = {
            "inputs": {"artifacts": artifacts, "parameterValues": values},
            "outputs": {
                "artifacts": {k: {"artifacts": [a]} for k, a in made.items()},
                "outputFile": str(output_file),
            },
        }
        container = executor["container"]
        for program in filter(
            None, [container.get("lifecycle", {}).get("preCacheCheck"), container]
        ):
            arguments = [json.dumps(request) if a == "{{$}}" else a for a in program["args"]]
            command = [*program["command"], *arguments]
            if retry and program is container and "retryPolicy" in task:
                from_driver = output_file.read_text() if output_file.exists() else "{}"
                _execute(python, command, work)
                output_file.write_text(from_driver)
            _execute(python, command, work)
            for key, returned in json.loads(output_file.read_text()).get("artifacts", {}).items():
                (artifact,) = returned["artifacts"]
                made[key].update(
                    {field: artifact[field] for field in ("uri", "metadata") if field in artifact}
                )
        outputs[name] = made
    return outputs


def replay_v1(package: Path, work: Path, python: str, only=None, retry=False, **parameters):
    """A step gets the environment that the package asks the cluster for, and no more.

    `retry` is as in `replay_v2`.
    """
    spec = yaml.safe_load(package.read_text())["spec"]
    templates = {template["name"]: template for template in spec["templates"]}
    tasks = templates[spec["entrypoint"]]["dag"]["tasks"]
    order = graphlib.TopologicalSorter({t["name"]: t.get("dependencies", []) for t in tasks})
    fields = {"metadata.labels['workflows.argoproj.io/workflow']": f"run-{uuid.uuid4().hex}"}
    is_cut_off = threading.Event()
    with _metadata_server(work / "metadata.sqlite", is_cut_off) as address:
        config_maps = {"metadata-grpc-configmap": address}
        for name in (name for name in order.static_order() if not only or name in only):
            container, environment = templates[name]["container"], {}
            for source in container.get("envFrom", ()):
                environment |= config_maps[source["configMapRef"]["name"]]
            for variable in container["env"]:
                field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
                environment[variable["name"]] = variable.get("value") or fields.get(field, "")
            command = [*container["command"], *container["args"]]
            for parameter in spec["arguments"]["parameters"]:
                placeholder = "{{inputs.parameters.%s}}" % parameter["name"]  # noqa: UP031
                value = parameters.get(parameter["name"], parameter["value"])
                command = [word.replace(placeholder, value) for word in command]
            # The image provides this file; here the root folder is not ours to write in.
            command[command.index("/mlpipeline-ui-metadata.json")] = str(work / "ui.json")
            if retry and "retryStrategy" in templates[name]:
                is_cut_off.set()
                with pytest.raises(AssertionError, match=_CUT_OFF):
                    _execute(python, command, work, **environment)
                is_cut_off.clear()
            _execute(python, command, work, **environment)
