"""Runs a command in a process that dies at a chosen one of its changes to a folder."""

import multiprocessing
import os
import sys
from typing import NamedTuple

KILLED = 137
_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink", "os.link"}

# Each command is forked from a process that has imported these, and has started no threads.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *("lightgbm", "pandas", "matplotlib.figure", "rankview.cli"),
        *("rankview.pipeline.local._direct_engine", "rankview.exports.saved_model._module"),
    ]
)


class Ending(NamedTuple):
    status: int
    output: str
    changes: int


def _is_change(event, arguments, folder):
    if event == "open":
        is_writing = arguments[2] & (os.O_WRONLY | os.O_RDWR)
        return is_writing and str(arguments[0]).startswith(folder)
    # Within a folder that is being deleted, paths are relative.
    return event in _CHANGES and (folder in str(arguments) or not os.path.isabs(arguments[0]))


def _run(arguments, folder, log, fatal_change, changes):
    from rankview.cli import main

    def count(event, event_arguments):
        if _is_change(event, event_arguments, folder):
            changes.value += 1
            if changes.value == fatal_change:
                os._exit(KILLED)

    with open(log, "w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.addaudithook(count)
    sys.exit(main(arguments))


def run_command(arguments, folder, log, fatal_change=None):
    changes = _PROCESSES.RawValue("i", 0)
    arguments = [str(argument) for argument in arguments]
    process = _PROCESSES.Process(
        target=_run, args=(arguments, str(folder), log, fatal_change, changes)
    )
    process.start()
    process.join()
    return Ending(process.exitcode, log.read_text(), changes.value)
