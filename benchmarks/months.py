"""Runs real grocery purchases month by month in one folder, and reports each refusal.

    python -m benchmarks.months DATA

The data has only purchases. A list is a user's day, with 14 other items that are drawn by their
popularity in earlier months.
"""

import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import rankview
from rankview.evaluation import Result

_FIRST_MONTH = "2011-01"
_OTHERS = 14
_SPANS = 3


def monthly_lists(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    purchases = pd.read_csv(data / "grocery/purchases.tsv", sep="\t")
    items = pd.read_csv(data / "grocery/items.tsv", sep="\t")
    months = pd.to_datetime(purchases.time, unit="s").dt.strftime("%Y-%m")
    random = np.random.default_rng(0)
    for month in sorted(set(months[months >= _FIRST_MONTH])):
        bought = purchases[months == month].assign(bought=1)
        visits = bought[["user_id", "time"]].drop_duplicates()
        others = visits.loc[visits.index.repeat(_OTHERS)]
        drawn = random.choice(purchases.item_id[months < month], len(others))
        rows = pd.concat([bought, others.assign(item_id=drawn, bought=0)])
        rows = rows.drop_duplicates(["user_id", "time", "item_id"]).merge(items, how="left")
        rows = rows.assign(qid=rows.user_id.astype(str) + "-" + rows.time.astype(str))
        yield month, rows.sample(frac=1, random_state=0).sort_values(["time", "qid"], kind="stable")


def main(data: Path) -> None:
    logging.getLogger("rankview").setLevel(logging.ERROR)
    endings: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for span, (month, rows) in enumerate(monthly_lists(data)):
            path = Path(folder, f"month-{span}/purchases.csv")
            path.parent.mkdir()
            rows.to_csv(path, index=False)
            run = rankview.run(
                f"{folder}/month-{{SPAN}}",
                f"{folder}/run",
                spans=min(_SPANS, span + 1),
                label="bought",
                categorical=["i_category"],
                history=["item_id", "user_id,i_category"],
                learner="trees",
                engine="direct",
                keep=3,
            )
            ending = "pushed" if run.model else "refused"
            endings[ending] += 1
            figure = run.metrics["eval"]["ndcg@10"]
            reason = "" if run.model else Result.from_json(run.metrics).verdict.text
            print(f"{month}  {rows.qid.nunique():>5} lists  {figure:.3f}  {ending}  {reason}")
    print(", ".join(f"{count} {ending}" for ending, count in endings.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
