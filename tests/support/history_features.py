"""Converts tables with a history, and reads the features back."""

import itertools

import rankview


def converter(folder, usual_options):
    """Returns a function from a table to its rows' history features.

    The function's `out` and `config` are then those of the conversion.
    """
    numbers = itertools.count()

    def run(table, **options):
        run.out = folder / str(next(numbers))
        options = options if "features" in options else usual_options | options
        run.config = rankview.convert(table, run.out, **options).config
        names = [feature.name for feature in run.config.examples if feature.is_history]
        return rankview.read_dataframe(run.out)[names].astype(float)

    return run
