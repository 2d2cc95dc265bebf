"""Data with no order to learn is refused before training."""

import pytest

from tests.support.synthetic import plain_table


def position(table):
    return table.groupby("qid").cumcount()


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: t.assign(label=0), [], "every 'label' is 0"),
        (lambda t: t.assign(label=1), [], "shown and not clicked"),
        (lambda t: t.assign(at=position(t))[t.label > 0], ["--position", "at"], "not clicked"),
        (lambda t: t.assign(label=t.label.where(t.label == 1)), [], "If a blank label means 0"),
        (lambda t: t.assign(label=t.qid.str.len() % 2), [], "no list has two different labels"),
        (lambda t: t.assign(qid=t.index), [], "every list has one document"),
        (lambda t: t.assign(a=1.0, b=2.0), [], "feature"),
    ],
)
def test_cause_is_named(tmp_path, cli, change, options, cause):
    change(plain_table()).to_csv(tmp_path / "day.csv", index=False)
    result = cli("run", "--train", tmp_path / "day.csv", "--out", tmp_path / "run", *options)
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert not (tmp_path / "run/serving").exists()
