from support import objects as o
from support.runs import command


def test_the_flags_decide_who_writes_and_the_preview_says_so(cluster, backup_of, ns):
    group = {"kind": "Group", "name": f"{ns},editors", "apiGroup": "rbac.authorization.k8s.io"}
    cluster.create(o.binding("editors", group, kind="RoleBinding", role="cluster-admin"), ns)
    restore = "restore", backup_of([o.config_map()], ns), "--kubeconfig", cluster.kubeconfig, "--as=ann"
    assert command(*restore).returncode == 1
    assert not cluster.get("configmaps", ns, "settings")

    done = command(*restore, "--as-group", group["name"], "--as-group=guests")
    assert f"ann (groups: {ns},editors, guests)" in done.stdout + done.stderr
    assert cluster.get("configmaps", ns, "settings")


def test_a_service_is_not_asked_to_restore_as_somebody_else():
    done = command("restore", "--server=127.0.0.1:1", "--from-backup=nightly", "--as=ann")
    assert (done.returncode, "the service's to set" in done.stderr) == (2, True)
