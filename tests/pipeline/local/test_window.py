"""Finding the files of each span."""

import pytest

from rankview.pipeline.local._window import find_window


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("day-{SPAN}", {1: "day-01/a", 12: "day-12/a"}),
        ("day-{SPAN:2}/*", {1: "day-01/a", 12: "day-12/a"}),
        ("v[0-9]/*-{SPAN}.csv", {7: "v2/week-007.csv"}),
        ("{SPAN}/p{SPAN}", {3: "3/p3"}),
    ],
)
def test_span_is_the_whole_number_where_the_pattern_has_it(tmp_path, pattern, expected):
    for name in ("day-01/a", "day-12/a", "day-13.old/a", "v2/week-007.csv", "3/p3", "3/p4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    window = find_window({"train": [str(tmp_path / pattern)]}, 5)
    assert window == {span: {"train": [str(tmp_path / name)]} for span, name in expected.items()}
