"""Tells a broken feature from one that has only moved, by its old and its new profile.

Each rule asks for a change that is both large and beyond chance, since a refusal on an ordinary day
teaches people to turn the gate off. `lists` is the size of a sample that is as noisy as the
difference between the two profiles. Each rule returns what it found in words, or None.
"""

import re

import numpy as np

from rankview.evaluation.drift._profile import CategoryProfile, FeatureProfile, NumberProfile

# Two samples of one distribution are this far apart, over the root of `lists`, once in 100,000.
_CHANCE_DISTANCE = 2.5
_LEAST_LIVE_LISTS = 12  # Fewer lists with a value can all be absent by chance.
_REMAINS_OF_DEAD = 0.05  # Of the rows that differed from the value that now fills the feature.
_RARE_SHARE = 0.05
_FILLER_SHARE = 0.3  # A rare value that now has this share stands in for the true ones.
_FILLERS_OF_QUERIES = (0, -1)
_FAR_APART = 0.6

# The least factors that are taken for a change of unit.
_UNIT_FACTOR = 3
_COUNT_FACTOR = 8  # Counts swing with the traffic.
_GROWTH_FACTOR = 20  # For a rise in what is named as a time, an age or a total.

_TIME_WORDS = re.compile(
    r"(time|timestamp|date|hour|day|weekday|weekend|week|month|quarter|season|year|holiday)s?"
    r"|ts|dow|age|since|recency|created|updated|published|dayofweek|datetime"
)
_COUNTER_WORDS = re.compile(
    r"(count|total|view|click|impression|order|sale|purchase|review|like|download|visit)s?"
    r"|num|n|cumulative|lifetime|revenue|popularity"
)
_DATE = re.compile(r"\d{4}-(\d\d|W\d\d|Q\d)")


def feature_fault(
    name: str, old: FeatureProfile, new: FeatureProfile | None, lists: float
) -> tuple[str, str] | None:
    """Returns the kind of a feature's fault and the words that follow its name, if it has one."""
    if new is None:
        return "dead", "is no longer in the data"
    if words := _gone_missing(old, new, lists):
        return "dead", words
    if isinstance(old, NumberProfile) and isinstance(new, NumberProfile):
        if old.measure == new.measure:
            return _number_fault(name, old, new, lists)
    elif isinstance(old, CategoryProfile) and isinstance(new, CategoryProfile):
        return _category_fault(name, old, new, lists)
    return "type", f"held {_type_words(old)}, and now holds {_type_words(new)}"


def distance(old: list[float], new: list[float]) -> float:
    """Returns the largest gap between two distributions, from 0 to 1, given their quantiles."""
    if not old or not new:
        return 0.0
    points = [*old, *new]
    old_shares = np.searchsorted(old, points, "right") / len(old)
    new_shares = np.searchsorted(new, points, "right") / len(new)
    return float(np.abs(old_shares - new_shares).max())


def chance_distance(lists: float) -> float:
    """Returns the largest `distance`, or change in a share, that chance explains."""
    return _CHANCE_DISTANCE / max(lists, 1) ** 0.5


def _type_words(feature: FeatureProfile) -> str:
    if isinstance(feature, CategoryProfile):
        return "categories"
    return {"value": "numbers", "length": "text", "norm": "vectors"}[feature.measure]


def _is_named(name: str, words: re.Pattern[str]) -> bool:
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return any(words.fullmatch(part.lower()) for part in parts)


def _has_filled_all(old: FeatureProfile, before: float, now: float, lists: float) -> bool:
    """Tells whether one value, whose shares are given, has replaced nearly all others."""
    live_lists = lists * max(1 - before, old.varies)
    return live_lists >= _LEAST_LIVE_LISTS and 1 - now <= _REMAINS_OF_DEAD * (1 - before)


def _gone_missing(old: FeatureProfile, new: FeatureProfile, lists: float) -> str | None:
    rise = new.missing - old.missing
    is_halved = rise >= (1 - old.missing) / 2
    is_new_gap = old.missing < _RARE_SHARE and new.missing >= _FILLER_SHARE
    is_partly_gone = (is_halved or is_new_gap) and rise > chance_distance(lists)
    if is_partly_gone or _has_filled_all(old, old.missing, new.missing, lists):
        return f"is missing in {new.missing:.0%} of the rows, against {old.missing:.0%} before"
    return None


