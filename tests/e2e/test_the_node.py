"""What the other tests rely on the node for."""

import pytest

from support.clusters import eventually
from support.node import ADDRESS, SHELL_IMAGE
from support.objects import claim, pod

pytestmark = pytest.mark.slow


def test_a_pod_has_its_image_s_files_a_volume_the_api_server_and_minio(node, ns, tmp_path):
    (tmp_path / "greeting").write_text("hello")
    node.load_image("restow.test/greeter:1", {"/srv/greeting": tmp_path / "greeting"})
    mounts = [{"name": "data", "mountPath": "/data"}]
    spec = {
        "containers": [{"name": "main", "image": "restow.test/greeter:1", "volumeMounts": mounts}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    node.create(claim(), ns)
    eventually(lambda: node.get("serviceaccounts", ns, "default"))
    node.create(pod(spec=spec), ns)
    node.minio.client(ns).put("key", b"value")
    eventually(lambda: node.is_ready(ns, "web-1"))

    assert node.exec(ns, "web-1", "cp /srv/greeting /data; cat /data/greeting") == "hello"
    plain_request = "wget -O- http://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT 2>&1 || true"
    assert "400 Bad Request" in node.exec(ns, "web-1", plain_request)
    node.exec(ns, "web-1", f"wget -O- http://{ADDRESS}:{node.minio.port}/minio/health/live")

    volume = node.get("persistentvolumeclaims", ns, "data")["spec"]["volumeName"]
    node.kubectl("delete", "pod,pvc", "--all", "-n", ns)
    eventually(lambda: not node.get("persistentvolumes", "", volume))


def test_the_node_has_no_default_route_and_its_root_is_not_the_machine_s(node):
    assert node.sandbox.shell("ip route show default") == ""
    assert node.sandbox.shell("cat /proc/self/uid_map").split()[1] != "0"
    assert SHELL_IMAGE in node.sandbox.shell("ctr --namespace k8s.io images list")
