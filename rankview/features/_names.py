"""Features' names: the usual ones, what they suggest, and how they compare."""

import functools
import re
from collections.abc import Iterable, Sequence

from rankview.features._feature import Feature

QUERY_NAMES = ("qid", "query_id", "query_key", "search_id", "srch_id")
LABEL_NAMES = ("label", "relevance", "relevance_label", "utility", "grade", "clicked", "rating")
DOCUMENT_NAMES = ("doc_id", "document_id", "docno")
# Where a document id must be there to join by, these names will do too.
SIDE_DOCUMENT_NAMES = (*DOCUMENT_NAMES, "corpus_id", "pid", "product_id", "item_id")

# What a TREC run gives.
RUN_SCORE = "run_score"
RUN_RANK = "run_rank"
RUN_ORDER = "run_order"

# What a key is, wherever one is compared: without the white space around it, and with this pattern
# replaced. pandas writes the id 7 as 7.0 once another is blank. Python, Arrow and TensorFlow all
# read the pattern.
KEY_RESPELLING = (r"^(-?\d+)\.0+$", r"\1")

_ID_ENDING = r"(?i:(^|[\W_])(id|uuid|guid))$|[a-z](Id|ID)$"  # As in user_id and userId.
_TEXT_ENDINGS = ("query", "title", "text", "tokens", "terms", "keywords")
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at"}
_TIME_WORDS |= {"created", "updated", "published", "released", "listed", "added"}
_SORTED_DIGITS = 20  # Numbers in names are padded to this width, so that they sort as text.


@functools.lru_cache(2**15)
def folded(name: str) -> str:
    """Returns a form of the name that is the same for `query_id`, `Query Id` and `QueryID`."""
    return re.sub(r"(?<=\D)[\s_-]+(?=\D)", "", name.casefold())


def first_present(wanted: Iterable[str], names: Iterable[str]) -> str | None:
    """Returns the first of `wanted` that is among `names`, in the spelling that it has there."""
    names = list(names)
    by_folded = {folded(name): name for name in names}
    for candidate in wanted:
        match = candidate if candidate in names else by_folded.get(folded(candidate))
        if match:
            return match
    return None


def document_id_among(wanted: Sequence[str], names: Sequence[str]) -> str | None:
    """Returns what `first_present` does, but `docno` in place of a `docid` that was not asked for.

    Where a table has both, as PyTerrier's do, `docid` is only the index's own number.
    """
    found = first_present(wanted, names)
    if found and found.lower() == "docid" and "docid" not in map(str.lower, wanted):
        return first_present(["docno"], names) or found
    return found


def one_id_of(name: str) -> str:
    """Returns `item_id` for an array called `item_ids`, `item_ids_shown` or `shown_item_ids`."""
    plural = re.search(r"[a-zA-Z]+[_ ]?(ids|Ids|IDs)(?![a-z])", name)
    return plural[0].removesuffix("s") if plural else name


def document_id_aliases(name: str) -> list[str]:
    """Returns what else people call the document id that has this name, the likeliest first."""
    aliases = [name, one_id_of(name), name.removesuffix("s"), *SIDE_DOCUMENT_NAMES, "object_id"]
    return list(dict.fromkeys(aliases))


def name_words(name: str) -> list[str]:
    """Returns `user` and `brand` for `user_brand`, `user.brand` and `userBrand`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def looks_like_time(name: str) -> bool:
    return not _TIME_WORDS.isdisjoint(name_words(name))


def looks_like_id(name: str) -> bool:
    """Returns whether a name is a usual one for an id, or ends like one."""
    usual_names = map(folded, QUERY_NAMES + DOCUMENT_NAMES)
    return folded(name) in usual_names or bool(re.search(_ID_ENDING, name))


def looks_like_text(name: str, share_with_spaces: float) -> bool:
    """Returns whether strings are free text: most have spaces, or their name says so."""
    last_word = re.split(r"[\W_]+", name.casefold())[-1]
    return share_with_spaces > 0.5 or last_word in _TEXT_ENDINGS


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Returns the name, with as many underscores after it as it needs to be free."""
    taken = set(taken)
    while name in taken:
        name += "_"
    return name


def natural_order(name: str) -> tuple[str, str]:
    """Returns a sort key under which `f2` comes before `f10`."""
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_SORTED_DIGITS), name)
    return padded, name


def is_sparse(feature: Feature) -> bool:
    """Returns whether it is a LibSVM feature, which records need not hold where it is 0."""
    return (
        feature.dtype == "float32"
        and feature.length == 1
        and feature.role == "numeric"
        and feature.bytes_of is None
        and feature.default_value == 0
        and is_numbered(feature.name)
    )


def is_numbered(name: str) -> bool:
    """Returns whether a name is a whole number, as those of LibSVM's features are."""
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,9}", name))
