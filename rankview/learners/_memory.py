"""Amounts of memory: as users write them, and as this machine or container has them."""

import os
import pathlib
import re

from rankview.errors import UsageError

_UNITS = "KMGT"
# A container's limit, under version 2 and version 1 of cgroups.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def parse_bytes(name: str, amount: object) -> int:
    """Returns the bytes in `8Gi`, `1.5GB` or `500M`. `name` is the option, for a message."""
    match = re.fullmatch(rf"(\d+\.?\d*) ?([{_UNITS}])(i?)B?", str(amount), re.I)
    if not match or not float(match[1]):
        raise UsageError(f"{name} is written as in 8Gi or 500M, got {amount!r}.")
    number, unit, is_binary = match.groups()
    base = 1024 if is_binary else 1000
    return round(float(number) * base ** (_UNITS.index(unit.upper()) + 1))


def tree_bytes(asked: str | None, limit: int | None = None) -> int:
    """Returns the room for the trees' data: what was asked for, or else half of what there is."""
    if asked:
        return parse_bytes("tree_memory", asked)
    return min(usable_bytes(), limit or usable_bytes()) // 2


def usable_bytes() -> int:
    """Returns the machine's memory, or the container's limit if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in map(pathlib.Path, _LIMIT_FILES):
        if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdecimal():
            limits.append(int(text))
    return min(limits)
