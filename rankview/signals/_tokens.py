"""Tokens: categories and words as ids in one vocabulary, for a model to embed.

A token is its feature's number, a colon and the value, as in `2:red`. Each list that holds a token
votes for it once, and the tokens with enough votes get ids from 1 on, the most frequent first.
The id 0 stands for no value, and for every token outside the vocabulary.

Programs spell one value in several ways: pandas writes the id 2 as `2.0` if its column has gaps.
So a category loses the white space around it, and then goes through `RESPELLINGS`.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from rankview.features import KEY_RESPELLING, Feature, FeatureConfig

MAX_VOCABULARY = 100_000
_BAG_SIZE = 32  # Values of one feature that get an embedding. Matching sees all words.
# A word needs many more lists than a category, or the model learns the training queries' topics
# by heart.
_MIN_LISTS = {"categorical": 5, "text": 50}
MIN_VOTES = max(_MIN_LISTS.values())

_DAY = r"\d{4}-\d\d-\d\d"
_EXPONENTS = range(10, 16)  # Arrow writes a whole float with one of these. Larger ones are inexact.
# Each pattern is replaced in turn. Python and TensorFlow must both understand them.
RESPELLINGS = (
    KEY_RESPELLING,
    (r"^-0$", "0"),
    (r"^(?:True|TRUE)$", "true"),
    (r"^(?:False|FALSE)$", "false"),
    # 1.5e+10 gets spare zeros, and then keeps as many digits as its exponent says.
    (r"^(-?\d)(?:\.(\d+))?(e\+1[0-5])$", r"\1.\2" + "0" * max(_EXPONENTS) + r"\3"),
    *((rf"^(-?\d)\.(\d{{{power}}})0*e\+{power}$", r"\1\2") for power in _EXPONENTS),
    (rf"^({_DAY})[T ](\d\d:\d\d:\d\d)(?:\.0+)?(?:Z|\+00:?00)?$", r"\1 \2"),
    (rf"^({_DAY}) 00:00:00$", r"\1"),
    (r"^(\d\d:\d\d:\d\d)\.0+$", r"\1"),
)
# Any number but a plain whole one.
_DECORATED_NUMBER = re.compile(rb"(?!-?[1-9]\d*$)[-+]?(\d{1,30}(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_LARGEST_CODE = 2**53


def token_slots(config: FeatureConfig) -> dict[Feature, int]:
    """Returns the features in the token matrix, with how many columns each has."""
    slots = {}
    for feature in (*config.context, *config.examples):
        if feature.role == "categorical" and feature.length:
            slots[feature] = min(feature.length, _BAG_SIZE)
        elif feature.role in ("categorical", "text"):
            slots[feature] = _BAG_SIZE
    return slots


def votes_of_a_list(feature: Feature) -> int:
    """Returns the worth of one list's vote, so that one threshold serves words and categories."""
    return MIN_VOTES // _MIN_LISTS[str(feature.role)]


def token_ids(vocabulary: Sequence[bytes], slots: Iterable[Feature]) -> dict[bytes, int]:
    """Returns the id of each token, and of the spellings that its number would come back in.

    A frame holds the codes `007` and `2.50` as numbers, and so gives `7` and `2.5`. Unless those
    are categories of their own, they stand for the codes.
    """
    ids = {token: token_id for token_id, token in enumerate(vocabulary, 1)}
    of_categories = {
        b"%d" % number for number, feature in enumerate(slots) if feature.role == "categorical"
    }
    for token_id, token in enumerate(vocabulary, 1):
        number, _, value = token.partition(b":")
        if number in of_categories and _DECORATED_NUMBER.fullmatch(value):
            for spelling in _spellings_as_number(value):
                ids.setdefault(b"%s:%s" % (number, spelling.encode()), token_id)
    return ids


def as_plain_number(category: bytes) -> bytes:
    """Returns `7` for the code `007`, as a frame would hold it. Other categories stay."""
    spellings = _spellings_as_number(category) if _DECORATED_NUMBER.fullmatch(category) else []
    return spellings[0].encode() if spellings else category


def _spellings_as_number(value: bytes) -> list[str]:
    if value.lstrip(b"+-").isdigit():
        return [str(int(value))]
    number = float(value)
    if not abs(number) < _LARGEST_CODE:
        return []
    if number.is_integer():
        return [str(int(number))]
    single = np.float32(number)  # Its 0.1 is 0.10000000149011612 as a double.
    if float(single) == number:
        return [str(number), str(single)]
    return [str(number), str(float(single))]
