"""Stores whose repositories the real kopia and restic made, laid out as Velero has them in a bucket."""

import hashlib
import json
import os
import shutil
import stat
import subprocess

from restow.rehearsal import cache
from support.objects import claim, obj, pod
from support.stores import write_stored

PASSWORD = "static-passw0rd"
RESTIC_VERSION = "0.18.1"


def restic_program():
    """From PATH, or else from conda-forge, cached beside the control plane."""
    if found := shutil.which("restic"):
        return found
    folder = cache._root() / "restic" / RESTIC_VERSION
    if not (folder / "restic").is_file():
        with cache._sole_workspace() as workspace:
            if not (folder / "restic").is_file():
                offer = cache._conda("offers", str(workspace), "restic")["restic"][RESTIC_VERSION]
                cache._conda("unpack", offer["url"], offer["sha256"], str(workspace / "restic"))
                cache._publish(workspace / "restic", ("restic",), folder)
    return str(folder / "restic")


class Uploader:
    """Saves folders into the repository of one namespace. Its own files go under `home`."""

    def __init__(self, name, program, home, store, namespace="shop", password=PASSWORD):
        self.name, self.program, self.folder = name, program, store / name / namespace
        self.own = home / "repository" if name == "kopia" else self.folder
        self.environment = {
            "HOME": str(home),
            "KOPIA_PASSWORD": password,
            "KOPIA_CHECK_FOR_UPDATES": "false",
            "RESTIC_PASSWORD": password,
            "RESTIC_REPOSITORY": str(self.folder),
        }
        self.folder.mkdir(parents=True)
        if name == "kopia":
            self.run("repository", "create", "filesystem", "--flat", f"--path={self.own}")
        else:
            self.run("init")

    def run(self, *arguments, **how):
        done = subprocess.run([self.program, *arguments], env=self.environment, capture_output=True, **how)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def save(self, folder, *flags, **how):
        """The ID that Velero would record."""
        if self.name == "restic":
            said = self.run("backup", "--json", "--force", ".", cwd=folder)
            return json.loads(said.splitlines()[-1])["snapshot_id"][:8]
        said = self.run("snapshot", "create", "--json", "--force-hash=100", *flags, folder, **how)
        for blob in self.own.glob("*.f"):  # A bucket has the blobs without the suffix.
            if not (self.folder / blob.stem).exists():
                os.link(blob, self.folder / blob.stem)
        return json.loads(said)["id"]


def mounted(uploader, snapshot, name="db", volume="store", claim_name="data", size=0, phase="Completed"):
    """A Pod, its claim if it has one, and the record of its file-system backup."""
    source = {"persistentVolumeClaim": {"claimName": claim_name}} if claim_name else {"emptyDir": {}}
    spec = {"pod": {"namespace": "shop", "name": name}, "volume": volume, "uploaderType": uploader}
    status = {"phase": phase, "snapshotID": snapshot, "progress": {"totalBytes": size}}
    record = obj("velero.io/v1", "PodVolumeBackup", name, spec=spec, status=status)
    claims = [claim(claim_name)] if claim_name else []
    return [pod(name, {"volumes": [{"name": volume, **source}]}), *claims], [record]


def moved(snapshot, name="moved", mover="", namespace="shop"):
    """A claim and its DataUpload."""
    spec = {"sourceNamespace": namespace, "sourcePVC": name, "datamover": mover}
    status, own = {"phase": "Completed", "snapshotID": snapshot}, f"{namespace}-{name}"
    upload = obj("velero.io/v2alpha1", "DataUpload", own, namespace="velero", spec=spec, status=status)
    annotations = {"velero.io/data-upload-name": f"velero/{own}"}
    return [claim(name, namespace=namespace, annotations=annotations), upload], []


def write_volumes(store, name, *volumes, **facts):
    objects, records = ([each for volume in volumes for each in volume[part]] for part in (0, 1))
    write_stored(store, name, objects, sidecars={"podvolumebackups": records}, **facts)


def tree(root):
    """All that a copy must keep of each file, folder and link, by path."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):  # noqa: PTH118
            facts = os.lstat(path)
            content = os.readlink(path) if stat.S_ISLNK(facts.st_mode) else None  # noqa: PTH115
            if stat.S_ISREG(facts.st_mode):
                with open(path, "rb") as file:  # noqa: PTH123
                    content = hashlib.file_digest(file, "sha256").hexdigest()
            mode = stat.filemode(facts.st_mode)
            found[os.path.relpath(path, root)] = mode, facts.st_uid, facts.st_gid, facts.st_mtime_ns, content
    return found
