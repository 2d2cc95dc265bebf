"""Features' names: the usual ones, what they suggest, and how they compare."""

import functools
import re
from collections.abc import Iterable

from rankview.features._config import Feature

QUERY_NAMES = ("qid", "query_id", "query_key", "search_id", "srch_id")
LABEL_NAMES = ("label", "relevance", "relevance_label", "utility", "grade", "clicked", "rating")
DOCUMENT_NAMES = ("doc_id", "document_id", "docno")
RUN_SCORE, RUN_RANK, RUN_ORDER = "run_score", "run_rank", "run_order"  # What a TREC run gives.


@functools.lru_cache(2**15)
def folded(name: str) -> str:
    """The same for `query_id`, `Query Id` and `QueryID`."""
    return re.sub(r"(?<=\D)[\s_-]+(?=\D)", "", name.casefold())


def first_present(wanted: Iterable[str], names: Iterable[str]) -> str | None:
    names = list(names)
    by_folded = {folded(name): name for name in names}
    found = (name if name in names else by_folded.get(folded(name)) for name in wanted)
    return next(filter(None, found), None)


def looks_like_id(name: str) -> bool:
    is_usual = folded(name) in map(folded, QUERY_NAMES + DOCUMENT_NAMES)
    return is_usual or bool(re.search(r"(?i:(^|[\W_])(id|uuid|guid))$|[a-z](Id|ID)$", name))


def looks_like_text(name: str, share_with_spaces: float) -> bool:
    words = re.split(r"[\W_]+", name.casefold())
    return share_with_spaces > 0.5 or words[-1] in (
        "query",
        "title",
        "text",
        "tokens",
        "terms",
        "keywords",
    )


def unused_name(name: str, taken: Iterable[str]) -> str:
    names = set(taken)
    while name in names:
        name += "_"
    return name


def natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def is_sparse(feature: Feature) -> bool:
    """Whether it is a LibSVM feature, which records need not hold where it is 0."""
    is_plain = (feature.dtype, feature.length, feature.role, feature.bytes_of) == (
        "float32",
        1,
        "numeric",
        None,
    )
    return is_plain and feature.default_value == 0 and is_numbered(feature.name)


def is_numbered(name: str) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,9}", name))
