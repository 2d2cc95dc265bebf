"""Checks on a stored metrics.json."""

import json

from rankview.evaluation import Result


def assert_survives_typing(folder):
    """The folder's metrics.json must be written again as it was read, key order included."""
    text = (folder / "metrics.json").read_text()
    result = Result.from_json(json.loads(text))
    assert json.dumps(result.to_json(), indent=2) + "\n" == text
    assert result.to_json() == json.loads(text)
