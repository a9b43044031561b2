"""Checks what restow writes of Velero's objects against the CRDs in a real Velero's binary.

The tests' own CRDs take any field. With `--velero`, each write that a test's process sends to `velero.io`
is tried again on an API server that has the real ones, and refuses what it would otherwise prune.
"""

import json
import re
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cached_property

import pytest

from restow.kinds import BACKUP_LABEL, RESTORE_LABEL
from restow.kube.client import Client
from support.clusters import eventually, started

_PATH = re.compile(r"/apis/(velero\.io/\w+)/namespaces/[^/]+/(\w+)")
# Velero 1.18 prunes this, and has no use for it. Its main has the field, and so checks the value.
_AFTER_1_18 = {("DataDownload", 'unknown field "spec.targetVolume.fsType"')}


class VeleroCrds:
    """A pytest plugin. Its API server starts when there is first something to check."""

    def __init__(self, binary):
        self._binary, self._stack, self._writes, self.checked = binary, ExitStack(), {}, Counter()

    def faults(self, obj, whole=True):
        """What the CRD would refuse or prune. A patch is not `whole`, and may lack required fields."""
        plural = next(plural for plural, kind in self._server[1].items() if kind == obj["kind"])
        path = f"/apis/{obj['apiVersion']}/namespaces/default/{plural}?dryRun=All&fieldValidation=Strict"
        metadata = (
            {"name": "any"} | (obj.get("metadata") or {}) | {"namespace": "default", "resourceVersion": None}
        )
        status, reply = self._server[0].call("POST", path, obj | {"metadata": metadata})
        if status == 201:
            return []
        if unknown := re.findall(r'unknown field "[^"]*"', reply["message"]):
            return [each for each in unknown if (obj["kind"], each) not in _AFTER_1_18]
        causes = reply.get("details", {}).get("causes") or [reply]
        real = (each for each in causes if whole or each.get("reason") != "FieldValueRequired")
        return [f"{each.get('field', '')}: {each['message']}" for each in real]

    @cached_property
    def _server(self):
        """The cluster, and the kind of each plural."""
        cluster = self._stack.enter_context(contextmanager(started)("1.34"))
        command = (
            self._binary,
            "install",
            "--crds-only",
            "--dry-run",
            "-o=json",
            f"--kubeconfig={cluster.kubeconfig}",
        )
        crds = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["items"]
        for crd in crds:
            cluster.create(crd)
        for name in (crd["metadata"]["name"] for crd in crds):
            eventually(lambda name=name: cluster.call("GET", cluster.path(name))[0] == 200)
        return cluster, {crd["spec"]["names"]["plural"]: crd["spec"]["names"]["kind"] for crd in crds}

    def _note(self, method, path, body):
        labels = (isinstance(body, dict) and (body.get("metadata") or {}).get("labels")) or {}
        is_from_a_backup = {BACKUP_LABEL, RESTORE_LABEL} <= labels.keys()
        if method in ("POST", "PUT", "PATCH") and (found := _PATH.match(path)) and not is_from_a_backup:
            self._writes[*found.groups(), json.dumps(body)] = method != "PATCH"

    def pytest_sessionstart(self):
        send = Client.request_once

        def noting(client, method, path, body=None, *more, **keywords):
            self._note(method, path, body)
            return send(client, method, path, body, *more, **keywords)

        self._stack.enter_context(pytest.MonkeyPatch.context()).setattr(Client, "request_once", noting)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self):
        yield
        writes, self._writes, faults = self._writes, {}, set()
        for (api_version, plural, text), whole in writes.items():
            kind = self._server[1][plural]
            self.checked[kind] += 1
            obj = json.loads(text) | {"apiVersion": api_version, "kind": kind}
            faults.update(f"{kind}: {fault}" for fault in self.faults(obj, whole))
        assert not faults, f"restow wrote what Velero's CRDs do not take: {sorted(faults)}"

    def pytest_terminal_summary(self, terminalreporter):
        if counts := ", ".join(f"{count} to a {kind}" for kind, count in sorted(self.checked.items())):
            terminalreporter.write_line(f"Writes that were checked against Velero's CRDs: {counts}")

    def pytest_unconfigure(self):
        self._stack.close()
