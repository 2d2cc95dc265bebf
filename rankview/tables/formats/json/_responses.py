"""Saved responses of Solr, OpenSearch and Elasticsearch, as a query with a list of documents."""

import json
from collections.abc import Sequence
from typing import Any

from rankview.features import first_present, folded
from rankview.tables.formats._feature_logs import PLUGIN_LOG

Row = dict[str, Any]

DOCUMENTS_KEY = "hits"
# What an engine says of itself, and not of the query or the document.
_OF_RESPONSE = frozenset(
    ("responseHeader", "response", "hits", "took", "timed_out", "terminated_early", "status")
)
_OF_HIT = frozenset(
    ("_index", "_type", "_version", "_version_", "_root_", "_routing", "_node", "_shard")
)
_OF_HIT |= {"_seq_no", "_primary_term", "_ignored", "matched_queries", "sort"}
# An object with one of these is more than a row whose inner keys get dotted names.
WRAPPER_KEYS = frozenset(
    ("response", "responses", "hits", "error", "fields", "_index", "_version_", "_source")
)
WRAPPER_KEYS |= {"index", "create"}
_UBI_KEYS = ("action_name", "query_response_hit_ids")


def is_bulk_action(value: Row) -> bool:
    """Tells whether an object is the line that stands before each document in a bulk file."""
    action = value.get("index", value.get("create"))
    return len(value) == 1 and isinstance(action, dict)


def without_ubi_wrapper(value: Row) -> Row:
    """Returns the query or the event that a dump of a UBI index holds, or else the object."""
    stored = value.get("_source")
    if isinstance(stored, dict) and any(key in stored for key in _UBI_KEYS):
        return stored
    return value


def is_response(value: Row) -> bool:
    return _hits_in(value) is not None


def _hits_in(value: Row) -> list[Any] | None:
    """Returns the documents of a response, which may be wrapped, with its id, under `response`."""
    for outer, inner in (("response", "docs"), ("hits", "hits")):
        if isinstance(value.get(outer), dict) and isinstance(value[outer].get(inner), list):
            return value[outer][inner]
    wrapped = value.get("response")
    return _hits_in(wrapped) if isinstance(wrapped, dict) else None


def responses_in(value: Row) -> list[Row]:
    """Returns the answers to a multi-search, or else the object itself."""
    answers = value.get("responses")
    if (
        isinstance(answers, list)
        and answers
        and all(isinstance(answer, dict) for answer in answers)
    ):
        return answers if any(map(is_response, answers)) else [value]
    return [value]


def failure_in(value: Row) -> str | None:
    """Returns what an engine said in place of an answer, if this is such a response."""
    value = value["response"] if isinstance(value.get("response"), dict) else value
    error = value.get("error")
    if not isinstance(error, dict) or not value.keys() & {"responseHeader", "status"}:
        return None
    return str(error.get("msg") or error.get("reason"))


def as_list(value: Row, query_names: Sequence[str], fallback_id: str) -> Row:
    """Returns the response's documents, with its query's id.

    That is a key that was added to the response, or a parameter that Solr has echoed, or else
    Solr's `q`. Failing those, it is `fallback_id`.
    """
    added = {
        key: cell
        for key, cell in value.items()
        if key not in _OF_RESPONSE and not isinstance(cell, dict)
    }
    if not first_present(query_names, added):
        params = _echoed_params(value)
        name = first_present([*query_names, "efi.query", "q"], params)
        if name and folded(name) in map(folded, query_names):
            added[name] = params[name]
        elif name:
            added["query"] = params[name]
        else:
            added[query_names[0]] = fallback_id
    return added | {DOCUMENTS_KEY: _hits_in(value)}


def _echoed_params(value: Row) -> Row:
    header = value.get("responseHeader") or value.get("response", {}).get("responseHeader")
    params = header.get("params") if isinstance(header, dict) else None
    return params if isinstance(params, dict) else {}


def flat_hit(hit: Row, nested_keys: set[str]) -> Row:
    """Returns a document with the plugins' log as text, and adds what it leaves out to the set."""
    fields = hit.get("fields")
    logs = fields.get(PLUGIN_LOG) if isinstance(fields, dict) else hit.get(PLUGIN_LOG)
    if logs is None and "_index" not in hit and "_version_" not in hit:
        return hit
    flat = {}
    for key, cell in hit.items():
        if isinstance(cell, dict):
            nested_keys.add(key)
        elif key not in _OF_HIT:
            flat[key] = cell
    if isinstance(fields, dict) and fields.keys() == {PLUGIN_LOG}:
        nested_keys.discard("fields")
    if logs is not None:
        flat[PLUGIN_LOG] = logs if isinstance(logs, str) else json.dumps(logs)
    return flat
