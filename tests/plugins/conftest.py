import io
import json
from pathlib import Path

import pytest
import yaml

import restow
from support import fake_plugin
from support.runs import Run
from support.shortcuts import remember_what_is_served

V2 = [("RestoreItemActionV2", "example.io/fake")]


@pytest.fixture
def plugin_dir(tmp_path):
    return tmp_path / "plugins"


@pytest.fixture
def install(plugin_dir):
    return lambda plugins=V2, **settings: fake_plugin.install(plugin_dir, plugins, **settings)


@pytest.fixture
def thing():
    """Makes an object, with what the fake plugin is to do with it."""

    def make(name, kind="ConfigMap", api_version="v1", fields=None, metadata=None, **do):
        metadata = {"name": name, "annotations": {fake_plugin.DO: json.dumps(do)}, **(metadata or {})}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **(fields or {})}

    return make


@pytest.fixture
def previewed(backup_of, plugin_dir):
    """Transforms objects to YAML, with the plugins on."""

    def run(objects, **fields):
        output, spec = io.BytesIO(), restow.RestoreSpec(**{"preview_plugins": True, **fields})
        summary = restow.transform(backup_of(objects), output, spec, plugin_dir=plugin_dir)
        return Run(summary, list(yaml.load_all(output.getvalue(), yaml.CSafeLoader)))

    return run


@pytest.fixture
def hosted(backup_of, plugin_dir, cluster, ns, monkeypatch):
    """Restores objects into `cluster`, with the plugins."""
    remember_what_is_served(monkeypatch)

    def run(objects, options=None, **fields):
        options = {"connection": restow.Connection(kubeconfig=cluster.kubeconfig), **(options or {})}
        spec = restow.RestoreSpec(**{"resource_timeout": 20, **fields})
        return Run(restow.restore(backup_of(objects, ns), spec, plugin_dir=plugin_dir, **options))

    return run


@pytest.fixture
def leftovers():
    """The processes and folders of a fake plugin that are still there."""

    def runs(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    def find(plugin):
        pids = {call[key] for call in plugin.calls() for key in ("pid", "child") if key in call}
        folders = [Path(call["socket"]).parent for call in plugin.calls("start")]
        return [*filter(runs, pids), *filter(Path.exists, folders)]

    return find
