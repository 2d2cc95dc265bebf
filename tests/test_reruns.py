"""Running again into the same folder, after the data or the config has changed."""

import json

import pytest
from synthetic import plain_table

import rankview


def test_new_feature_with_a_default_reads_old_spans_as_they_are(tmp_path, cli):
    for day in (1, 2, 3):
        table = plain_table(seed=day)
        rankview.convert(
            table if day == 3 else table.drop(columns="b"),
            tmp_path / ("later" if day == 3 else f"day-{day}"),
        )
    old_bytes = {path: path.read_bytes() for path in tmp_path.glob("day-*/*")}
    arguments = [
        "run",
        "--train",
        tmp_path / "day-{SPAN}",
        "--spans",
        2,
        "--out",
        tmp_path / "run",
        "--epochs",
        10,
    ]

    def run_once():
        result = cli(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stderr, json.loads((tmp_path / "run/metrics.json").read_text())

    def held_out(*days):
        folders = sorted(
            tmp_path.glob("run/pipeline/ExampleGen/examples/*"), key=lambda path: int(path.name)
        )
        queries = {
            q for folder in folders for q in rankview.read_dataframe(folder / "Split-eval").qid
        }
        return sum(query.startswith(tuple(f"s{day}-" for day in days)) for query in queries)

    _, first = run_once()
    assert first["counts"]["eval"]["lists"] == held_out(1, 2)

    (tmp_path / "later").rename(tmp_path / "day-3")
    config = tmp_path / "run/features.yaml"
    added = "examples:\n- {name: b, dtype: float32, length: 1, default_value: 0}\n"
    config.write_text(config.read_text().replace("examples:\n", added))
    steps, second = run_once()
    assert "ExampleGen (span 2) reused" in " ".join(steps.split())
    assert second["counts"]["eval"]["lists"] == held_out(2, 3)
    assert second["importance"]["drops"]["b"] > 0
    assert "previous_model" in second["baselines"]["eval"]
    assert len(list(tmp_path.glob("run/serving/*"))) == 2
    assert {path: path.read_bytes() for path in old_bytes} == old_bytes


def test_editing_the_config_keeps_the_comparison_fair_or_refuses(tmp_path, cli):
    plain_table().assign(c=lambda table: table.index % 3).to_csv(tmp_path / "a.csv", index=False)
    arguments = ["run", "--train", tmp_path / "a.csv", "--out", tmp_path / "run", "--epochs", 3]
    config = tmp_path / "run/features.yaml"

    def run_with(old, new):
        config.write_text(config.read_text().replace(old, new))
        result = cli(*arguments)
        assert result.returncode == 1, result.stdout + result.stderr
        return result.stdout, json.loads((tmp_path / "run/metrics.json").read_text())

    assert cli(*arguments).returncode == 0
    first = json.loads((tmp_path / "run/metrics.json").read_text())["eval"]["map"]
    _, without_b = run_with("- {name: b,", "# {name: b,")
    assert without_b["baselines"]["eval"]["previous_model"]["map"] == pytest.approx(first)
    verdict, _ = run_with("{name: c, dtype: int64", "{name: c, dtype: string")
    assert "cannot read this data" in verdict
    assert len(list(tmp_path.glob("run/serving/*"))) == 1
