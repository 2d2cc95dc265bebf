"""The input files of a local run, by span."""

import itertools
import re
from collections.abc import Iterable

from rankview import storage
from rankview.errors import DataError, UsageError
from rankview.storage import find_files, matching_files, note_skipped

Groups = dict[str, list[str]]  # The files of train, eval and test.
Window = dict[int | None, Groups]

_HELD_OUT = {"eval", "test", "dev", "val", "vali", "valid", "validation", "holdout"}
_SPAN = re.compile(r"\{SPAN(?::\d+)?\}")


def check_spans(paths: Groups, spans: int) -> bool:
    """Whether the paths have spans."""
    marked = [bool(_SPAN.search(path)) for found in paths.values() for path in found]
    if any(marked) and not all(marked):
        raise UsageError("Put {SPAN} in every path or in none.")
    if spans < 1 or (spans > 1 and not any(marked)):
        raise UsageError(
            "--spans must be 1 or more, and needs {SPAN} in every path: data/day-{SPAN}."
        )
    return any(marked)


def find_window(paths: Groups, spans: int) -> Window:
    """The files of the latest spans, or all files under None if the paths have no spans."""
    paths = {group: found for group, found in paths.items() if found or group == "train"}
    if not check_spans(paths, spans):
        for folder in filter(storage.is_folder, paths["train"]):
            names = {name.lower() for name in storage.names_in(folder)}
            if "train" in names and (held_out := sorted(names & _HELD_OUT)):
                raise UsageError(
                    f"{folder} has the subfolders train and {held_out[0]}, and both would be "
                    "trained on. Name them one by one, with --train, --eval and --test."
                )
        return {None: {group: find_files(found) for group, found in paths.items()}}
    by_pattern = {path: _span_files(path) for found in paths.values() for path in found}
    latest = sorted(by_pattern[paths["train"][0]])[-spans:]
    for pattern, files in by_pattern.items():
        for span in (span for span in latest if span not in files):
            raise DataError(
                f"{pattern}: no file matches for span {span}. Add it, or check the path."
            )
    return {
        span: {
            group: [file for pattern in patterns for file in by_pattern[pattern][span]]
            for group, patterns in paths.items()
        }
        for span in latest
    }


def _span_files(pattern: str) -> dict[int, list[str]]:
    before, *after = _SPAN.split(storage.absolute(pattern))

    def expression(glob: str) -> str:
        wild = {"**": ".*?", "*": "[^/]*?", "?": "[^/]"}
        parts = re.split(r"(\*\*|[*?]|\[[^]]+\])", glob)
        return "".join(
            wild.get(p, p.replace("[!", "[^")) if at % 2 else re.escape(p)
            for at, p in enumerate(parts)
        )

    whole = expression(before) + r"(\d+)" + r"\1".join(f"(?:{expression(part)})" for part in after)
    spans: dict[int, list[str]] = {}
    skipped: list[str] = []
    for path in matching_files("*".join([before, *after]), skipped):
        # Up to a folder's name: day-1 is a span, and day-1.old is not.
        if number := re.match(whole + r"(?:$|/|(?<=/))", path):
            spans.setdefault(int(number[1]), []).append(path)
        else:
            skipped.append(path)
    note_skipped(skipped)
    if not spans:
        raise DataError(f"{pattern}: no file matches. Check the path.")
    return spans


def joined(spans: Iterable[Groups]) -> Groups:
    groups: Groups = {}
    for group, files in itertools.chain.from_iterable(one.items() for one in spans):
        groups.setdefault(group, []).extend(files)
    return groups