def _number_fault(
    name: str, old: NumberProfile, new: NumberProfile, lists: float
) -> tuple[str, str] | None:
    if words := _stuck_number(name, old, new, lists):
        return "dead", words
    if old.is_history:
        return None
    if words := _new_scale(name, old, new, lists):
        return "scale", words
    if words := _new_range(name, old, new, lists):
        return "range", words
    return None


def _stuck_number(name: str, old: NumberProfile, new: NumberProfile, lists: float) -> str | None:
    if not new.common:
        return None
    value, now = new.common[0]
    is_of_time = _is_named(name, _TIME_WORDS)
    # All searches of one day may share a weekday, a date or a temperature.
    is_of_query = old.in_context and old.measure == "value"
    if is_of_query and (is_of_time or value not in _FILLERS_OF_QUERIES):
        return None
    before = old.share_of(value)
    is_filler = before < _RARE_SHARE and now >= _FILLER_SHARE and not is_of_time
    is_filler = is_filler and now - before > chance_distance(lists)
    if old.measure == "length":  # A few frequent queries can fill the log.
        is_filler = False
    if old.is_history:  # So can new items.
        is_filler = False
    if not is_filler and not _has_filled_all(old, before, now, lists):
        return None
    verb = "is" if old.measure == "value" else f"has the {old.measure}"
    earlier = f"{before:.0%}" if before >= 0.01 else "under 1%"
    return f"{verb} {value:g} in {now:.0%} of the rows, against {earlier} before"


def _new_scale(name: str, old: NumberProfile, new: NumberProfile, lists: float) -> str | None:
    if not old.magnitudes or not new.magnitudes:
        return None
    zeros = dict(new.common).get(0, 0)
    live_lists = lists * max(1 - new.missing - zeros, new.varies)
    if distance(old.magnitudes, new.magnitudes) <= chance_distance(live_lists):
        return None
    factor = float(np.median(np.divide(new.magnitudes, old.magnitudes)))
    least_fall = least_rise = _COUNT_FACTOR if _may_swing(name, old, new) else _UNIT_FACTOR
    if _is_named(name, _TIME_WORDS) or _is_named(name, _COUNTER_WORDS):
        least_rise = _GROWTH_FACTOR
    if 1 / least_fall < factor < least_rise:
        return None
    change = f"{factor:,.0f} times as large" if factor > 1 else f"{1 / factor:,.0f} times smaller"
    typical = f"{np.median(new.magnitudes):.4g}, against {np.median(old.magnitudes):.4g} before"
    return f"has changed scale, and is about {change}: a typical {old.measure} is {typical}"


def _may_swing(name: str, old: NumberProfile, new: NumberProfile) -> bool:
    """Tells whether a number is one that moves as a whole on ordinary days."""
    is_named_so = _is_named(name, _TIME_WORDS) or _is_named(name, _COUNTER_WORDS)
    return is_named_so or old.in_context or (old.is_count and new.is_count)


def _new_range(name: str, old: NumberProfile, new: NumberProfile, lists: float) -> str | None:
    if _may_swing(name, old, new):
        return None
    if distance(old.quantiles, new.quantiles) < max(_FAR_APART, chance_distance(lists)):
        return None
    return f"has moved: its {old.measure}s are mostly {_range(new)}, against {_range(old)} before"


def _range(feature: NumberProfile) -> str:
    return f"{feature.quantiles[1]:.4g} to {feature.quantiles[-2]:.4g}"


def _category_fault(
    name: str, old: CategoryProfile, new: CategoryProfile, lists: float
) -> tuple[str, str] | None:
    if not new.shares:
        return None
    commonest, now = max(new.shares.items(), key=lambda entry: entry[1])
    if _is_named(name, _TIME_WORDS) or _DATE.match(commonest):
        return None
    before = old.shares.get(commonest, 0.0)
    if _has_filled_all(old, before, now, lists * (1 - old.missing)):
        return "dead", f"is {commonest!r:.60} in {now:.0%} of the rows, against {before:.0%} before"

    known_before = sum(old.shares.values())
    known_now = sum(new.shares.get(category, 0.0) for category in old.shares)
    # Where the frequent values are a minority, as among ids, they come and go.
    if known_before < 0.5 or known_now >= known_before / 2:
        return None
    if known_before - known_now <= chance_distance(lists):
        return None
    example = next(category for category in new.shares if category not in old.shares)
    return "unseen", (
        f"has mostly unseen values, such as {example!r:.60}: the values that were frequent "
        f"make up {known_now:.0%}, against {known_before:.0%} before"
    )
