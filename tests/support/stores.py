"""Object stores on loopback. Clients get made-up keys, and look for no others."""

import collections
import contextlib
import logging
import os
import threading

import fsspec
import pytest

_ISOLATED = {
    "AWS_ACCESS_KEY_ID": "made-up",
    "AWS_SECRET_ACCESS_KEY": "made-up",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_MAX_ATTEMPTS": "1",
    "FSSPEC_GCS_TOKEN": "anon",
    "NO_GCE_CHECK": "true",
}


class S3:
    """moto, behind a layer that counts what is sent and lets a test look at each request."""

    def __init__(self):
        from moto.server import DomainDispatcherApplication, create_backend_app

        self._moto = DomainDispatcherApplication(lambda _: create_backend_app("s3"))
        self.sent = collections.Counter()
        self.before = None  # May change a request, or return a status to fail it with.

    def __call__(self, request, respond):
        if self.before and (status := self.before(request)):
            respond(status, [])
            return []
        body = b"".join(self._moto(request, respond))
        self.sent[request["PATH_INFO"]] += len(body)
        return [body]


@contextlib.contextmanager
def _clients_at(**addresses):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (_ISOLATED | addresses).items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "gcs", {"token": "anon"})
        for scheme in ("s3", "gcs"):
            fsspec.get_filesystem_class(scheme).clear_instance_cache()
        yield


@contextlib.contextmanager
def s3_server():
    """With the bucket `shop`."""
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, store := S3(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with _clients_at(AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.port}"):
        fsspec.filesystem("s3").mkdirs("shop", exist_ok=True)
        yield store
    server.shutdown()


@contextlib.contextmanager
def gcs_server():
    from gcp_storage_emulator.server import create_server

    with create_server("127.0.0.1", 0, in_memory=True, default_bucket="shop") as server:
        port = server._api._httpd.server_port
        with _clients_at(STORAGE_EMULATOR_HOST=f"http://127.0.0.1:{port}"):
            yield


def put(uri, content):
    scheme, _, path = uri.partition("://")
    system = fsspec.filesystem(scheme, use_listings_cache=False)
    system.pipe_file(path, content.encode() if isinstance(content, str) else content)
    return uri


def read(uri):
    system, path = fsspec.url_to_fs(uri, use_listings_cache=False)
    return system.cat_file(path)


def keys(uri):
    system, path = fsspec.url_to_fs(uri, use_listings_cache=False)
    return sorted(key.removeprefix(f"{path}/") for key in system.find(path))
