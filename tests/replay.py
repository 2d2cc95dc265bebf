"""Runs a compiled Kubeflow package without a cluster: each step's own command, in a new process."""

import graphlib
import json
import os
import subprocess
from pathlib import Path

import yaml

# The v1 entry point speaks to a metadata server, and ml-metadata ships none: give it SQLite.
V1_WITH_SQLITE = """
import sys
from tfx.orchestration import metadata
from tfx.orchestration.kubeflow import container_entrypoint as entry
store = metadata.sqlite_metadata_connection_config(sys.argv[1])
entry._get_metadata_connection_config = lambda _: store
entry.main(sys.argv[2:])
"""


def _execute(python, command, work, **environment):
    assert command[0] == "python"
    result = subprocess.run(
        [python, *command[1:]],
        cwd=work,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-5000:]


def replay_v2(package: Path, work: Path, python: str, only=None):
    """Returns each step's output artifacts."""
    job = json.loads(package.read_text())
    spec, root = job["pipelineSpec"], job["runtimeConfig"]["gcsOutputDirectory"]
    tasks = spec["root"]["dag"]["tasks"]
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
            key: p["runtimeValue"]["constant"] for key, p in inputs.get("parameters", {}).items()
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
            _execute(python, [*program["command"], *arguments], work)
            for key, returned in json.loads(output_file.read_text()).get("artifacts", {}).items():
                (artifact,) = returned["artifacts"]
                made[key].update(
                    {field: artifact[field] for field in ("uri", "metadata") if field in artifact}
                )
        outputs[name] = made
    return outputs


def replay_v1(package: Path, work: Path, python: str):
    spec = yaml.safe_load(package.read_text())["spec"]
    templates = {template["name"]: template for template in spec["templates"]}
    tasks = templates[spec["entrypoint"]]["dag"]["tasks"]
    for name in graphlib.TopologicalSorter(
        {t["name"]: t.get("dependencies", []) for t in tasks}
    ).static_order():
        container = templates[name]["container"]
        assert container["command"] == [
            "python",
            "-m",
            "tfx.orchestration.kubeflow.container_entrypoint",
        ]
        arguments = container["args"]
        for parameter in spec["arguments"]["parameters"]:
            placeholder = "{{inputs.parameters.%s}}" % parameter["name"]  # noqa: UP031
            arguments = [
                argument.replace(placeholder, parameter["value"]) for argument in arguments
            ]
        arguments += ["--metadata_ui_path", str(work / "ui.json")]
        command = ["python", "-c", V1_WITH_SQLITE, str(work / "metadata.sqlite"), *arguments]
        _execute(python, command, work, WORKFLOW_ID="replay")
