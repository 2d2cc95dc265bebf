"""A real Kubernetes API server on loopback, with no kubelet and no controllers."""

import contextlib
import json
import secrets
import socket
import subprocess
import time

import yaml


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


class ApiServer:
    def __init__(self, folder, stack):
        client_port, peer_port, port = _free_ports(3)
        store = f"http://127.0.0.1:{client_port}"
        token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},test,1,system:masters\n")
        key = folder / "issuer.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        commands = [
            [
                *("etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={store}"),
                f"--advertise-client-urls={store}",
                f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
            ],
            [
                *("kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}"),
                *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
                *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
                *(f"--cert-dir={folder}/certs", f"--token-auth-file={folder}/tokens.csv"),
                "--service-account-issuer=https://127.0.0.1",
                f"--service-account-key-file={key}",
                f"--service-account-signing-key-file={key}",
                "--disable-admission-plugins=ServiceAccount",
            ],
        ]
        log = stack.enter_context((folder / "log").open("w"))
        for command in commands:
            process = subprocess.Popen(command, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
        self._kubectl = [
            *("kubectl", f"--server=https://127.0.0.1:{port}", f"--token={token}"),
            *(
                "--insecure-skip-tls-verify",
                "--kubeconfig=/dev/null",
                f"--cache-dir={folder}/cache",
            ),
        ]
        self.until_it_works("get", "--raw=/readyz")

    def kubectl(self, *arguments, input=None):
        command = [*self._kubectl, *arguments]
        return subprocess.run(command, input=input, capture_output=True, text=True)

    def until_it_works(self, *arguments, input=None):
        deadline = time.monotonic() + 90
        while (result := self.kubectl(*arguments, input=input)).returncode:
            assert time.monotonic() < deadline, result.stderr
            time.sleep(0.5)

    def apply(self, text):
        self.until_it_works("apply", "--server-side", "--filename=-", input=text)

    def complaint(self, manifest, namespace="default"):
        """Returns why the server would refuse an object, or any warning, or else an empty text."""
        options = ["--dry-run=server", "--validate=strict", f"--namespace={namespace}"]
        return self.kubectl("create", *options, "--filename=-", input=json.dumps(manifest)).stderr

    def add_strict_namespace(self, name, quota):
        """Its level is `restricted`. No controller runs, so the quota's status is set here."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        namespace = {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": name, "labels": labels},
        }
        self.apply(yaml.safe_dump(namespace))
        metadata = {"name": "quota", "namespace": name}
        self.apply(
            yaml.safe_dump(
                {
                    "apiVersion": "v1",
                    "kind": "ResourceQuota",
                    "metadata": metadata,
                    "spec": {"hard": quota},
                }
            )
        )
        status = json.dumps({"status": {"hard": quota, "used": dict.fromkeys(quota, "0")}})
        self.until_it_works(
            *("patch", "resourcequota", "quota", f"--namespace={name}"),
            *("--subresource=status", "--type=merge", f"--patch={status}"),
        )
