"""Works out from a model's training data which columns a request may lack, and which are dates."""

from typing import TYPE_CHECKING

from rankview.features import (
    Expectations,
    Feature,
    FeatureConfig,
    TrainedDates,
    integer_quantities,
    is_sparse,
    looks_like_time,
)
from rankview.records import trained_dates

if TYPE_CHECKING:
    from rankview.evaluation import CategoryProfile, NumberProfile, Profile

_MOST = 0.5
_TIME_OF_LIST = TrainedDates(ticks=1, earliest=1.5e9)  # It is no input, so no profile has it.


def expectations_of(
    config: FeatureConfig, profile: "Profile | None", is_plain_data: bool
) -> Expectations:
    """Without a profile, only the config makes a column optional. A graph takes only its types."""
    described = profile.features if profile else {}
    aged = {
        name
        for feature in config.examples
        if feature.computed == "age"
        for name in feature.made_from or ()
    }
    optional = set()
    dates = {}
    for feature in (*config.context, *config.examples):
        for name in feature.columns or [feature.name]:
            seen = described.get(name)
            is_mostly_absent = (
                seen is not None and seen.share_lacking(feature.default_value) > _MOST
            )
            if feature.optional or feature.role == "time" or is_sparse(feature) or is_mostly_absent:
                optional.add(name)
        is_known_date = feature.name in aged or bool(feature.date_order)
        if feature.role == "time" and aged:  # Otherwise no score depends on its unit.
            dates[feature.name] = _TIME_OF_LIST
        elif found := _dates_of(feature, described.get(feature.name), is_known_date):
            dates[feature.name] = found
    quantities = integer_quantities(config).difference(dates) if is_plain_data else frozenset()
    return Expectations(frozenset(optional), dates, quantities)


def _dates_of(
    feature: Feature, seen: "NumberProfile | CategoryProfile | None", is_known_date: bool
) -> TrainedDates | None:
    if feature.role != "numeric" or feature.length != 1 or not feature.is_column:
        return None
    quantiles = getattr(seen, "quantiles", [])
    # 0 and -1 stand for a date that is not known.
    values = [value for value in quantiles if value not in (0, -1, feature.default_value)]
    return trained_dates(values, is_known_date or looks_like_time(feature.name))
