"""Tells the user what a conversion left out, changed or guessed."""

from collections.abc import Collection, Mapping

from rankview.console import log, named
from rankview.errors import first_few, plural
from rankview.features import Feature, one_id_of
from rankview.tables.columns._column_typer import ColumnTyper
from rankview.tables.formats._source import Source


def note_undeclared(source: Source, names: list[str], is_scoring: bool) -> None:
    """Warns of the columns that the file has and the config lacks."""
    if is_scoring:  # Only a LibSVM feature that the model lacks is worth a word then.
        names = [name for name in names if name.isdigit()]
    if names:
        log.warning("%s: left out, since the config lacks them: %s.", source.name, first_few(names))


def note_lacking(source: Source, declared: Mapping[str, Feature], seen: Collection[str]) -> None:
    """Warns of the declared columns, other than ids, that the file lacks."""
    zeros = []
    missing = []
    for name, feature in declared.items():
        if name in seen or feature.role in ("id", "key", "recent"):
            continue
        if source.is_sparse and name.isdigit():
            zeros.append(name)
        else:
            missing.append(name)
    if zeros:
        count = plural(len(zeros), "declared feature")
        names = first_few(sorted(zeros, key=int))
        log.warning("%s: no row has %s, read as 0: %s.", source.name, count, names)
    if missing:
        count = plural(len(missing), "declared column")
        log.warning("%s: it lacks %s, read as missing: %s.", source.name, count, first_few(missing))


def note_values(typers: Mapping[str, ColumnTyper]) -> None:
    """Tells how cells were read, wherever that may come as a surprise."""
    for name, typer in typers.items():
        _note_column(name, typer)
    with_commas = [name for name, typer in typers.items() if typer.strings.has_decimal_commas]
    if with_commas:
        log.info(
            "A comma is read as the decimal point in: %s. If a column holds lists or codes, name "
            f"it in {named('categorical')}.",
            first_few(with_commas),
        )


def _note_column(name: str, typer: ColumnTyper) -> None:
    missing_count = typer.strings.spelled_missing + typer.undecided
    if missing_count:
        log.info("%s such as N/A in %r read as missing.", plural(missing_count, "cell"), name)
    if typer.strings.has_quoted_integers:
        log.warning(
            "The numbers in %r are in quotes, so they are categories. "
            "If they are quantities, declare the feature as int64.",
            name,
        )
    if typer.time_unit:
        log.info("The times in %r are stored as %s.", name, typer.time_unit)
    if typer.has_cut_fractions:
        log.warning(
            "%r is declared int64, so fractions of a second are cut. "
            "Declare it float32 to keep them.",
            name,
        )
    if typer.numbers.merged and typer.is_rounded:
        log.warning(
            "%r is stored as float32, which has 7 digits, so different values such as %r and %r "
            "become equal. Subtract a base value, or write whole numbers (say, milliseconds).",
            name,
            *typer.numbers.merged,
        )


def note_if_like_document_id(key: str, document_id: str | None, option: str) -> None:
    """Warns of a key such as `article_id`, where the documents are those of `article_ids`."""
    if document_id and key != document_id and key == one_id_of(document_id):
        log.warning(
            "%s uses the column %r, which is not the documents' id. For that, write %r.",
            option,
            key,
            document_id,
        )


def note_negative_grades(path: str, count: int) -> None:
    if count:
        log.info("%s: %s counted as 0.", path, plural(count, "negative grade"))
