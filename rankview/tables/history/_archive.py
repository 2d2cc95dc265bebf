"""The counts as a file: a NumPy archive with a header in JSON."""

import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rankview import storage
from rankview.errors import DataError
from rankview.features import FeatureConfig, History, Recent, histories_of
from rankview.records import Column, splits_of
from rankview.tables._values import to_column
from rankview.tables.history._counts import Counts, from_third_release, source_of
from rankview.tables.history._ledger import Ledger
from rankview.tables.history._tally import Tally
from rankview.tables.history._traffic import Traffic
from rankview.tables.history.recent._recent_clicks import RecentClicks

_FORMAT_VERSION = 2  # Version 0.3 wrote 1.
_LEDGER_ARRAYS = ("hashes", "seconds", "grades")


class Header(NamedTuple):
    """What a file of counts says of itself."""

    histories: list[History]
    recents: list[Recent]
    latest_time: float
    span: int | None
    each_tag: bool

    @property
    def order(self) -> tuple[float, int]:
        return self.latest_time, self.span or 0

    def covers(self, config: FeatureConfig) -> bool:
        """Tells whether the counts have all that a config's histories need."""
        stored = [*self.histories, *self.recents]
        return all(source_of(wanted, stored) for wanted in histories_of(config))


def save_counts(counts: Counts, path: str) -> None:
    header = {
        "version": _FORMAT_VERSION,
        "histories": [history._asdict() for history in counts.tallies],
        "recents": [recent._asdict() for recent in counts.recents],
        "latest_time": counts.latest_time,
        "span": counts.span,
        "each_tag": counts.each_tag,
        "step_seconds": counts.step_seconds,
        "last_step": counts.last_step,
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "traffic/days": counts.traffic.steps,
        "traffic/sums": counts.traffic.sums,
    }
    arrays |= {f"ledger/{name}": part for name, part in counts.ledger._asdict().items()}
    for number, tally in enumerate(counts.tallies.values()):
        arrays[f"{number}/hashes"] = tally.hashes
        arrays[f"{number}/days"] = tally.steps
        arrays[f"{number}/sums"] = tally.sums.astype(np.float32)
        arrays[f"{number}/times"] = tally.times
        for part, texts in enumerate(tally.texts):
            column = to_column(texts)
            ends = np.asarray(column.text_ends)
            arrays[f"{number}/text{part}"] = column.values[ends[0] : ends[-1]]
            arrays[f"{number}/lengths{part}"] = np.diff(ends).astype(np.uint32)
    for number, (recent, clicks) in enumerate(counts.recents.items()):
        arrays |= {
            f"recent{number}/{name}": part for name, part in clicks.to_arrays(recent).items()
        }
    content = io.BytesIO()
    np.savez(content, **arrays)  # Hashes hardly compress, and trying would slow each refresh.
    storage.write_bytes(path, content.getvalue())


def load_counts(path: str) -> Counts:
    with _opened(path) as (stored, arrays):
        header = _header_of(stored)
        tallies = {
            history: _read_tally(arrays, number, history, has_times=stored["version"] > 1)
            for number, history in enumerate(header.histories)
        }
        sums = (arrays["traffic/days"], arrays["traffic/sums"])
        if stored["version"] == 1:
            traffic = Traffic(Traffic.step_seconds, *sums)
            return from_third_release(tallies, traffic, header.latest_time, header.span)
        hashes, seconds, grades = (arrays[f"ledger/{name}"] for name in _LEDGER_ARRAYS)
        return Counts(
            tallies,
            Traffic(stored["step_seconds"], *sums),
            header.latest_time,
            stored["last_step"],
            Ledger(hashes, seconds, grades, float(arrays["ledger/forgotten"])),
            {
                recent: RecentClicks.from_arrays(arrays, f"recent{number}/", recent)
                for number, recent in enumerate(header.recents)
            },
            header.span,
            header.each_tag,
        )


def read_header(path: str) -> Header:
    with _opened(path) as (stored, _):
        return _header_of(stored)


def _header_of(stored: dict[str, Any]) -> Header:
    histories = [
        History(tuple(history["keys"]), tuple(history["half_lives"]))
        for history in stored["histories"]
    ]
    recents = [
        Recent(
            tuple(recent["user"]),
            tuple(recent["past_ids"]),
            recent["document"],
            tuple(recent["attributes"]),
        )
        for recent in stored.get("recents", ())
    ]
    each_tag = stored.get("each_tag", False)
    return Header(histories, recents, stored["latest_time"], stored["span"], each_tag)


def _read_tally(
    arrays: Mapping[str, np.ndarray], number: int, history: History, has_times: bool
) -> Tally:
    texts = [
        _as_texts(arrays[f"{number}/text{part}"], arrays[f"{number}/lengths{part}"])
        for part in range(len(history.keys))
    ]
    hashes, steps, sums = (arrays[f"{number}/{name}"] for name in ("hashes", "days", "sums"))
    tally = Tally(hashes, steps, sums, texts)
    return tally._replace(times=arrays[f"{number}/times"]) if has_times else tally


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    try:
        with storage.open_read(path) as file, np.load(file) as arrays:
            stored = json.loads(arrays["header"].tobytes())
            if stored["version"] <= _FORMAT_VERSION:
                yield stored, arrays
                return
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise DataError(f"{path}: the counts are damaged. Copy the file again.") from None
    raise DataError(f"{path}: the counts are from a later release. Upgrade Rankview.")


def _as_texts(text: np.ndarray, lengths: np.ndarray) -> pa.Array:
    texts = Column(text, None, splits_of(lengths)).flat_arrow()
    texts.validate(full=True)
    return texts
