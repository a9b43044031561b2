"""`restow suggest` on a cluster that has nothing."""

import pytest

import restow
from support import objects as o
from support.postgres import stateful_set


@pytest.fixture
def suggested(backup_of, old_cluster, tmp_path):
    """Gives the lines for some objects. No test gives that cluster a node or a default class."""

    def run(objects):
        text = restow.suggest(
            backup_of(objects), connection=restow.Connection(kubeconfig=old_cluster.kubeconfig)
        )
        (tmp_path / "options.yaml").write_text(text)
        assert restow.read_spec(tmp_path / "options.yaml").namespace_mapping == {}
        return text.splitlines()

    return run


def test_it_names_all_that_has_to_be_installed(suggested):
    gpu = {"containers": [{"name": "main", "image": "a", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}
    lines = suggested(
        [
            stateful_set(storage_class=None),
            o.pod("train", gpu | {"runtimeClassName": "kata", "priorityClassName": "urgent"}),
            o.claim("shared", {"volumeName": "disk"}),
            o.volume(spec={"csi": {"driver": "absent.example", "volumeHandle": "1"}}),
            o.obj("networking.k8s.io/v1", "Ingress", "web", spec={"rules": [{"host": "a.example"}]}),
            o.crd("brought.example"),
            o.widget("brought.example"),
            o.widget("absent.example", "other"),
        ]
    )
    assert [line[4:] for line in lines if line.startswith("# - ")] == [
        "Nodes, for pods/shop/train, statefulsets.apps/shop/db",
        "A node with nvidia.com/gpu, for pods/shop/train",
        "The PriorityClass urgent, for pods/shop/train",
        "The RuntimeClass kata, for pods/shop/train",
        "A default IngressClass, for ingresses.networking.k8s.io/shop/web",
        "A default StorageClass, for statefulsets.apps/shop/db",
        "The CSI driver absent.example, for persistentvolumes/disk",
        "The CRD or API of widgets.absent.example in absent.example/v1. Or exclude that resource",
        "The backup brings the CRDs of brought.example. Install their operators, unless it has those too.",
    ]
    assert "{}" not in lines


def test_it_says_so_if_nothing_is_lacking(suggested):
    assert "The cluster has all that was checked" in suggested([o.config_map()])[1]
