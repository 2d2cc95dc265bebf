"""A real Solr on loopback, with the LTR module."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

START_SECONDS = 240
LTR_CONFIG = """
<queryParser name="ltr" class="org.apache.solr.ltr.search.LTRQParserPlugin"/>
<transformer name="features"
    class="org.apache.solr.ltr.response.transform.LTRFeatureLoggerTransformerFactory">{cache_name}
</transformer>
"""
CACHE_NAME = '<str name="fvCacheName">QUERY_DOC_FV</str>'
CACHE = '<cache name="QUERY_DOC_FV" class="solr.CaffeineCache" size="4096"/>'


class Solr:
    def __init__(self, installed, home, port):
        self._installed = installed
        self._home = home
        self._address = f"http://127.0.0.1:{port}/solr"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, path, body=None, method=None, **params):
        """Returns the answer's text. A body is JSON, and other parameters go in a form."""
        url = f"{self._address}/{path}"
        if body is None:
            request = urllib.request.Request(url, urllib.parse.urlencode(params).encode())
        else:
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            request = urllib.request.Request(
                url, content, {"Content-Type": "application/json"}, method=method
            )
        try:
            return self._opener.open(request, timeout=120).read().decode()
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()[:2000]) from None

    def create_core(self, name):
        """Returns the core's folder."""
        (template,) = self._installed.glob("libexec/*/server/solr/configsets/_default/conf")
        config = shutil.copytree(template, self._home / name / "conf") / "solrconfig.xml"
        text = config.read_text()
        needs_cache = "solr-9" in self._installed.name
        plugins = LTR_CONFIG.format(cache_name=CACHE_NAME if needs_cache else "")
        text = text.replace("</config>", f"{plugins}</config>")
        config.write_text(text.replace("</query>", f"{CACHE}</query>") if needs_cache else text)
        self.call("admin/cores", action="CREATE", name=name, instanceDir=name)
        return self._home / name

    def index(self, core, documents):
        self.call(f"{core}/update?commit=true", documents)

    def upload(self, core, store, content):
        self.call(f"{core}/schema/{store}", content, "PUT")

    def search(self, core, **params):
        return json.loads(self.call(f"{core}/select", **params))["response"]["docs"]


@contextlib.contextmanager
def running_solr(installed, home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = os.environ | {
        "JAVA_HOME": str(installed / "lib/jvm"),
        "SOLR_MODULES": "ltr",
        "SOLR_JETTY_HOST": "127.0.0.1",
        "SOLR_HOST_BIND": "127.0.0.1",
        "SOLR_LOGS_DIR": str(home / "logs"),
        "SOLR_PID_DIR": str(home),
        "SOLR_SECURITY_MANAGER_ENABLED": "false",
    }
    command = [installed / "bin/solr", "start", "-f", "--force", "-p", str(port), "-m", "1g"]
    command += ["--solr-home", home]
    if "solr-9" not in installed.name:
        command.append("--user-managed")
    solr = Solr(installed, home, port)
    with open(home / "output", "w") as output:
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while True:
            assert process.poll() is None and time.monotonic() < deadline, (
                home / "output"
            ).read_text()
            with contextlib.suppress(OSError, AssertionError):
                solr.call("admin/cores", action="STATUS")
                break
            time.sleep(0.5)
        yield solr
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait(START_SECONDS)
