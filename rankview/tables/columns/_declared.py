"""What the options and the config say of a table's columns, before any is read."""

from collections import Counter

from rankview.console import named
from rankview.errors import UsageError, first_few
from rankview.features import Feature, FeatureConfig, check_sources
from rankview.options import ColumnOptions


def check_roles(options: ColumnOptions) -> None:
    """Raises if the options contradict each other or the config."""
    role_options = options.given("role")
    if options.config and role_options:
        given = first_few(named(name) for name in role_options)
        raise UsageError(
            f"A feature config already says what {given} would. Leave that out, or edit the config."
        )
    if options.lower_is_better and (options.events or options.action):
        raise UsageError(f"Events have no places. Leave {named('lower_is_better', True)} out.")
    if options.config:
        check_sources(options.config)
    if options.config and options.counts_history:
        require_time_for_history(options.config, "A history")
    if options.grades is not None:
        Feature(options.label or "label", "float32", grades=options.grades)  # Checks the grades.
    exclusive = [
        *(options.worths or [options.label]),
        options.doc_id,
        options.weight,
        *dict.fromkeys(options.categorical),
        *dict.fromkeys(options.ignore),
        options.position,
        options.time,
        options.baseline,
    ]
    # One column may be the query, the group and a text all at once.
    _require_distinct([*exclusive, options.query])
    _require_distinct([*exclusive, options.group])
    _require_distinct([*exclusive, *options.text])
    _require_distinct([*(options.worths or [options.label]), options.doc_id, *options.context])
    _require_distinct([*dict.fromkeys(options.trust), *dict.fromkeys(options.ignore)])
    _require_distinct([*dict.fromkeys(options.trust), options.position, options.time])


def require_time_for_history(config: FeatureConfig, subject: str) -> None:
    if not config.with_role("time"):
        raise UsageError(
            f"{subject} must know when each list was shown, so that none sees its own "
            f"future. Name that column with {named('time')}."
        )


def _require_distinct(names: list[str | None]) -> None:
    for name, uses in Counter(names).items():
        if name and uses > 1:
            raise UsageError(f"Column {name!r} is given two roles. Choose one.")


def declared_columns(config: FeatureConfig) -> dict[str, Feature]:
    """Returns what each column must hold. A packed vector stands for its columns."""
    columns: dict[str, Feature] = {}
    for feature, _ in config.placed():
        if feature.columns:
            for name in feature.columns:
                columns.setdefault(name, Feature(name, "float32", feature.default_value, length=1))
        elif feature.is_column:
            columns[feature.name] = feature
    return columns


def context_columns(config: FeatureConfig) -> list[str]:
    """Returns the columns that the config's context is made from."""
    names: list[str] = []
    for feature in config.context:
        names += feature.columns or [feature.name]
    return names
