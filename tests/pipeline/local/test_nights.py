"""A seeded simulation of nightly operation, with odd rows, kills and rollbacks."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import rankview
from rankview.exports import COUNTS_FOLDER
from rankview.releases._soundness import damage_of
from rankview.serving import newest_version
from rankview.tables import load_counts
from tests.support.event_logs import DAY, FIRST_SECOND, shown_documents
from tests.support.kills import KILLED, run_command

pytestmark = pytest.mark.trains

OPTIONS = ["--spans", 3, "--history", "item", "--engine", "direct", "--learner", "trees"]
OPTIONS += ["--max-trees", 8, "--tolerance", 0.1]
TEN_YEARS = 3650 * DAY


def with_first(table, column, value):
    return table.assign(**{column: table[column].astype(object).mask(table.index == 0, value)})


ODDITIES = {
    "blank": lambda table: with_first(table, "year", None),
    "blank key": lambda table: with_first(table, "item", None).astype({"item": float}),
    "fraction": lambda table: with_first(table, "year", 1999.5),
    "new category": lambda table: with_first(table, "kind", "new"),
    "NUL": lambda table: with_first(table, "kind", "a\0b"),
    "new column": lambda table: table.assign(extra=table.noise * 2),
    "stray time": lambda table: table.assign(time=table.time + TEN_YEARS * (table.index < 4)),
}


def log_of_day(day):
    table = shown_documents(searches=80, days=1, seed=day).drop(columns="user_id")
    item = table.doc_id.str[1:].astype(int)
    kind = np.where(item % 2, "odd", "even")
    return table.assign(time=table.time + day * DAY, item=item, year=1990 + item, kind=kind)


class Shop:
    """Writes a log each day, runs commands, and checks what is served after each."""

    def __init__(self, folder, seed):
        self.folder = folder
        self.out = folder / "out"
        self.random = np.random.default_rng(seed)
        self.days = []
        self.newest = 0
        self.counted_days = 0
        self.changes = {}
        self.seen = Counter()

    def write_day(self, oddity):
        table = log_of_day(len(self.days))
        table = ODDITIES[oddity](table) if oddity else table
        path = self.folder / f"logs/day-{len(self.days)}/log.parquet"
        path.parent.mkdir(parents=True)
        table.infer_objects().to_parquet(path)
        self.days.append(table)

    def run(self, *options, is_killed=False):
        arguments = ["run", "--train", self.folder / "logs/day-{SPAN}", "--out", self.out]
        ending, is_changed = self._command([*arguments, *OPTIONS, *options], is_killed)
        if ending.status != KILLED:
            assert "error:" not in ending.output, ending.output
            assert "cannot read" not in ending.output, ending.output
            assert ("Blessed" in ending.output) == (ending.status == 0), ending.output
        if is_changed:
            assert "--no-push" not in options
            self.counted_days = len(self.days)
        elif ending.status == 0 and "--no-push" not in options:
            assert self.counted_days == len(self.days), ending.output  # It was pushed before.
        self._check_served()

    def roll_back(self, is_killed):
        ending, is_changed = self._command(["rollback", self.out], is_killed)
        assert is_changed or ending.status != 0
        assert "damaged" not in ending.output, ending.output
        self._check_served()

    def _command(self, arguments, is_killed):
        name = arguments[0]
        # The push and the tidying come last, so most kills do.
        share = self.random.random() ** 0.5
        fatal_change = 1 + int(share * self.changes.get(name, 10)) if is_killed else None
        ending = run_command(arguments, self.out, self.folder / "output", fatal_change)
        assert "Traceback" not in ending.output, ending.output
        assert ending.status in (0, 1, KILLED), ending.output
        if ending.status == 0:
            self.changes[name] = ending.changes

        served = newest_version(str(self.out / "serving"))
        newest = int(served.rpartition("/")[2]) if served else 0
        is_changed = newest != self.newest
        assert newest >= self.newest
        assert not (is_changed and ending.status == 1), ending.output
        self.newest = newest
        self.seen[name, ending.status, is_changed] += 1
        return ending, is_changed

    def _check_served(self):
        if not self.newest:
            return
        served = self.out / f"serving/{self.newest}"
        highest = max(int(path.name) for path in served.parent.glob("[0-9]*"))
        assert highest == self.newest  # TF Serving takes the highest number.
        assert damage_of(str(served)) is None
        documents = self.days[-1].tail(4).assign(extra=0.0).to_dict("records")
        assert np.isfinite(rankview.load_model(self.out).score(documents)).all()

        counts = load_counts(str(served / COUNTS_FOLDER / "history.npz"))
        tally, _ = counts.as_of_end(*counts.tallies)
        stored = dict(zip(tally.texts[0].to_pylist(), tally.sums[:, -1, :2]))
        expected = recount(pd.concat(self.days[: self.counted_days]))
        assert stored.keys() == expected.keys()
        for item, views_and_clicks in expected.items():
            np.testing.assert_allclose(stored[item], views_and_clicks, rtol=1e-4)


def recount(table):
    """Returns each item's views and clicks under a half-life of a year, without stray times."""
    table = table[table.time < FIRST_SECOND + TEN_YEARS].dropna(subset="item")
    days = (table.time - FIRST_SECOND) // DAY
    views = 0.5 ** ((days.max() - days) / 365)
    sums = pd.DataFrame({"views": views, "clicks": views * table.label})
    by_item = sums.groupby(table.item.astype(int).to_numpy()).sum()
    return {str(item).encode(): row.to_numpy() for item, row in by_item.iterrows()}


@pytest.mark.parametrize("nights", [9, pytest.param(365, marks=pytest.mark.slow)])
def test_nights(tmp_path, nights):
    shop = Shop(tmp_path, seed=nights)
    random = shop.random
    shop.write_day(None)
    shop.write_day(None)
    oddities = [*ODDITIES, None, None]
    for night in range(nights):
        if night % len(oddities) == 0:
            random.shuffle(oddities)
        shop.write_day(oddities[night % len(oddities)])
        options = [[], ["--keep", 3], ["--keep", 3], ["--keep", 1], ["--no-push"]][
            random.integers(5)
        ]
        is_killed = night > 0 and random.random() < 0.4
        shop.run(*options, is_killed=is_killed)
        if is_killed and random.random() < 0.5:  # The scheduler tries again.
            shop.run(*options)
        if shop.newest and night % 3 == 1:
            shop.roll_back(is_killed=random.random() < 0.3)

    print(sorted(shop.seen.items()))
    assert shop.seen["run", 0, True] >= nights / 3
    assert any(status == KILLED for _, status, _ in shop.seen)
    assert shop.seen["rollback", 0, True]


def test_failure_after_the_push_leaves_the_exit_status_at_0(tmp_path):
    shop = Shop(tmp_path, seed=0)
    for _ in range(3):
        shop.write_day(None)
    shop.run()
    (shop.out / "report.html").unlink()
    (shop.out / "report.html/in the way").mkdir(parents=True)
    shop.write_day(None)
    shop.run()
    assert shop.seen == {("run", 0, True): 2}
    assert "what follows a push failed" in (tmp_path / "output").read_text()
