"""Options as keywords and as a file, and what messages call them."""

import dataclasses

import pytest

import rankview
from rankview import Evaluation, Training, UsageError
from rankview._caller import as_command, in_callers_terms
from rankview.cli import _parser
from rankview.cli._settings_file import parse_with_settings
from rankview.column_options import ColumnKeywords, ColumnOptions, column_options
from rankview.settings import RunKeywords, as_keywords, choose, settings_text, with_settings
from tests.support.synthetic import plain_table

KNOWN = list(RunKeywords.__annotations__)


@pytest.fixture
def settings(tmp_path):
    def write(text):
        (tmp_path / "settings.yaml").write_text(text)
        return str(tmp_path / "settings.yaml")

    return write


def parse(*words):
    return parse_with_settings(_parser(), words)


def test_typed_keywords_are_the_fields():
    columns = {
        field.name
        for field in column_options(
            "key", "layout", "role", "log", "trust", "filter", "split", "file"
        )
    }
    assert set(ColumnKeywords.__annotations__) == columns
    fields = {field.name for kind in (Training, Evaluation) for field in dataclasses.fields(kind)}
    assert set(KNOWN) == columns | fields | {"settings"}


def test_flags_win_over_the_file_even_at_their_defaults(settings):
    path = settings("train: a.csv\nout: run\nseed: 3\nmax-trees: 50\nignore: a, b\nrefit: yes\n")
    parsed = parse("run", "--settings", path)
    assert (parsed.train, parsed.out, parsed.seed, parsed.max_trees) == (["a.csv"], "run", 3, 50)
    assert (parsed.ignore, parsed.refit) == (["a", "b"], True)
    parsed = parse("run", "--seed", "0", "--ignore", "c", "--train", "b.csv", f"--settings={path}")
    assert (parsed.train, parsed.seed, parsed.ignore) == (["b.csv"], 0, ["c"])


def test_values_stay_text_where_yaml_would_guess(settings):
    path = settings("label: no\nquery: 010\nlearning_rate: 1e-3\nno-list-signals: true\nfloor:\n")
    expected = {"label": "no", "query": "010", "learning_rate": 0.001, "list_signals": False}
    assert with_settings({"settings": path}, KNOWN, "run") == expected
    parsed = parse("cv", "a.csv", "--out", "cv", "--settings", path)
    assert vars(parsed).items() >= expected.items()


def test_any_command_takes_a_file_and_names_what_it_passes_over(settings, caplog):
    parsed = parse("serve", "--settings", settings("model: run\nport: 9000\nlearner: trees\n"))
    assert (parsed.model, parsed.port) == ("run", 9000)
    assert "serve has no use for learner" in caplog.text
    parsed = parse("convert", "--settings", settings("paths: [a, b]\nout: c\nsplit: [80, 20]\n"))
    assert (parsed.paths, parsed.split) == (["a", "b"], {"train": 80, "eval": 20})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lerner: trees", "no option 'lerner'. Did you mean 'learner'?"),
        ("seed: many", "seed: expected a whole number"),
        ("label: [a, b]", "label: expected a single value"),
        ("refit: perhaps", "expected true or false"),
        ("engine: fast", "choose from direct, tfx"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is repeated"),
        ("doc-id: a\ndoc_id: b", "two spellings"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("[" * 5000, "nested too deep"),
        ("--learner trees", "an option on each line"),
        ("settings: other.yaml", "cannot name another"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_file_is_refused_with_its_name(cli, settings, text, message):
    refused = cli("run", "--settings", settings(text))
    assert refused.returncode == 2
    assert "settings.yaml" in refused.stderr
    assert message in refused.stderr


def test_written_settings_read_back_the_same(settings):
    columns = ColumnOptions(
        query=["a", "b"], label="no", text=["x, y"], grades={"yes": 1, "1": 0.5}, delimiter="\t"
    )
    training = Training(
        learner="blend",
        monotone={"price": "-"},
        hidden=[8],
        learning_rate=1e-5,
        list_signals=False,
        propensities=[1, 0.5],
        tree_option={"extra_trees": True, "label_gain": [0, 1, 3]},
    )
    evaluation = Evaluation(slices=["null"], tolerance=0, accept_drift=True)
    path = settings(settings_text(as_keywords(columns, training, evaluation), "A comment."))
    read = choose(with_settings({"settings": path}, KNOWN, "run"), None, None)
    assert (ColumnOptions(**read.columns), *read[1:]) == (columns, training, evaluation)


def test_keywords_and_objects_win_over_the_file(settings):
    given = {"settings": settings("seed: 1\nepochs: 2\npatience: 3"), "seed": 7}
    keywords = with_settings(given | {"training": Training(epochs=8)}, KNOWN, "run")
    assert choose(keywords, keywords["training"], None).training == Training(
        seed=7, epochs=8, patience=3
    )


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: rankview.run("a.csv", "out", lable="y"), "label"),
        (lambda: rankview.run("a.csv", "out", evl="b.csv"), "eval"),
        (lambda: rankview.convert("a.csv", "out", overwite=True), "overwrite"),
        (lambda: rankview.score("a.csv", "run", docid="a"), "doc_id"),
        (lambda: rankview.Ranker(n_estimators=5), "max_trees"),
        (lambda: rankview.Ranker().set_params(sed=5), "seed"),
        (lambda: Training(epoch=5), "epochs"),
    ],
)
def test_misspelt_keyword_suggests_the_right_one(call, meant):
    with pytest.raises(TypeError, match=f"Did you mean '{meant}'") as caught:
        call()
    assert isinstance(caught.value, UsageError)


@pytest.mark.parametrize(
    ("message", "for_python"),
    [
        ("Name it with --doc-id.", "Name it with `doc_id=`."),
        ("--eval and --test", "`eval=` and `test=`"),
        ("pass --learner trees, or --overwrite", 'pass learner="trees", or overwrite=True'),
        ("pass --no-list-signals", "pass list_signals=False"),
        ("Pass --grades A=1,B=0.", 'Pass grades={"A": 1, "B": 0}.'),
        ("the model's column 'a --b' (--text)", "the model's column 'a --b' (`text=`)"),
        ("run `rankview inspect --json` on a--b or --c.csv", None),
    ],
)
def test_messages_name_keywords_in_python_and_flags_in_a_command(message, for_python):
    assert in_callers_terms(message) == (for_python or message)
    with as_command():
        assert in_callers_terms(message) == message


def test_error_about_a_frame_names_a_keyword(tmp_path):
    with pytest.raises(rankview.RankviewError, match="Name it with `label=`"):
        rankview.cross_validate(plain_table().drop(columns="label"), tmp_path, learner="trees")


def test_frames_are_measured_as_files_are_and_refused_where_only_files_do():
    table = plain_table().assign(doc_id=lambda rows: rows.index)
    run = table[["qid", "doc_id"]].assign(score=table.label)
    figures = rankview.evaluate_runs(run, table, metrics="mrr", no_relevant="skip")
    assert figures["runs"][0]["metrics"] == {"mrr": 1}
    with pytest.raises(UsageError, match="takes files, and not a DataFrame"):
        rankview.verify(table)
