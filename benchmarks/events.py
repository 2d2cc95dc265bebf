"""One command on raw logs, against features that are written by hand.

python -m benchmarks.events DATA [groceries|news|shop|scale|request]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pyarrow as pa

import rankview
from benchmarks import groceries, news_site
from benchmarks.event_shop import GRADES, PAGE, make_shop
from benchmarks.fitting import MAX_TREES, PATIENCE
from benchmarks.measuring import at_most, interleaved, show, show_machine, whole_process
from rankview.evaluation.metrics._intervals import paired_interval

DAYS = 28  # Of training. The next day is the test.
SEARCHES = 30_000
SEEDS = (1, 2, 3)
KEYS = (["item_id"], ["query", "item_id"], ["user_id", "brand"])
HALF_LIVES = (3, 30)
PRIOR_CLICKS = 3
TABLES = "--documents catalogue.csv --join users.csv:user_id"
OPTIONS = (
    f"{TABLES} --events events.csv --grades click=1,purchase=2 --time timestamp --group query "
    "--history item_id --history query,item_id --history user_id,brand"
)


def joined_by_hand(shop):
    """Returns a row for each document shown, with its label as known when the test day began."""
    table = shop.searches.to_pandas().assign(day=shop.days)
    table = table.explode(["item_ids", "bm25"], ignore_index=True)
    table = table.rename(columns={"item_ids": "item_id"}).astype({"bm25": float})
    table["position"] = table.groupby("search_id").cumcount() + 1
    events = shop.events_before(DAYS)
    grades = events.assign(label=events.action.map(GRADES))
    labels = grades.groupby(["search_id", "item_id"], as_index=False).label.max()
    table = table.merge(labels, how="left").fillna({"label": 0})
    return table.merge(shop.catalogue, how="left").merge(shop.users, how="left")


def with_features_by_hand(table):
    """Adds the age, the brand's match, and each key's decayed counts before each day."""
    table = table.assign(
        age=(table.timestamp - table.listed).dt.total_seconds() / 86_400,
        is_usual_brand=(table.brand == table.usual_brand).astype(int),
        views=1.0,
    )
    by_position = table[table.day < DAYS].groupby("position").label.mean()
    table["expected"] = table.position.map(by_position)
    for keys in KEYS:
        for half_life in HALF_LIVES:
            growth = 2.0 ** (table.day / half_life)
            grown = table[["views", "label", "expected"]].mul(growth, axis=0)
            daily = grown.groupby([table[key] for key in [*keys, "day"]]).sum()
            before = (daily.groupby(keys).cumsum() - daily).clip(lower=0)
            past = table[[*keys, "day"]].join(before, on=[*keys, "day"])
            past = past[list(before)].div(growth, axis=0)
            name = f"{'_'.join(keys)}_{half_life}"
            table[f"{name}_views"] = past.views
            table[f"{name}_clicks"] = past.label
            table[f"{name}_rate"] = (past.label + PRIOR_CLICKS) / (past.expected + PRIOR_CLICKS)
    return table.drop(columns=["views", "expected"])


def ours_on(table):
    """Returns the test day's scores from our default learner on a finished table."""
    table = table.assign(listed=table.listed.astype("int64") // 86_400 // 10**9)  # No age from it.
    table = table.assign(usual_brand="of " + table.usual_brand)  # And no match from this.
    log = {"position": "position", "time": "timestamp", "group": "query"}
    ranker = rankview.Ranker(doc_id="item_id", ignore="day", **log)
    return ranker.fit(table[table.day < DAYS]).predict(table[table.day == DAYS])


def lightgbm_on(table):
    categories = ["brand", "usual_brand"]
    table = table.astype(dict.fromkeys(categories, "category"))
    left_out = ["search_id", "timestamp", "user_id", "query", "item_id", "day", "listed"]
    features = table.drop(columns=[*left_out, "position", "label"])
    first_held_out = round(0.8 * DAYS)
    sets = [
        lightgbm.Dataset(
            features[rows],
            table.label[rows],
            group=np.full(rows.sum() // PAGE, PAGE),
            position=table.position[rows].to_numpy(),
        )
        for rows in (table.day < first_held_out, table.day.between(first_held_out, DAYS - 1))
    ]
    settings = {"objective": "lambdarank", "eval_at": 10, "verbosity": -1}
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    model = lightgbm.train(settings, sets[0], MAX_TREES, sets[1:], callbacks=[stop])
    return model.predict(features[table.day == DAYS])


def rankview_in(folder, command):
    arguments = [sys.executable, "-m", "rankview", *command.split()]
    subprocess.run(arguments, cwd=folder, check=True, capture_output=True)


def one_command(shop, folder):
    """Trains from the four files, and scores the next day's searches, which have no labels."""
    shop.write(folder, before_day=DAYS)
    rankview_in(folder, f"run --train searches.jsonl {OPTIONS} --engine direct --out run")
    next_day = shop.searches.filter(pa.array(shop.days == DAYS))
    tables = {"documents": folder / "catalogue.csv", "join": f"{folder}/users.csv:user_id"}
    return rankview.score(next_day, folder / "run", **tables).score.to_numpy()


def true_ndcg(appeal, scores):
    """NDCG@10 in which a document's gain is its true chance of a click, once it is looked at."""
    discounts = 1 / np.log2(np.arange(2, 12))
    order = np.argsort(-np.reshape(scores, appeal.shape), axis=1, kind="stable")
    gained = np.take_along_axis(appeal, order, axis=1)[:, :10] @ discounts
    return float(np.mean(gained / (-np.sort(-appeal, axis=1)[:, :10] @ discounts)))


def on_shop():
    show(
        "Seed",
        "Logged order",
        "Ours, joins only",
        "Ours, by hand",
        "LightGBM, by hand",
        "One command",
    )
    rows = []
    for seed in SEEDS:
        shop = make_shop(SEARCHES, DAYS + 1, seed)
        appeal = shop.appeal[shop.days == DAYS]
        joined = joined_by_hand(shop)
        finished = with_features_by_hand(joined)
        with tempfile.TemporaryDirectory() as folder:
            scores = [
                np.zeros(appeal.size),
                ours_on(joined),
                ours_on(finished),
                lightgbm_on(finished),
                one_command(shop, Path(folder)),
            ]
        rows.append([true_ndcg(appeal, by_document) for by_document in scores])
        show(seed, *(f"{figure:.4f}" for figure in rows[-1]))
    means = np.mean(rows, axis=0)
    show("Mean", *(f"{figure:.4f}" for figure in means))
    _, _, by_hand, peer, command = means
    print(f"\nBehind the features by hand: {at_most(by_hand - command, 0.005, digits=4)}")
    print(f"Ahead of LightGBM: {command - peer:.4f} ({'met' if command > peer else 'MISSED'})\n")


def scale():
    show("Documents shown", "Searches as", "Seconds", "Peak memory, MB")
    for as_json in (True, False):
        seconds_by_size = []
        for documents in (10**6, 10**7):
            with tempfile.TemporaryDirectory() as folder:
                shop = make_shop(documents // PAGE, DAYS, seed=1)
                searches = shop.write(Path(folder), before_day=DAYS, as_json=as_json)
                del shop
                arguments = (
                    f"convert {searches.name} {OPTIONS} --recent user_id --out lists".split()
                )
                code = f"import rankview.cli; assert rankview.cli.main({arguments}) == 0"
                seconds, megabytes = whole_process(code, Path(folder))
            seconds_by_size.append(seconds)
            cells = [at_most(seconds, 180), at_most(megabytes, 3000, digits=0)]
            show(f"{documents:,}", searches.suffix[1:], *cells)
        growth = seconds_by_size[1] / seconds_by_size[0]
        show("Ten times the data", searches.suffix[1:], f"times {at_most(growth, 12)}", "")


def lightgbm_by_list(table, features, splits):
    """Returns each test list's NDCG@10, by the best of a few settings on the eval lists."""
    sets = {
        name: lightgbm.Dataset(
            features[rows],
            table.label[rows],
            group=table[rows].groupby("qid").size(),
            params={"feature_pre_filter": False},
        )
        for name, rows in splits.items()
    }
    models = [
        lightgbm.train(
            {"objective": "lambdarank", "eval_at": 10, "verbosity": -1} | settings,
            sets["train"],
            MAX_TREES,
            [sets["eval"]],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        for settings in ({}, {"learning_rate": 0.03, "min_data_in_leaf": 100})
    ]
    best = max(models, key=lambda model: model.best_score["valid_0"]["ndcg@10"])
    test = table[splits["test"]].assign(score=best.predict(features[splits["test"]]))

    def dcg(by):
        places = test.groupby("qid")[by].rank(method="first", ascending=False)
        return (test.label * (places <= 10) / np.log2(places + 1)).groupby(test.qid).sum()

    return (dcg("score") / dcg("label")).to_numpy()


def ours_by_list(table, splits, options):
    """Returns each test list's NDCG@10, and their mean with frozen counts."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for split, rows in splits.items():
            table[rows].to_csv(folder / f"{split}.csv", index=False)
        files = " ".join(f"--{split} {split}.csv" for split in splits)
        rankview_in(folder, f"run {files} --time time {options} --engine direct --out run")
        stored = np.load(folder / "run/lists.npz")
        values, _ = stored["test/raw"][stored["test/metrics"].tolist().index("ndcg@10")]
        frozen = json.loads((folder / "run/metrics.json").read_text())["frozen_counts"]
    return values, frozen["figures"]["test"]


def head_to_head(title, table, splits, features, options, least_lead):
    ours, frozen = ours_by_list(table, splits, options)
    peer = lightgbm_by_list(table, features, splits)
    users = table[splits["test"]].groupby("qid").user_id.first().to_numpy()
    low, high = paired_interval((ours - peer, np.ones(len(ours))), users)
    lead = ours.mean() - peer.mean()
    verdict = f"{lead:+.4f} (over {least_lead}, {'met' if lead > least_lead else 'MISSED'})"
    figures = (f"{figure:.4f}" for figure in (peer.mean(), ours.mean(), frozen))
    show("Log", "Test lists", "LightGBM, by hand", "One command", "Frozen", "Lead", "95% interval")
    show(title, f"{len(ours):,}", *figures, verdict, f"{low:+.4f} to {high:+.4f}")


def on_groceries(data):
    table = groceries.grocery_lists(data)
    items = f"--documents {data.resolve()}/grocery/items.tsv --categorical i_category"
    options = f"{items} --history item_id --recent user_id"
    features = groceries.features_by_hand(table, data)
    head_to_head("Groceries", table, groceries.splits_of(table), features, options, 0.01)


def on_news():
    table = news_site.news_log(pages=60_000, seed=1)
    options = "--history item_id --history user_id,section --recent user_id --refresh-every 15min"
    features = news_site.features_by_hand(table)
    head_to_head("Synthetic news", table, news_site.splits_of(table), features, options, 0)


def request():
    """Times 100 documents under the default model, with all that is counted and without."""
    shop = make_shop(SEARCHES, DAYS, seed=1)
    clicked = shop.events.item_id[:20].tolist()
    documents = shop.catalogue[:100].assign(bm25=10.0, listed=1_770_000_000).to_dict("records")
    context = shop.users.iloc[0].to_dict() | {"query": "q0", "timestamp": 1_775_000_000}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shop.write(folder, before_day=DAYS)
        options = {
            "plain": OPTIONS.partition(" --history")[0],
            "all": f"{OPTIONS} --recent user_id",
        }
        for out, flags in options.items():
            rankview_in(folder, f"run --train searches.jsonl {flags} --engine direct --out {out}")
        plain, with_all = (rankview.load_model(folder / out) for out in options)
    brought = context | {"recent": clicked}
    seconds = interleaved(
        {
            "Without": lambda: plain.score(documents, context),
            "With the saved clicks": lambda: with_all.score(documents, context),
            "With 20 recent ids": lambda: with_all.score(documents, brought),
        },
        rounds=500,
    )
    show("A request of 100 documents", "Milliseconds", "Times as long")
    for title, taken in seconds.items():
        show(title, f"{1000 * taken:.2f}", at_most(taken / seconds["Without"], 2, digits=2))


if __name__ == "__main__":
    show_machine()
    parts = {
        "groceries": lambda: on_groceries(Path(sys.argv[1])),
        "news": on_news,
        "shop": on_shop,
        "scale": scale,
        "request": request,
    }
    for part in sys.argv[2:] or parts:
        parts[part]()
