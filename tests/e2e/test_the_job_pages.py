"""The pages on cloning and on putting a volume back show what restow prints."""

import shlex

import pytest

from support.pages import assert_shows, sessions
from support.runs import command


@pytest.fixture
def page_namespaces(node):
    """While `shop` is live, the restores of other tests would be clones."""
    yield
    node.kubectl("delete", "namespace", "shop", "stage", "--ignore-not-found")


@pytest.mark.slow
def test_a_namespace_is_cloned_and_a_volume_is_put_back(node, saved, ns, page_namespaces):
    backup = saved.stateful_set(ns)
    assert saved.restore(node, backup, "shop", name=ns, wait=True).summary.exit_status == 0
    node.exec("shop", "db-0", "echo today >/data/db.conf")
    for page in ("docs/cloning.md", "docs/volume-restore.md"):
        ((line, shown),) = sessions(page)
        words = shlex.split(line.replace("--store s3://velero/prod --from-schedule nightly", ""))
        done = command(*words, *saved.flags(node, backup))
        assert done.returncode == 0, done.stderr
        assert_shows(shown, done.stderr)
    assert node.tree_of("stage", "data-db-0") == node.tree_of("shop", "data-db-0") == saved.monday
