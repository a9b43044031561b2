"""Fixtures for every test: real control planes, and the engine run offline or against one."""

import gc
import inspect
import re
import subprocess
from collections import Counter
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path

import pytest

from support.backups import write_backup
from support.clusters import started
from support.runs import run_restore, run_transform
from support.shortcuts import remember_what_is_served

gc.set_threshold(50_000)  # By default, Python spends much of its time scanning the collected tests.


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that start no other process")
    parser.addoption("--velero", type=Path, help="a Velero binary, for the tests that need one")
    parser.addoption("--velero-plugins", type=Path, help="a folder that holds its AWS plugin")
    parser.addoption("--operators", type=Path, help="a folder of operators' binaries and manifests")
    parser.addoption("--crds", type=Path, help="a folder of other projects' CRDs, such as Argo CD's")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: `make e2e` runs it, and `make test` does not")
    config.addinivalue_line("markers", "e2e: it is in tests/e2e")


def servers_of(item):
    """A fixture that outlives a test and has to be stopped is a server."""
    found = [*item._fixtureinfo.name2fixturedefs.values()]
    for value in item.callspec.params.values() if hasattr(item, "callspec") else ():
        if isinstance(value, str) and value.endswith("_cluster"):  # For `request.getfixturevalue`.
            found.append(item.session._fixturemanager.getfixturedefs(value, item))
    definitions = (each[-1] for each in found if each)
    return [
        each for each in definitions if each.scope != "function" and inspect.isgeneratorfunction(each.func)
    ]


def special_servers_of(item):
    """The session's servers, except those that every worker has."""
    shared = (each for each in servers_of(item) if each.scope == "session")
    return [each for each in shared if each.argname not in ("cluster", "minio")]


def group_of(item):
    return item.get_closest_marker("xdist_group").args[0]


@pytest.hookimpl(tryfirst=True)  # Ahead of xdist, which reads the groups.
def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if servers_of(item)])
        items[:] = [item for item in items if not servers_of(item)]
    # The tests that need a special server go to one worker, so that it starts only once. The other tests of
    # each file are a group too.
    weights = Counter()
    for item in items:
        special = [each.argname for each in special_servers_of(item)]
        item.add_marker(pytest.mark.xdist_group(group := min(special, default=item.path.stem)))
        weights[group] += 1000 if special else 10 if servers_of(item) else 1
        if "e2e" in item.path.relative_to(config.rootpath).parts:
            item.add_marker(pytest.mark.e2e)
    if hasattr(config, "workerinput"):  # The longest groups go first, so that the workers end together.
        items.sort(key=lambda item: (-weights[group_of(item)], group_of(item)))


def pytest_collection_finish():
    gc.freeze()


_in_use = {}  # The special servers of the group that is running.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """A worker stops the special servers of a group that it has finished, as even idle ones take time."""
    request = item._request
    try:
        return (yield)
    finally:
        _in_use.update(dict.fromkeys(special_servers_of(item)))
        if hasattr(item.config, "workerinput") and nextitem and group_of(nextitem) != group_of(item):
            while _in_use:
                _in_use.popitem()[0].finish(request)


@pytest.fixture(autouse=True, scope="session")
def only_this_process_if_quick(pytestconfig):
    """No fixture gives away a test that starts a server or a command by itself."""
    if pytestconfig.getoption("--quick"):
        patch = pytest.MonkeyPatch()
        for kind, method in ((subprocess.Popen, "__init__"), (BaseProcess, "start")):
            patch.setattr(kind, method, lambda *_, **__: pytest.skip("it starts a process"))
        pytestconfig.add_cleanup(patch.undo)


@pytest.fixture(autouse=True)
def discovery_once(monkeypatch):
    remember_what_is_served(monkeypatch)


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path):
    """No test may fall back on the developer's own cluster, or write to their home."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("RESTOW_SHARE_JOURNAL", "false")  # Tests share clusters, and names of restores.
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture(scope="session")
def cluster():
    """Kubernetes 1.34 without controllers or nodes. All tests share it, so each uses names of its own."""
    yield from started("1.34")


@pytest.fixture(scope="session")
def old_cluster():
    """Kubernetes 1.21, which serves most removed APIs beside their successors."""
    yield from started("1.21")


@pytest.fixture(scope="session")
def managed_cluster():
    """Kubernetes 1.34 with kube-controller-manager, and no nodes."""
    yield from started("1.34", controllers=True)


_serial = count()


@pytest.fixture
def ns(request):
    """A name that no other test uses, for namespaces, groups and cluster-scoped objects."""
    words = re.sub(r"[^a-z]+", "-", request.node.name.lower().removeprefix("test_"))
    return f"{words[:30].strip('-')}-{next(_serial)}"


@pytest.fixture
def backup_of(tmp_path):
    paths = (tmp_path / f"backup-{number}.tar.gz" for number in count())
    return lambda objects, namespace="shop": write_backup(next(paths), objects, namespace)


@pytest.fixture
def transformed(backup_of):
    """Transforms objects to YAML. Keywords are the spec's fields, and `target_version`."""
    return lambda objects, **options: run_transform(backup_of(objects), **options)


@pytest.fixture
def restored(backup_of, cluster, ns):
    """Restores objects into `cluster`, or the one given as `into`. Their namespace defaults to `ns`."""
    return lambda objects, into=cluster, **options: run_restore(backup_of(objects, ns), into, **options)
