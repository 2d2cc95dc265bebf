"""What `run` does with no option: on noise, on few queries, and on a log whose fashions change.

python -m benchmarks.defaults DATA [SEED]
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rankview
from benchmarks import public_data
from benchmarks.fashion_shop import fashion_log
from benchmarks.measuring import show

NOISE_SETS, NOISE_LISTS = 40, 500
SAMPLES, SAMPLE_QUERIES = 40, 40
LOG_DAYS = (3, 5, 7, 10, 14)
SEARCHES_A_DAY = 1000


def is_pushed(table):
    with tempfile.TemporaryDirectory() as folder:
        return rankview.run(table, f"{folder}/run", engine="direct").model is not None


def noise(rng):
    rows = NOISE_LISTS * 10
    table = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    return table.assign(qid=np.arange(rows) // 10, label=(rng.random(rows) < 0.25).astype(int))


def reported_and_next_day(days, seed):
    log = fashion_log(days + 1, SEARCHES_A_DAY, seed)
    is_next = log.pop("day") == days
    with tempfile.TemporaryDirectory() as folder:
        run = rankview.run(log[~is_next], f"{folder}/run", engine="direct")
        scores = rankview.score(log[is_next], run).score
    sizes = [10] * SEARCHES_A_DAY
    next_day = rankview.evaluate(log.clicked[is_next], scores, list_sizes=sizes)["ndcg@10"]
    return run.metrics["eval"]["ndcg@10"], next_day


def main():
    logging.getLogger("rankview").setLevel(logging.ERROR)
    rng = np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 0)
    mq2008 = public_data.mq2008_table(sorted(Path(sys.argv[1]).glob("mq2008/S*.txt")))

    def sample():
        return mq2008[mq2008.qid.isin(rng.choice(mq2008.qid.unique(), SAMPLE_QUERIES, False))]

    show("Data", "Runs", "Pushed", "Target")
    pushed = sum(is_pushed(sample()) for _ in range(SAMPLES))
    show(f"{SAMPLE_QUERIES} queries of MQ2008", SAMPLES, pushed, "at least 9 in 10")
    pushed = sum(is_pushed(noise(rng)) for _ in range(NOISE_SETS))
    show(f"{NOISE_LISTS} lists of noise", NOISE_SETS, pushed, "at most 4")
    print()
    show("Days in the log", "Reported", "The next day", "Difference (target: within 0.03)")
    for days in LOG_DAYS:
        reported, next_day = reported_and_next_day(days, int(rng.integers(10**6)))
        show(days, f"{reported:.3f}", f"{next_day:.3f}", f"{reported - next_day:+.3f}")


if __name__ == "__main__":
    main()
