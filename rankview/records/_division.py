"""The one rule for holding lists out, so that a figure on them is the one that service will see.

A rule gives each list a point on a line: its time, or a hash of its search or of its id. Cuts on
that line make the splits.

    by time    train ........................ | eval .....     later than all of training
    by group   hash("tent") = 0.31 -> train     hash("stove") = 0.92 -> eval
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankview.console import named
from rankview.errors import DataError, UsageError, first_few, plural
from rankview.features import (
    Feature,
    FeatureConfig,
    looks_like_query_words,
    search_features,
    without_proto,
)
from rankview.records._batch import ListBatch
from rankview.records._log_values import row_keys, search_keys, times_of
from rankview.records._times import days_of, shown_time, without_strays
from rankview.records.io._compression import Buffer

SPLIT_RULE = "split_rule"  # A property of an artifact that we have divided: the rule's sentence.
DEFAULT_SPLIT = {"train": 0.8, "eval": 0.2}
_MAX_POINTS = 2**22
_MOST_UNTIMED = 0.1  # Of the lists. So many may lack their time, and are then trained on.
_LEAST_AT_OTHER_TIMES = 0.02  # With fewer, the lists have one time and some strays.
_LEAST_TEXTS = 20  # A text with fewer values, and no telling name, is no query.
_LEAST_OF_SHARE = 2 / 3
# A cut moves to the start of a day if that leaves each side so much of its share.
_LEAST_BEFORE_DAY = 0.5
_LEAST_AFTER_DAY = 0.25


class Rule(NamedTuple):
    """How lists get their points.

    Attributes:
      by: `time`, `group` or `list`.
      config: Only the features that decide.
    """

    by: str
    config: FeatureConfig

    def points_of(self, batch: ListBatch, records: Sequence[Buffer] = ()) -> np.ndarray:
        """Returns each list's point. A hash is from 0 to 1, and the same on every machine.

        A list without a search goes by its id, and without that by the bytes of its record.
        """
        if self.by == "time":
            return np.nan_to_num(np.asarray(times_of(batch)), nan=-np.inf)
        query_id = self.config.query_id
        keys = search_keys(batch)
        ids = row_keys(batch, [query_id]) if query_id else [b""] * len(batch)
        digests = b"".join(
            hashlib.blake2b(key or list_id or records[row], digest_size=8).digest()
            for row, (key, list_id) in enumerate(zip(keys, ids))
        )
        return np.frombuffer(digests, ">u8") / 2**64


class PointSample(NamedTuple):
    """The points of some lists: all of them or, in a huge log, those of every so many lists."""

    points: np.ndarray
    ends: np.ndarray  # The lowest and the highest of all lists, unless there are none.

    @classmethod
    def of(cls, parts: Iterable[np.ndarray]) -> "PointSample":
        kept = [np.zeros(0)]
        ends = np.zeros(0)
        every = 1
        lists = 0
        for points in parts:
            kept.append(points[-lists % every :: every].copy())
            lists += len(points)
            if len(points):
                ends = np.sort([*ends, points.min(), points.max()])[[0, -1]]
            while lists > every * _MAX_POINTS:
                kept = [np.concatenate(kept)[::2].copy()]
                every *= 2
        return cls(np.concatenate(kept), ends)


ReadPoints = Callable[[Rule], np.ndarray]


class Choice(NamedTuple):
    """The rule that suits some lists, why it does, and their points under it."""

    rule: Rule
    reason: str
    points: np.ndarray


class Division(NamedTuple):
    """Where the splits meet. Each split after the first begins at its cut."""

    rule: Rule
    names: tuple[str, ...]
    cuts: tuple[float, ...]
    sentence: str = ""  # For the user: the rule, and why it was chosen.

    def numbers_at(self, points: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, points, "right")

    def splits_at(self, points: np.ndarray) -> list[str]:
        return [self.names[number] for number in self.numbers_at(points)]

    def for_times(self, times: np.ndarray) -> "Division":
        """Returns one that divides these times alike, and is the same wherever else a cut is."""
        cuts = np.array(self.cuts)
        cuts[cuts <= times.min(initial=np.inf)] = -np.inf
        cuts[cuts > times.max(initial=-np.inf)] = np.inf
        return Division(self.rule, self.names, tuple(cuts.tolist()))


def check_shares(shares: Mapping[str, float]) -> None:
    """Refuses a share that is not above 0, and a name that a split cannot have."""
    if not shares or not all(0 < share < float("inf") for share in shares.values()):
        raise UsageError(f"Every split needs a share above 0, got {dict(shares)}.")
    for name in shares:
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", name):
            raise UsageError(f"{name!r} cannot name a split. Use letters, digits, - and _.")


def splitting_config(config: FeatureConfig) -> FeatureConfig:
    """Returns what copying ELWC needs of a config: what any rule reads, and what has changed."""
    context = {feature.name: feature for feature in by_group(config).config.context}
    examples: dict[str, Feature] = {}
    for feature, in_context in config.placed():
        place = context if in_context else examples
        if feature.role == "time":
            place[feature.name] = feature
        elif feature.has_changed:
            plain = place.get(feature.name) or Feature(feature.name, feature.stored_dtype)
            place[feature.name] = plain.stored_as(feature)
    return without_proto(
        FeatureConfig([*context.values()], [*examples.values()], None, None, config.proto)
    )


def check_split_by(config: FeatureConfig, split_by: str | None) -> None:
    """Refuses a rule that the config has no column for."""
    if split_by == "time" and not config.with_role("time"):
        raise UsageError(
            f"{named('split_by', 'time')} needs each list's time. Name that column with "
            f"{named('time')}."
        )
    if split_by == "group" and not search_features(config):
        raise UsageError(
            f"{named('split_by', 'group')} needs what the lists of one search share. Name it with "
            f"{named('group')}."
        )


def choose_rule(config: FeatureConfig, read_points: ReadPoints, split_by: str | None) -> Choice:
    """Returns the first rule that the data allows: by time, by group, or else by list."""
    check_split_by(config, split_by)
    if split_by:
        rule = _RULES[split_by](config)
        return Choice(rule, "as was asked", read_points(rule))

    reason = "since the data has no time"
    if time := config.with_role("time"):
        rule = by_time(config)
        times = read_points(rule)
        _, counts = np.unique(without_strays(times), return_counts=True)
        if not counts.size or counts.max() <= (1 - _LEAST_AT_OTHER_TIMES) * counts.sum():
            return Choice(rule, f"since {time.name!r} says when each list was shown", times)
        reason = f"since the lists have one {time.name!r}"

    if shared := search_features(config):
        rule = by_group(config)
        points = read_points(rule)
        is_named = config.with_role("group") or looks_like_query_words(shared[0].name)
        if is_named or len(np.unique(points)) >= _LEAST_TEXTS:
            return Choice(rule, reason, points)
    rule = _by_list(config)
    return Choice(rule, f"{reason}, and no query's words", read_points(rule))


def divide(
    choice: Choice, shares: Mapping[str, float], *, is_even: bool = False, is_bound: bool = False
) -> Division:
    """Cuts the lists into splits of about these shares, none of which is empty.

    Hashes are cut at the shares themselves, so that a search keeps its side from run to run. With
    `is_even`, or where that would leave a split too small, they are cut by counting the lists.
    With `is_bound`, the later splits do not grow in order to begin with a day.
    """
    rule, _, points = choice
    names = tuple(shares)
    targets = np.cumsum(list(shares.values()))[:-1] / sum(shares.values())
    cuts = targets
    if rule.by == "time":
        _require_times(rule, points)
        cuts = _cuts_by_count(rule, without_strays(points), targets, is_bound)
    elif is_even or _is_lopsided(rule, points, targets):
        cuts = _cuts_by_count(rule, points, targets)
    division = Division(rule, names, tuple(cuts.tolist()))
    return division._replace(sentence=_sentence(division, choice))


def by_time(config: FeatureConfig) -> Rule:
    def times_among(features: Sequence[Feature]) -> list[Feature]:
        return [feature for feature in features if feature.role == "time"]

    only_time = FeatureConfig(times_among(config.context), times_among(config.examples), None, None)
    return Rule("time", only_time)


def by_group(config: FeatureConfig) -> Rule:
    features = dict.fromkeys(filter(None, [config.query_id, *search_features(config)]))
    stored = [_as_stored(feature, feature.is_group) for feature in features]
    return Rule("group", FeatureConfig(stored, list_size=None))


def _by_list(config: FeatureConfig) -> Rule:
    ids = [_as_stored(config.query_id, is_group=False)] if config.query_id else []
    return Rule("list", FeatureConfig(ids, list_size=None))


_RULES = {"time": by_time, "group": by_group, "list": _by_list}


def _as_stored(feature: Feature, is_group: bool) -> Feature:
    return Feature(feature.name, feature.dtype, role=feature.role, is_group=is_group)


def _is_lopsided(rule: Rule, points: np.ndarray, targets: np.ndarray) -> bool:
    counts = np.bincount(np.searchsorted(targets, points, "right"), minlength=len(targets) + 1)
    if rule.by == "list":
        return not counts.all()
    # Searches can be few, and one can be a large part of a log.
    shares = np.diff(targets, prepend=0, append=1)
    return bool((counts <= _LEAST_OF_SHARE * shares * len(points)).any())


def _require_times(rule: Rule, times: np.ndarray) -> None:
    untimed = np.count_nonzero(np.isinf(times))
    if untimed > _MOST_UNTIMED * len(times):
        raise DataError(
            f"Of {plural(len(times), 'list')}, {untimed:,} have no {_deciding_names(rule)}, the "
            f"first being list {np.isinf(times).argmax() + 1:,}. Fill it in, or pass "
            f"{named('split_by', 'list')}."
        )


def _cuts_by_count(
    rule: Rule, points: np.ndarray, targets: np.ndarray, is_bound: bool = False
) -> np.ndarray:
    """Returns the points that have about these shares of the lists before them."""
    distinct, counts = np.unique(points, return_counts=True)
    if len(distinct) <= len(targets):
        noun = "different time" if rule.by == "time" else "query"
        remedy = (
            "Add data" if rule.by == "list" else f"Add data, or pass {named('split_by', 'list')}"
        )
        raise DataError(
            f"{plural(len(distinct), noun)} cannot fill {len(targets) + 1} splits. {remedy}."
        )
    share_before = (np.cumsum(counts) - counts) / len(points)
    # A served model has not seen the day that it ranks, so a day is better not cut in two.
    starts_day = np.zeros(len(distinct), bool)
    if rule.by == "time":
        starts_day[1:] = np.diff(days_of(distinct)) > 0

    indices = [0]
    for number, target in enumerate(targets):
        latest = len(distinct) - len(targets) + number  # Each later split needs a point too.
        allowed = np.arange(indices[-1] + 1, latest + 1)
        own_share = target - (targets[number - 1] if number else 0)
        before = share_before[allowed]
        is_fair = before - share_before[indices[-1]] >= _LEAST_BEFORE_DAY * own_share
        is_fair &= 1 - before >= _LEAST_AFTER_DAY * (1 - target)
        if is_bound:
            is_fair &= before >= target
        if (days := allowed[is_fair & starts_day[allowed]]).size:
            allowed = days
        indices.append(allowed[abs(share_before[allowed] - target).argmin()])
    return distinct[indices[1:]]


def _deciding_names(rule: Rule) -> str:
    config = rule.config
    features = search_features(config) or [*config.context, *config.examples]
    return first_few(repr(feature.name) for feature in features)


def _sentence(division: Division, choice: Choice) -> str:
    rule = division.rule
    if rule.by == "list":
        return f"Split by list, {choice.reason}."
    if rule.by == "group":
        shared = _deciding_names(rule)
        return f"Split by group: lists with the same {shared} stay on one side, {choice.reason}."
    later = zip(division.names[1:], division.cuts)
    starts = ", and ".join(f"{name} starts at {shown_time(cut)}" for name, cut in later)
    sentence = f"Split by time: {starts or 'all lists are in one split'}, {choice.reason}."
    if untimed := np.count_nonzero(np.isinf(choice.points)):
        sentence += f" {plural(int(untimed), 'list')} without a time went to {division.names[0]}."
    return sentence
