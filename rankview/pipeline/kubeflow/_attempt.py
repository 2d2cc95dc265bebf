"""Runs one attempt at a TFX step: `python -m THIS_MODULE TFX_PROGRAM ARGUMENTS`.

A retry is given the output folders of the pod that was killed, and TFX does not empty them.
"""

import json
import runpy
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfx.dsl.io import fileio
from tfx.orchestration.portable import outputs_utils

_VERTEX_REQUEST = "--json_serialized_invocation_args"


def with_empty_outputs(command: Sequence[str]) -> list[str]:
    """Takes the command that TFX has compiled, which is `python -m TFX_PROGRAM`."""
    *python, program = command
    return [*python, __name__, program]


def _remove(folders: Iterable[str]) -> None:
    for folder in filter(fileio.isdir, folders):
        fileio.rmtree(folder)


def _empty_vertex_outputs() -> None:
    request = json.loads(sys.argv[sys.argv.index(_VERTEX_REQUEST) + 1])
    for output in request["outputs"]["artifacts"].values():
        _remove(artifact["uri"] for artifact in output["artifacts"])


def _have_launcher_empty_outputs() -> None:
    """On Argo the folders are known only once TFX's launcher has asked the metadata store."""
    make_folders = outputs_utils.make_output_dirs

    def make_empty_folders(outputs: Mapping[str, Sequence[Any]]) -> None:
        for artifacts in outputs.values():
            _remove(artifact.uri for artifact in artifacts if not artifact.is_external)
        make_folders(outputs)

    outputs_utils.make_output_dirs = make_empty_folders


if __name__ == "__main__":
    if _VERTEX_REQUEST in sys.argv:
        _empty_vertex_outputs()
    else:
        _have_launcher_empty_outputs()
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
