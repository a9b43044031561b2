from pathlib import Path

import pytest

from support.objects import secret
from support.volumes import Saved


def test_the_plugin_makes_a_disk_for_the_volume_and_its_claim_follows(target, ns):
    plugin = target.install_plugin()
    folder = target.write(Saved("native", ns))
    run = target.restore(folder)
    assert (run.outcome("data"), run.outcome(ns, "persistentvolumes"), run.codes("data")) == (
        "created",
        "created",
        [],
    )
    assert target.volume()["metadata"]["name"] == ns
    assert target.volume()["spec"]["csi"]["volumeHandle"] == "volume-of-snap-1"
    assert target.volume()["spec"]["claimRef"] == {"namespace": ns, "name": "data"}
    assert target.restore(folder).outcome(ns, "persistentvolumes") == "unchanged"
    [call] = plugin.calls("CreateVolumeFromSnapshot")
    assert [call[key] for key in ("type", "zone", "iops", "config")] == [
        "ssd",
        "north",
        300,
        {"region": "arctic"},
    ]


@pytest.mark.parametrize("by_the_plugin", [False, True])
def test_a_clone_beside_its_original_gets_another_name_and_its_claim_follows(target, ns, by_the_plugin):
    saved, home = Saved("native", ns), f"{ns}-copy"
    original = target.cluster.create(saved.volume)
    target.install_plugin(**{"rename": f"{ns}-renamed"} if by_the_plugin else {})
    assert target.restore(saved, namespace_mapping={ns: home}).summary.exit_status == 0
    name = target.claim(namespace=home)["spec"]["volumeName"]
    assert name.startswith(f"{ns}-renamed" if by_the_plugin else "velero-clone-")
    assert target.volume(name)["metadata"]["annotations"] == {"velero.io/original-pv-name": ns}
    assert (target.volume(name)["spec"]["claimRef"]["namespace"], target.volume(ns)) == (home, original)


def test_a_later_run_gives_the_claim_the_disk_that_an_earlier_one_made(target, ns):
    plugin, saved = target.install_plugin(rename=f"{ns}-renamed"), Saved("native", ns)
    target.restore(saved, excluded_resources="pvc")
    assert target.restore(saved, excluded_resources="pv").outcome("data") == "created"
    assert target.claim()["spec"]["volumeName"] == f"{ns}-renamed"
    assert len(plugin.calls("CreateVolumeFromSnapshot")) == 1


@pytest.mark.parametrize("snapshot", ["error", "crash", "hang"])
def test_a_plugin_that_fails_or_hangs_fails_the_volume_and_its_claim(target, ns, snapshot):
    saved = Saved("native", ns)
    saved.record["status"]["providerSnapshotID"] = snapshot
    target.install_plugin()
    run = target.restore(saved, resource_timeout=3 if snapshot == "hang" else 30)
    volume, claim = run.result(ns, "persistentvolumes"), run.result("data")
    assert (volume.outcome, claim.outcome, volume.message in claim.message) == ("failed", "failed", True)
    assert (target.claim(), target.volume(ns)) == (None, None)


@pytest.mark.parametrize(("plugin", "cause"), [("", "--plugin-dir"), ("velero.io/other", "velero.io/cloud")])
def test_without_its_plugin_neither_volume_nor_claim_is_made(target, ns, plugin, cause):
    if plugin:
        target.install_plugin(plugin)
    result = target.restore(Saved("native", ns)).result("data")
    assert (result.reason, cause in result.message) == ("data-not-restored", True)
    assert (target.claim(), target.volume(ns)) == (None, None)


def test_a_disk_whose_volume_is_refused_is_named(target, ns):
    target.install_plugin(rename="Not A Name")
    run = target.restore(Saved("native", ns))
    [warning] = run.result(ns, "persistentvolumes").warnings
    assert (warning.code, "volume-of-snap-1" in warning.message) == ("disk-left-over", True)
    assert (run.outcome("data"), target.claim()) == ("failed: data-not-restored", None)


def test_the_location_s_credential_is_a_file_for_as_long_as_the_plugin_works(target, ns):
    target.add(secret("keys"))
    plugin = target.install_plugin(location={"credential": {"name": "keys", "key": "password"}})
    assert target.restore(Saved("native", ns)).summary.exit_status == 0
    assert not Path(plugin.calls("CreateVolumeFromSnapshot")[0]["config"]["credentialsFile"]).exists()


def test_one_name_for_restores_into_several_namespaces_gives_each_a_disk(target, ns):
    plugin, homes = target.install_plugin(), [f"{ns}-{number}" for number in range(3)]
    for home in homes:
        assert target.restore(Saved("native", ns), namespace_mapping={ns: home}).summary.exit_status == 0
    volumes = [target.volume(target.claim(namespace=home)["spec"]["volumeName"]) for home in homes]
    assert [volume["spec"]["claimRef"]["namespace"] for volume in volumes] == homes
    assert len(plugin.calls("CreateVolumeFromSnapshot")) == 3
