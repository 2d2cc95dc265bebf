"""A stand-in for the API of Kubeflow Pipelines, which only records what the real client sends."""

import contextlib
import http.server
import json
import threading

import pytest


@contextlib.contextmanager
def recording_api():
    """Yields the body of each POST, by the last part of its path. `kfp.Client()` finds it."""
    posted = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self._answer({"multi_user": False, "experiments": []})

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            posted[self.path.rpartition("/")[2]] = json.loads(body)
            self._answer({"experiment_id": "1", "run_id": "2"})

        def _answer(self, value):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KF_PIPELINES_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
            yield posted
        server.shutdown()
