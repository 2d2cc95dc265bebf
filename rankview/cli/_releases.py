"""The commands for what is served: versions, refresh and rollback."""

import os
from typing import Any

from rankview.cli import _display
from rankview.cli._options import INPUTS, JSON, Arguments, column_options, command, values_of
from rankview.cluster import DASK
from rankview.errors import first_few, plural
from rankview.options import (
    COUNT,
    SWITCH,
    Option,
)

_RUN = Option(
    "run",
    "a run's folder, a pipeline's root, or a serving folder",
    metavar="RUN",
    is_positional=True,
)


@command(_RUN, JSON)
def versions(arguments: Arguments) -> None:
    """List what was pushed, when, on which data and with what result."""
    from rankview.pipeline import versions

    pushed = versions(arguments.run)
    if arguments.json:
        _display.show_json(pushed)
        return
    rows = [["version", "pushed (UTC)", "status", "eval result", "lists", "data"]]
    _display.show(_display.table(rows + [_row(version) for version in pushed]))


def _row(version: dict[str, Any]) -> list[str]:
    time = (version["pushed"] or "-").replace("T", " ").removesuffix("+00:00")
    status = version["status"]
    if version["copy_of"]:
        status += f", a copy of {version['copy_of']}"
    if version["refresh_of"]:
        status = f"{version['status']}, {version['refresh_of']} with other counts"
    result = f"{version['value']:.4f} {version['metric']}" if version["metric"] else "-"
    lists = f"{version['lists']:,}" if version["lists"] else "-"
    data = first_few(version["data"], 2) if version["data"] else "-"
    if version["spans"]:
        data += f", spans {version['spans'][0]} to {version['spans'][-1]}"
    if version["period"]:
        data += f", {version['period']}"
    return [version["version"], time, status, result, lists, data]


_REFRESHING = (
    Option("keep", "keep only N models and N refreshed versions (default: as the run)", COUNT),
    DASK,
    *column_options(),
)


@command(_RUN, INPUTS, *_REFRESHING)
def refresh(arguments: Arguments) -> None:
    """Count new logs, and push the served model with the new counts."""
    from rankview.pipeline import refresh

    done = refresh(arguments.run, arguments.paths, **values_of(arguments, _REFRESHING))
    counted = f"Counted {plural(done.lists, 'new list')} and {plural(done.clicks, 'new click')}."
    if done.known_lists:
        counted += f" Known already: {plural(done.known_lists, 'list')}."
    _display.show(f"{counted} The counts run up to {done.latest}.")
    _display.show(f"Model:  {done.model}" if done.is_pushed else "Nothing was pushed.")


@command(
    _RUN,
    Option("to", "(default: the one before the served model)", metavar="VERSION"),
    Option("old_counts", "go back to that version's past clicks too", SWITCH, False),
)
def rollback(arguments: Arguments) -> None:
    """Serve an earlier version again, and delete nothing."""
    from rankview.pipeline import rollback, versions

    copy = rollback(arguments.run, to=arguments.to, old_counts=arguments.old_counts)
    *earlier, served = versions(arguments.run)
    original = arguments.to or served["copy_of"]
    _display.show(f"Version {original} is served again, as version {os.path.basename(copy)}.")
    withdrawn = [version["version"] for version in earlier if version["status"] == "withdrawn"]
    if withdrawn:
        _display.show(f"Withdrawn, and not to be pushed again: {first_few(withdrawn)}.")
