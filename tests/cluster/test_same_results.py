"""Each command on two real workers, against one process. No test here opens LightGBM's ports."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest

import rankview
from benchmarks.dask_cluster import DaskCluster
from rankview import DataError
from rankview.tables.lists import _grouper
from tests.support.dask_jobs import differing, shop_options, write_shop
from tests.support.synthetic import plain_table


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def both(cluster, tmp_path, caplog, monkeypatch):
    """Converts in one process and on the workers, in small shards, and compares all."""
    monkeypatch.setattr(_grouper, "_SHARD_BYTES", 40_000)
    caplog.set_level(logging.INFO, "rankview")

    def convert(data, **options):
        notes = {}
        for name, dask in (("alone", None), ("spread", cluster.client)):
            caplog.clear()
            conversion = rankview.convert(
                data, tmp_path / name, dask=dask, overwrite=True, **options
            )
            notes[name] = [note for note in caplog.messages if not note.startswith("Working on")]
        assert differing(tmp_path / "alone", tmp_path / "spread") == []
        convert.notes = notes
        return conversion

    return convert


def saved(folder, *texts):
    (folder / "data").mkdir()
    for number, text in enumerate(texts):
        (folder / f"data/part-{number}.csv").write_text(text)
    return folder / "data"


def test_rows_of_a_query_meet_wherever_they_are(both, tmp_path):
    table = (
        plain_table(900, seed=1)
        .assign(device=lambda rows: rows.qid.str[-1])
        .sample(frac=1, random_state=0)
    )
    data = saved(tmp_path, *(table[part::4].to_csv(index=False) for part in range(4)))
    conversion = both(data, split={"train": 80, "eval": 20})
    assert len(conversion.files) > 4
    assert sum(conversion.lists.values()) == 900
    assert "device" in [feature.name for feature in conversion.config.context]
    assert both.notes["spread"] == both.notes["alone"]


def test_later_files_are_read_by_what_earlier_ones_have_settled(both, tmp_path):
    header = "qid,label,code,day,price\n"
    data = saved(
        tmp_path,
        f"{header}1,1,,,1\n1,0,,,2\n",
        f"{header}2,1,ab,25/03/2026,3\n2,0,cd,26/03/2026,4\n",
        f"{header}3,1,1.50,01/04/2026,2.5\n3,0,2.50,02/04/2026,n/a\n",
    )
    both(data)
    read = rankview.read_dataframe(tmp_path / "spread")
    assert read.code.tolist()[-2:] == ["1.50", "2.50"]
    assert pd.to_datetime(read.day.iloc[-1], unit="s") == pd.Timestamp("2026-04-02")
    assert both.notes["spread"] == both.notes["alone"]


@pytest.mark.parametrize(
    "last_file",
    [
        "qid,label,a\n3,1,0.5\n3,0,a lot\n",
        "qid,label,a\n3,-1,0.5\n",
        "qid,relevance,b\n3,1,0.5\n",
        "qid,label,a\n1,1,0.5\n2,1,0.5\n",
    ],
)
def test_fault_on_a_worker_is_the_error_of_one_process(cluster, tmp_path, cli, last_file):
    (tmp_path / "data").mkdir()
    for name, text in zip(
        "abc", ["qid,label,a\n1,1,0.1\n1,0,0.2\n", "qid,label,a\n2,1,0.3\n2,0,0.4\n", last_file]
    ):
        (tmp_path / f"data/{name}.csv").write_text(text)
    command = ["convert", tmp_path / "data", "--out", tmp_path / "out"]
    alone = cli(*command)
    spread = cli(*command, "--dask", cluster.address)
    assert alone.returncode == spread.returncode == 1
    assert spread.stderr.splitlines()[-1] == alone.stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_context_that_varies_across_files_names_its_line(cluster, tmp_path):
    data = saved(tmp_path, "qid,label,shop\n1,1,a\n2,1,b\n", "qid,label,shop\n2,0,b\n1,0,c\n")
    with pytest.raises(DataError, match=r"part-1.csv, line 3, column 'shop': a context column"):
        rankview.convert(data, tmp_path / "out", context=["shop"], dask=cluster.client)


def test_events_joins_and_histories_give_the_same_records_and_counts(both, tmp_path):
    options = write_shop(tmp_path, 600)
    conversion = both(tmp_path / "searches", recent="user_id", **options)
    assert len(conversion.files) > 4
    assert sum(feature.is_history for feature in conversion.config.examples) > 30


def test_rows_that_are_events_are_matched_across_files(both, tmp_path):
    header = "qid,doc_id,action,price\n"
    data = saved(
        tmp_path,
        f"{header}s1,a,impression,1\ns1,b,impression,2\ns2,a,click,\n",
        f"{header}s2,a,impression,1\ns2,b,impression,3\ns1,b,click,\ns9,z,click,\n",
    )
    both(data, action="action")
    assert rankview.read_dataframe(tmp_path / "spread").label.tolist() == [0, 1, 1, 0]
    assert both.notes["spread"] == both.notes["alone"]


def test_file_whose_ids_a_side_table_lacks_does_not_stop_the_others(both, tmp_path):
    data = saved(tmp_path, "qid,doc_id,label\n1,a,1\n1,b,0\n", "qid,doc_id,label\n2,x,1\n2,y,0\n")
    (tmp_path / "items.csv").write_text("doc_id,price\na,1\nb,2\n")
    both(data, documents=tmp_path / "items.csv")
    assert any("lacks 2 of the 4 documents" in note for note in both.notes["spread"])


def test_table_in_memory_is_read_by_the_driver_which_says_so(both):
    both(plain_table(20, seed=1))
    assert "This process reads the tables by itself" in both.notes["spread"][0]


def test_relative_paths_are_the_drivers(both, tmp_path, monkeypatch):
    write_shop(tmp_path, 60)
    monkeypatch.chdir(tmp_path)
    both("searches", **shop_options("."))


def test_verify_finds_the_same_in_tables_and_in_records(cluster, tmp_path):
    table = plain_table(200, seed=1).assign(clicks=lambda rows: rows.label, constant=1)
    data = saved(tmp_path, table[:1000].to_csv(index=False), table[1000:].to_csv(index=False))
    table[:300].to_csv(tmp_path / "eval.csv", index=False)
    records = rankview.convert(data, tmp_path / "lists").files
    for paths, held_out in ((data, tmp_path / "eval.csv"), (records, ())):
        alone = rankview.verify(paths, eval_paths=held_out)
        assert rankview.verify(paths, eval_paths=held_out, dask=cluster.client) == alone
        codes = {finding["code"] for finding in alone["findings"]}
        assert codes >= {"label_leak", "constant_feature", *(["query_overlap"] if held_out else [])}


@pytest.mark.trains
def test_run_refresh_and_score_give_what_one_process_gives(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(_grouper, "_SHARD_BYTES", 100_000)
    options = write_shop(tmp_path, 800, files=4) | {"history": "item_id"}
    shutil.move(tmp_path / "searches/3.parquet", tmp_path / "later.parquet")
    results = {}
    for name, dask in (("alone", None), ("spread", cluster.client)):
        out = tmp_path / name
        training = {"learner": "trees", "must_beat": "none", "dask": dask, **options}
        rankview.run(tmp_path / "searches", out, max_trees=20, refit=False, **training)
        # The second model is held against the first.
        run = rankview.run(tmp_path / "searches", out, max_trees=25, tolerance=1, **training)
        refreshed = rankview.refresh(
            out, tmp_path / "later.parquet", events=options["events"], dask=dask
        )
        joins = {key: options[key] for key in ("documents", "join")}
        scores = rankview.score(tmp_path / "later.parquet", out, dask=dask, **joins)
        results[name] = (run.metrics, refreshed, scores)

    (alone, counted, scores), (spread, spread_counted, spread_scores) = results.values()
    for key in ("split_rule", "counts", "verdict", "worst", "slices"):
        assert spread[key] == alone[key]
    assert spread["eval"] == pytest.approx(alone["eval"])
    assert spread["baselines"]["eval"]["previous_model"]["ndcg@10"] == pytest.approx(
        alone["baselines"]["eval"]["previous_model"]["ndcg@10"]
    )
    assert (spread_counted.lists, spread_counted.clicks) == (200, counted.clicks)
    pd.testing.assert_frame_equal(spread_scores, scores)

    records = rankview.convert(tmp_path / "searches", tmp_path / "lists", **options).files
    of_records = rankview.score(records, tmp_path / "spread", dask=cluster.client)
    pd.testing.assert_frame_equal(of_records, rankview.score(records, tmp_path / "spread"))
    assert np.ptp(of_records.score) > 0
    checked = rankview.verify(records, model=tmp_path / "spread", dask=cluster.client)
    assert checked == rankview.verify(records, model=tmp_path / "spread")
