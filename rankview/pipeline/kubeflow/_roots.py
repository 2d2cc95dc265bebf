"""Writes an S3 pipeline root so that the launcher of Kubeflow Pipelines 2 can open it."""

import urllib.parse
from collections.abc import Mapping

from rankview.console import named
from rankview.errors import UsageError, suggest

ENDPOINT = "AWS_ENDPOINT_URL"
_REGIONS = ("AWS_REGION", "AWS_DEFAULT_REGION")
_ANY_REGION = "us-east-1"  # A store of one's own needs none, but the launcher's client does.
# The launcher hands the query to gocloud, which refuses any other key.
_KEYS = (
    *("endpoint", "region", "use_path_style", "disable_https", "hostname_immutable", "profile"),
    *("dualstack", "fips", "accelerate", "anonymous", "ssetype", "kmskeyid"),
)
_FORMER_KEYS = {"disableSSL": "disable_https", "s3ForcePathStyle": "use_path_style"}


def launchers_root(root: str, variables: Mapping[str, str]) -> str:
    """Returns the root with the endpoint and the region that it or the steps' variables name."""
    folder, _, written = root.partition("?")
    if folder.startswith("gs://") and written:
        raise UsageError(
            f"{folder} needs no endpoint or region. Leave the query out or, if the launcher knows "
            f"its keys, pass {named('root_as_is', True)}."
        )
    # Without a query, minio:// is Kubeflow's own store. With one, it is opened as s3:// is.
    if not folder.startswith("s3://") and not (folder.startswith("minio://") and written):
        return root
    query = {}
    for key, value in urllib.parse.parse_qsl(written):
        key = _FORMER_KEYS.get(key, key)
        if key not in _KEYS:
            raise UsageError(f"Kubeflow refuses {key!r:.40} in a root. {suggest(key, _KEYS)}")
        query[key] = value

    endpoint = endpoint_in(query) or variables.get(ENDPOINT)
    region = query.get("region") or next(filter(None, map(variables.get, _REGIONS)), None)
    if not endpoint and not region:
        raise UsageError(
            f"Kubeflow's launcher cannot open {folder} without its region or its endpoint. Pass "
            f"{named('env', {_REGIONS[0]: 'eu-west-1'})} for AWS, or {ENDPOINT} for another store. "
            "If the cluster's kfp-launcher config names the bucket, pass "
            f"{named('root_as_is', True)}."
        )
    query["region"] = region or _ANY_REGION
    if endpoint:
        query["endpoint"] = endpoint
        query.setdefault("use_path_style", "true")
        if endpoint.startswith("http://"):
            query["disable_https"] = "true"
    in_order = {key: query[key] for key in _KEYS if key in query}
    return f"{folder}?{urllib.parse.urlencode(in_order, safe=':/')}"


def endpoint_in(query: Mapping[str, str]) -> str | None:
    """Returns a root's endpoint as a URL."""
    endpoint = query.get("endpoint")
    if not endpoint or "://" in endpoint:
        return endpoint
    is_plain = "true" in (query.get("disableSSL"), query.get("disable_https"))
    return f"{'http' if is_plain else 'https'}://{endpoint}"
