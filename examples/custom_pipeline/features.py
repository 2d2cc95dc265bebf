"""The feature config as a Python module."""

from rankview import Feature

LIST_SIZE_FEATURE_NAME = "list_size"


def get_features() -> tuple[list[Feature], list[Feature], Feature]:
    context = [Feature("country", "string", default_value="unknown", length=1)]
    examples = [Feature("bm25(title)", "float32", default_value=0, length=1)]
    return context, examples, Feature("relevance", "int64")
