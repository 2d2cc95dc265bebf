"""What the first lines of a delimited file tell about it."""

import csv
import re
from collections.abc import Sequence

from rankview.features import LABEL_NAMES, QUERY_NAMES, first_present, folded


def cells_of(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\0", "")], delimiter=separator), [])


def find_header(
    head: list[str], key_names: Sequence[str], separators: str
) -> tuple[int, str, bool]:
    """The line that names a key column, its separator, and True. Or else the first widest line."""
    keys = set(map(folded, key_names))
    candidates = []
    for number, line in enumerate(head):
        letters = re.sub(r"[\s_-]+", "", line.casefold())
        may_have_key = any(re.sub(r"[\s_-]+", "", key) in letters for key in keys)
        for separator in separators:
            cells = cells_of(line, separator)
            filled = [cell.strip() for cell in cells if cell.strip()]
            has_key = may_have_key and len(filled) > 1 and not keys.isdisjoint(map(folded, filled))
            candidates.append((has_key, len(filled) if has_key else len(cells), -number, separator))
    has_key, _, number, separator = max(candidates, key=lambda candidate: candidate[:3])
    # A data row can repeat a key's name too; the header is the first such line of full width.
    width = len(cells_of(head[-number], separator))
    firsts = [-n for key, count, n, s in candidates if key and s == separator and 2 * count > width]
    return min(firsts, default=-number), separator, has_key


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?", cell))


def looks_like_data(cells: list[str], has_key: bool) -> bool:
    """Whole numbers can name columns, as they do in a LibSVM file that was saved as a table."""
    numbers = list(filter(is_number, cells))
    if not numbers or _counts_up(numbers):
        return False
    if not has_key:
        return True
    is_odd = len(numbers) == len(cells) or not all(map(str.isdecimal, numbers))
    return is_odd and not first_present((*QUERY_NAMES, *LABEL_NAMES, "query"), cells)


def _counts_up(numbers: list[str]) -> bool:
    values = [int(number) for number in numbers if number.isdecimal() and len(number) < 10]
    return len(values) == len(numbers) > 1 and values == list(
        range(values[0], values[0] + len(values))
    )


def quotes_are_sound(lines: list[str]) -> bool:
    cells = (cell for line in lines for cell in line.rstrip("\r\n").split("\t"))
    return not any(re.match(r'"(?:[^"]|"")*"[^"]', cell) for cell in cells if cell.startswith('"'))


def has_decimal_comma(lines: list[str], separator: str) -> bool:
    """Never in a file that also has decimal points: there "38,40" is something else."""
    text = "\n".join(cell.strip() for line in lines for cell in cells_of(line, separator))

    def has(mark: str, unless_thousands: bool) -> bool:
        guard = r"(?![-+]?[1-9]\d{0,2}[,.]\d{3}$)" * unless_thousands
        return bool(re.search(rf"^{guard}[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?$", text, re.M))

    if has(".", unless_thousands=True):
        return False
    return has(",", unless_thousands=True) or (
        separator == ";" and not has(".", unless_thousands=False)
    )
