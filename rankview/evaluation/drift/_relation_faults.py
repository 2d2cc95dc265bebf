"""Faults that no single column shows: swapped columns, and labels that are lost or misplaced."""

import math

from rankview.evaluation.drift._feature_faults import chance_distance, distance
from rankview.evaluation.drift._profile import Association, NumberProfile, Profile

_SURE = 4.5  # Standard errors. Chance gives so many once in 150,000.
_LIKELY = 3  # Enough for the second half of a swap.
_LEAST_ASSOCIATION = 0.1
_COLLAPSE = 0.4  # Of the earlier label rate. Seasons move a click rate by less.
_SAME_RATE = 0.05
_LEAST_LOST_LABELS = 20
_LEAST_SWAP_DISTANCE = 0.25


def lost_labels(old: Profile, new: Profile, lists: float) -> str | None:
    """Returns a sentence if far fewer documents are relevant, and not just in longer lists."""
    if old.label_rate is None or new.label_rate is None:
        return None
    is_collapsed = (
        new.label_rate < _COLLAPSE * old.label_rate
        and new.relevant_per_list < _COLLAPSE * old.relevant_per_list
    )
    if not is_collapsed or lists * min(old.relevant_per_list, 1) < _LEAST_LOST_LABELS:
        return None
    return (
        f"The label rate has collapsed: {new.label_rate:.2%} of the documents are relevant, "
        f"against {old.label_rate:.2%} before"
    )


def inverted_labels(old: Profile, new: Profile) -> str | None:
    """Returns a sentence if all that went with the labels now goes against them.

    Swapping two opposed features looks the same, but leaves the label rate as it was.
    """
    pairs = [(old.agreement, new.agreement)]
    for name, before in old.features.items():
        now = new.features.get(name)
        if isinstance(before, NumberProfile) and isinstance(now, NumberProfile):
            pairs.append((before.association, now.association))
    clear = [
        (before, now)
        for before, now in pairs
        if before and now and abs(before.value) >= max(_LEAST_ASSOCIATION, _SURE * before.error)
    ]
    if not clear or not all(_has_lost(before, now, 3 / 2) for before, now in clear):
        return None
    features = len(clear) - bool(new.agreement)
    rate_change = abs((new.label_rate or 0) - (old.label_rate or 0))
    if features <= 2 and rate_change < _SAME_RATE:
        return None
    return (
        "The labels seem to be inverted: all that went with them now goes against them, with a "
        f"correlation of {_now_and_before(*clear[0])}"
    )


def misplaced_labels(old: Profile, new: Profile) -> str | None:
    """Returns a sentence if the labels no longer follow the model's scores."""
    if not (old.agreement and new.agreement and _has_lost(old.agreement, new.agreement, 1 / 2)):
        return None
    return (
        "The labels no longer follow the features, as if they were on the wrong rows: their "
        f"correlation with the model's order is {_now_and_before(old.agreement, new.agreement)}"
    )


def lost_association(old: NumberProfile, new: NumberProfile) -> str | None:
    """Returns words for a feature that no longer tells which documents are relevant."""
    before, now = old.association, new.association
    if not (before and now and _has_lost(before, now, 3 / 4)):
        return None
    return f"no longer goes with the labels: its correlation is {_now_and_before(before, now)}"


def swapped_with(
    name: str, old: dict[str, NumberProfile], new: dict[str, NumberProfile], lists: float
) -> str | None:
    """Returns the feature that now looks as this one did, while this one looks as it did."""
    moved = distance(old[name].quantiles, new[name].quantiles)
    if moved >= max(_LEAST_SWAP_DISTANCE, chance_distance(lists)):
        for other in old:
            there = distance(old[other].quantiles, new[name].quantiles)
            back = distance(old[name].quantiles, new[other].quantiles)
            if max(there, back) <= moved / 3 and old[other].quantiles and new[other].quantiles:
                return other

    before, now = old[name].association, new[name].association
    if not (before and now and _has_lost(before, now, 1 / 3)):
        return None
    for other in old:
        others_before, others_now = old[other].association, new[other].association
        if others_before and others_now and _errors_apart(others_before, others_now) >= _LIKELY:
            there = abs(now.value - others_before.value)
            back = abs(others_now.value - before.value)
            if max(there, back) <= abs(before.value - others_before.value) / 3:
                return other
    return None


def _has_lost(before: Association, now: Association, share: float) -> bool:
    """Tells whether a clear association has surely lost at least this share of its strength."""
    if abs(before.value) < _LEAST_ASSOCIATION:
        return False
    return now.value / before.value <= 1 - share and _errors_apart(before, now) >= _SURE


def _errors_apart(before: Association, now: Association) -> float:
    return abs(before.value - now.value) / (math.hypot(before.error, now.error) or math.ulp(1))


def _now_and_before(before: Association, now: Association) -> str:
    return f"{now.value:.2f}, against {before.value:.2f} before"
