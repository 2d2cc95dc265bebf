"""What the options and the config say of a table's columns, before any is read."""

from collections import Counter

from rankview.column_options import ColumnOptions, flag
from rankview.errors import UsageError, first_few
from rankview.features import Feature, FeatureConfig


def check_roles(options: ColumnOptions) -> None:
    if options.config and (given := options.given("role")):
        raise UsageError(
            f"A feature config already says what {first_few(flag(name) for name in given)} would. "
            "Leave that out, or edit the config."
        )
    if options.grades is not None:
        Feature(options.label or "label", "float32", grades=options.grades)
    roles = [options.label, options.doc_id, options.weight, *options.categorical, *options.ignore]
    roles += [options.position, options.time, options.baseline]
    for names in (
        [*roles, options.query],
        [*roles, options.group],
        [*roles, *options.text],
        [options.label, options.doc_id, *options.context],
    ):
        for name, uses in Counter(filter(None, names)).items():
            if uses > 1:
                raise UsageError(f"Column {name!r} is given two roles. Choose one.")


def declared_columns(config: FeatureConfig) -> dict[str, Feature]:
    """What each column must hold. A packed vector stands for its columns."""
    columns: dict[str, Feature] = {}
    for feature, _ in config.placed():
        for name in feature.columns or ():
            columns.setdefault(name, Feature(name, "float32", feature.default_value, 1))
        if not feature.columns and not feature.text_model:
            columns[feature.name] = feature
    return columns


def context_columns(config: FeatureConfig) -> list[str]:
    return [name for feature in config.context for name in feature.columns or [feature.name]]
