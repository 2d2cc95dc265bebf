"""One shared run of the default engine on awkward data, killed once, and what follows from it."""

import base64
import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import rankview
from rankview import DataError, FeatureConfig
from tests.support.environment import HAS_TFX, ROOT, needs_tfx, python
from tests.support.reference import list_metrics
from tests.support.synthetic import awkward_table, plain_table

pytestmark = pytest.mark.trains

OPTIONS = ["--text", "query,title", "--weight", "trust", "--slices", "a/b", "--epochs", "12"]
OPTIONS += [
    "--split-by",
    "list",
    "--no-refit",
]  # There are six queries, and the figures are checked.
BEFORE_TRAINING = {
    "tfx": ["Convert", "Check", "ExampleGen", "RankingDataView", "StatisticsGen", "Transform"],
    "direct": ["Convert", "Check", "Analyze"],
}
DEFAULT_ENGINE = "tfx" if HAS_TFX else "direct"


def run_command(folder, *more, out="run"):
    return [
        sys.executable,
        "-m",
        "rankview",
        "run",
        "--train",
        folder / "data.parquet",
        "--out",
        folder / out,
        *OPTIONS,
        *(["--engine", "tfx"] if HAS_TFX else []),
        *more,
    ]


def kill_after(step, command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        lines = []
        while step not in (line := process.stderr.readline()):
            assert line, lines
            lines.append(line)
        process.kill()


def reused_steps(notes):
    return {line.split()[0] for line in notes.splitlines() if line.endswith("reused")}


class Trained:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "run"
        awkward_table().to_parquet(folder / "data.parquet")
        kill_after(BEFORE_TRAINING[DEFAULT_ENGINE][-1], run_command(folder))
        self.served_after_kill = list(self.out.glob("serving/*"))
        self.result = subprocess.run(run_command(folder), capture_output=True, text=True)
        assert self.result.returncode == 0, self.result.stderr
        self.metrics = json.loads((self.out / "metrics.json").read_text())
        self.config = FeatureConfig.load(self.out / "features.yaml")
        (self.model,) = self.out.glob("serving/*")
        self.loaded = tf.saved_model.load(str(self.model))
        pattern = "run/pipeline/ExampleGen/examples/*/Split-" if HAS_TFX else "splits/"
        if not HAS_TFX:  # The direct engine writes no splits, but `convert` divides as it does.
            shares = {"train": 80, "eval": 20}
            rankview.convert(
                folder / "data.parquet",
                folder / "splits",
                features=self.config,
                split_by="list",
                split=shares,
                gzip=True,
            )
        self.splits = {s: next(folder.glob(f"{pattern}{s}")) for s in ("train", "eval")}

    def serve(self, records):
        result = self.loaded.signatures["serving_default"](examples=tf.constant(records, tf.string))
        return [
            row[:size] for row, size in zip(result["scores"].numpy(), result["list_size"].numpy())
        ]

    def request(self, size, seed=0):
        """A list without labels, ids or weights."""
        rows = awkward_table(10).sample(size, replace=True, random_state=seed).to_dict("records")
        context, examples = (
            [f for f in place if f.role not in ("id", "weight")]
            for place in (self.config.context, self.config.examples)
        )
        documents = [{f.name: row[f.name] for f in examples} for row in rows]
        shared = {f.name: rows[0][f.name] for f in context}
        return (
            rankview.serialize_elwc(FeatureConfig(context, examples), documents, context=shared),
            shared,
            documents,
        )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Trained(tmp_path_factory.mktemp("trained"))


def test_killed_run_pushes_nothing_and_its_steps_are_reused(trained):
    assert not trained.served_after_kill
    reused = reused_steps(trained.result.stderr)
    assert reused >= set(BEFORE_TRAINING[DEFAULT_ENGINE])
    assert re.search(r"^  Train(er)? +\d+ s$", trained.result.stderr, re.M)


def test_terminal_shows_results_and_findings_but_no_framework_noise(trained):
    assert str(trained.model) in trained.result.stdout
    warning = f"{trained.folder / 'data.parquet'}, list 1: 1 constant feature: 'X'"
    assert warning in trained.result.stderr
    low, high = trained.metrics["baselines"]["eval"]["best_feature"]["lead_interval"]
    assert f"({low:+.4f} to {high:+.4f})" in trained.result.stdout
    assert all(
        line.startswith(("  ", "warning: ", "Features: ", "Of the query", "Split by list"))
        for line in trained.result.stderr.splitlines()
    )
    assert list((trained.out / "tensorboard").glob("events.out.tfevents.*"))


def test_no_query_is_on_both_sides(trained):
    train, held_out = (
        set(rankview.read_dataframe(trained.splits[s]).qid) for s in ("train", "eval")
    )
    assert not train & held_out
    assert len(train | held_out) == 120


def test_model_matches_text_in_any_script_and_obeys_weights(trained):
    table = awkward_table()
    table["score"] = rankview.score(table, trained.out).score
    table["matches"] = [
        query.split()[0].upper() in title for query, title in zip(table["query"], table.title)
    ]
    for _, rows in table.groupby("query"):
        assert rows[rows.matches].score.mean() > rows[~rows.matches].score.mean() + 0.3


def test_metrics_file_and_plain_numpy_agree(trained):
    files = [str(path) for path in trained.splits["eval"].iterdir()]
    records = list(tf.data.TFRecordDataset(files, "GZIP").as_numpy_iterator())
    labels = [[row["label"][0] for row in one["examples"]] for one in rankview.read_lists(files)]
    per_list = [list_metrics(y, trained.serve([record])[0]) for y, record in zip(labels, records)]
    for name, value in trained.metrics["eval"].items():
        assert value == pytest.approx(np.mean([one[name] for one in per_list]), abs=1e-5)


@needs_tfx
def test_evaluator_agrees_with_the_metrics_file(trained):
    import tensorflow_model_analysis as tfma

    (evaluation,) = trained.out.glob("pipeline/Evaluator/evaluation/*")
    result = tfma.load_eval_result(str(evaluation))
    for name, value in trained.metrics["eval"].items():
        assert value == pytest.approx(result.get_metrics_for_slice()[name]["doubleValue"], abs=1e-5)
    for key, values in trained.metrics["slices"]["eval"]["a/b"].items():
        sliced = result.get_metrics_for_slice((("a/b", key),))
        assert values["map"] == pytest.approx(sliced["map"]["doubleValue"], abs=1e-5)
    assert "threshold" not in str(result.config)
    (blessing,) = trained.out.glob("pipeline/Evaluator/blessing/*")
    assert [path.name for path in blessing.glob("*BLESSED")] == ["BLESSED"]


def test_exported_weights_are_those_of_the_best_epoch(trained):
    best = max(epoch["metric"] for epoch in trained.metrics["history"])
    assert trained.metrics["parts"]["eval"]["network"]["ndcg@10"] == pytest.approx(best, abs=1e-5)


def test_every_document_gets_one_score_whatever_its_batch(trained):
    records = [trained.request(size)[0] for size in (1, 8, 1000)]
    together = trained.serve(records)
    assert list(map(len, together)) == [1, 8, 1000]
    assert np.isfinite(np.concatenate(together)).all()
    for record, scores in zip(records, together):
        np.testing.assert_allclose(trained.serve([record])[0], scores, atol=1e-6)
    assert trained.serve([]) == []


def test_raw_signature_equals_the_elwc_one(trained):
    record, shared, rows = trained.request(8)

    def padded(name, filler):
        return tf.ragged.constant([row[name] for row in rows], tf.constant(filler).dtype).to_tensor(
            filler
        )

    scores = trained.loaded.signatures["score_list"](
        query=[shared["query"]],
        a_b=[shared["a/b"]],
        direction=shared["direction"],
        title=[[row["title"]] for row in rows],
        bm25_title_=[[row["bm25(title)"]] for row in rows],
        f_1=[[row["1"]] for row in rows],
        x_=[[7]] * 8,
        x=[row["x"] for row in rows],
        f____x_=padded("é $x$", ""),
        visits=tf.cast(padded("visits", 0), tf.int64),
        visits_lengths=[len(row["visits"]) for row in rows],
    )["scores"]
    np.testing.assert_allclose(scores, trained.serve([record])[0], atol=1e-6)


def test_export_has_only_stock_ops_and_answers_the_rest_body(trained, cli, tmp_path):
    body = json.loads(
        cli("request", trained.folder / "data.parquet", "--model", trained.out).stdout
    )
    assert list(body) == ["signature_name", "inputs"]
    records = [base64.b64decode(item["b64"]) for item in body["inputs"]["examples"]]
    shutil.copytree(trained.model, tmp_path / "model")
    script = f"""
import sys, tensorflow as tf
scores = tf.saved_model.load("model").signatures["serving_default"](examples={records})["scores"]
assert not {{"rankview", "struct2tensor", "tensorflow_transform"}} & set(sys.modules)
print(scores.numpy()[0].tolist())
"""
    np.testing.assert_allclose(
        json.loads(python("-c", script, cwd=tmp_path).stdout), trained.serve(records)[0], atol=1e-6
    )
    (graph,) = saved_model_pb2.SavedModel.FromString(
        (trained.model / "saved_model.pb").read_bytes()
    ).meta_graphs
    ops = {op.name for op in graph.meta_info_def.stripped_op_list.op}
    assert ops <= set(dir(tf.raw_ops))
    assert not [op for op in ops if "PyFunc" in op]


def test_score_follows_the_input_and_writes_safe_csv_and_trec(trained, cli, tmp_path):
    table = awkward_table(6).drop(columns=["label", "trust"]).sample(frac=1, random_state=0)
    frame = rankview.score(table, trained.model)
    assert frame.index.equals(table.index)
    assert (frame.query_id.tolist(), frame.doc_id.tolist()) == (
        table.qid.tolist(),
        table.doc_id.tolist(),
    )
    table.to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    arguments = ["score", tmp_path / "new.jsonl", "--model", trained.out, "--out", tmp_path / "s"]
    assert cli(*arguments).returncode == 0
    header, *rows = csv.reader((tmp_path / "s").open())
    grouped = pd.concat(group for _, group in frame.groupby("query_id", sort=False))
    assert header == ["query_id", "doc_id", "score"]
    assert [row[:2] for row in rows] == [
        [f"'{q}", d] for q, d in zip(grouped.query_id, grouped.doc_id)
    ]
    np.testing.assert_allclose([float(row[2]) for row in rows], grouped.score, atol=1e-5)
    assert "already exists" in cli(*arguments).stderr
    cli(*arguments, "--format", "trec", "--overwrite")
    best = grouped[grouped.query_id == table.qid.iloc[0]].nlargest(1, "score").iloc[0]
    assert (tmp_path / "s").read_text().split()[:4] == [best.query_id, "Q0", best.doc_id, "1"]


@needs_tfx
def test_batch_scorer_gives_the_scores_of_the_command(trained, tmp_path):
    from tfx.types import Channel, standard_artifacts

    from rankview.components import RankingScorer

    artifacts = {"examples": standard_artifacts.Examples(), "model": standard_artifacts.Model()}
    artifacts["examples"].uri = str(trained.splits["eval"].parent)
    artifacts["examples"].split_names = '["train", "eval"]'
    artifacts["model"].uri = str(
        next(trained.out.glob("pipeline/Trainer/model/*/Format-Serving")).parent
    )
    scores = standard_artifacts.InferenceResult()
    scores.uri = str(tmp_path)
    inputs = {key: [artifact] for key, artifact in artifacts.items()}
    channels = (Channel(type=type(artifact)) for artifact in artifacts.values())
    scorer = RankingScorer(*channels, splits=["eval"])
    scorer.EXECUTOR_SPEC.executor_class().Do(inputs, {"scores": [scores]}, scorer.exec_properties)
    (written,) = tmp_path.glob("*/*.csv")
    expected = rankview.score(trained.splits["eval"], trained.out)
    np.testing.assert_allclose(pd.read_csv(written).score, expected.score, atol=1e-6)


def test_report_is_self_contained_and_escapes_users_text(trained):
    page = (trained.out / "report.html").read_text()
    assert page.index("Blessed:") < page.index("Random order") < page.index("Worst eval queries")
    assert "&lt;i&gt;phone" in page
    assert not [
        tag
        for tag in ("<script", "<SCRIPT", "<i>", "<b>", "http")
        if tag in page.replace("http-equiv", "")
    ]
    assert next(iter(trained.metrics["importance"]["drops"])) in ("1", "title", "query")


def test_worse_model_is_refused_in_a_moved_folder_and_the_served_one_stays(trained, cli):
    """The worse model comes from the example scorer, a pairwise loss and no time to learn."""
    moved = shutil.copytree(trained.out, trained.folder / "moved", symlinks=True)
    scorer = f"{ROOT}/examples/custom_scorer.py:make_scorer"
    options = [
        "--scorer",
        scorer,
        "--loss",
        "pairwise_logistic",
        "--epochs",
        "1",
        "--learning-rate",
        "1e-9",
    ]
    command = run_command(trained.folder, *options, out="moved")
    result = cli(*command[command.index("run") :])
    assert "worse by more than the tolerance" in result.stdout, result.stderr
    assert result.returncode == 1
    assert [path.name for path in (moved / "serving").iterdir()] == [trained.model.name]
    previous = json.loads((moved / "metrics.json").read_text())["baselines"]["eval"][
        "previous_model"
    ]
    assert previous["ndcg@10"] == pytest.approx(trained.metrics["eval"]["ndcg@10"])
    assert "the model loses to" in result.stderr
    version = trained.model.name
    assert f"Still serving {moved / 'serving' / version}." in result.stdout
    assert f"Version {version} is" in (moved / "report.html").read_text()
    assert json.loads((moved / "reports" / version / "metrics.json").read_text()) == trained.metrics
    assert FeatureConfig.load(moved / "reports" / version / "features.yaml") == trained.config


@pytest.fixture(scope="module")
def continued(trained):
    """The direct engine in a copy of the folder, killed once, and telling what it imports."""
    out = shutil.copytree(trained.out, trained.folder / "continued", symlinks=True)
    command = run_command(trained.folder, "--engine", "direct", out=out.name)
    kill_after("Analyze", command)
    return out, python("-X", "importtime", *command[1:]).stderr


def test_direct_engine_reuses_its_steps_and_imports_no_tfx_or_beam(continued):
    out, notes = continued
    assert reused_steps(notes) >= set(BEFORE_TRAINING["direct"])
    notes += (out / "rankview.log").read_text()
    imported = {line.split()[-1].split(".")[0] for line in notes.splitlines() if "|" in line}
    assert ("lightgbm" if "Train" in reused_steps(notes) else "tensorflow") in imported
    assert not imported & {"tfx", "tfx_bsl", "apache_beam", "tensorflow_transform"}


@needs_tfx
def test_engines_agree_on_signals_metrics_and_the_folder(trained, continued):
    from rankview.signals import Signals, load_statistics

    out, _ = continued
    (batch,) = rankview.read_batches(trained.splits["eval"], trained.config, batch_size=1000)
    learned = [*out.glob("pipeline/Transform/transform_graph/*"), *out.glob("pipeline/analyzed/*")]
    transformed, direct = (
        Signals(trained.config, load_statistics(str(folder), trained.config)).of_batch(batch)
        for folder in learned
    )
    np.testing.assert_allclose(direct[0], transformed[0], atol=1e-5)
    np.testing.assert_array_equal(direct[1], transformed[1])
    assert direct[1].any()
    metrics = json.loads((out / "metrics.json").read_text())
    assert metrics.keys() == trained.metrics.keys() | {"changes", "drift"}
    assert metrics["eval"] == pytest.approx(trained.metrics["eval"], abs=0.005)
    previous = metrics["baselines"]["eval"]["previous_model"]
    assert previous["map"] == pytest.approx(trained.metrics["eval"]["map"])
    for key in ("counts", "findings", "best_feature"):
        assert metrics[key] == trained.metrics[key]
    assert {path.name for path in out.iterdir()} == {path.name for path in trained.out.iterdir()}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--slices", "a"], 2, "belongs to documents"),
        (["--ignore", "label"], 1, "no label to learn from"),
        (["--epochs", "0"], 2, "epochs must be"),
        (["--engine", "direct", "--beam-arg=--direct_num_workers=2"], 2, "pass --engine tfx"),
        (["--loss", "softmx"], 2, "softmax_loss"),
    ],
)
def test_bad_options_are_refused_before_any_step(cli, tmp_path, options, status, message):
    plain_table().to_csv(tmp_path / "a.csv", index=False)
    result = cli("run", "--train", tmp_path / "a.csv", "--out", tmp_path / "run", *options)
    assert (result.returncode, message in result.stderr) == (status, True)
    assert not {"ExampleGen", "ingested"} & {path.name for path in tmp_path.glob("run/pipeline/*")}


def test_damaged_records_stop_the_run_with_the_message_of_verify(cli, tmp_path):
    (shard,) = rankview.convert(plain_table(), tmp_path / "data").files
    with open(shard, "ab") as file:
        file.write(b"cut")
    message = cli("verify", shard).stdout.splitlines()[0]
    assert message in cli("run", "--train", shard, "--out", tmp_path / "run").stderr


def test_run_keeps_out_of_other_peoples_files(tmp_path):
    from rankview.pipeline import run

    (tmp_path / "metrics.json").write_text("mine")
    with pytest.raises(DataError, match="not from a Rankview run"):
        run(tmp_path / "metrics.json", tmp_path)
