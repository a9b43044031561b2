"""Both files here were written by the code of the first release, commit 9a47f59. Never write them again.

tests/service has the same for the service's state.
"""

import json
from pathlib import Path

import restow
from restow.backup.opening import open_backup
from restow.model.objects import Ref
from support import objects as o
from support.backups import locate, read_tar
from support.runs import run_restore, run_transform

TRANSFORMED, UNDO = (Path(__file__).with_name(f"{name}.tar.gz") for name in ("transformed", "undo"))


def contents(path):
    """The objects and restow's own file, as the standard library reads them."""
    files = {name: json.loads(data) for name, data in read_tar(path).items() if name.endswith(".json")}
    carried = files.pop("metadata/restow.json")
    return {Ref(*locate(obj, "")): obj for obj in files.values()}, carried


def test_every_object_option_and_note_is_read():
    for path, size in ((TRANSFORMED, 7), (UNDO, 4)):
        objects, carried = contents(path)
        notes = {Ref(*map(item.get, Ref._fields)): item["notes"] for item in carried["items"]}
        with open_backup(path) as backup:
            assert ({ref: backup.load(ref) for ref in backup.entries}, size) == (objects, len(objects))
            assert (backup.options, backup.notes) == (carried["options"], notes)


def test_a_second_transform_loses_nothing(tmp_path):
    summary = restow.transform(TRANSFORMED, tmp_path / "again.tar")
    assert (summary.warnings, contents(tmp_path / "again.tar")) == ([], contents(TRANSFORMED))


def test_the_options_and_notes_of_a_tarball_still_have_their_effect():
    run = run_transform(TRANSFORMED)
    service = run.object("web")
    assert (run.summary.warnings, run.summary.exit_status) == ([], 0)
    assert service["metadata"]["labels"]["velero.io/restore-name"] == "drill"
    assert service["spec"] == {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}
    assert run.object("web-1")["spec"]["nodeName"] == "new-node"  # A rule had set it.
    assert run.result("disk").message == "its claim gets a new volume, from a CSI snapshot"


def test_an_undo_file_puts_back_exactly_what_was_there(cluster):
    def without_the_servers_part(obj):
        assigned = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
        metadata = {key: value for key, value in obj["metadata"].items() if key not in assigned}
        return obj | {"metadata": metadata, "status": None}

    # Since the file was written, the Service has gone and the rest has changed.
    changed = o.config_map(), o.account(imagePullSecrets=[{"name": "mirror"}]), o.pod(labels={"state": "new"})
    for obj in changed:
        cluster.create(obj, "released-undo")
    run = run_restore(UNDO, cluster, name="undo", existing_resource_policy="update", velero_namespace="")

    assert (run.summary.warnings, [result.warnings for result in run.results]) == ([], [()] * 4)
    stamp = {"velero.io/backup-name": "undo", "velero.io/restore-name": "undo"}
    for ref, saved in contents(UNDO)[0].items():
        saved["metadata"]["labels"] = saved["metadata"].get("labels", {}) | stamp
        assert without_the_servers_part(cluster.get(*ref)) == without_the_servers_part(saved)
