"""metadata/restow.json, as format 1 spells it. Every later release has to read this very text."""

import json

import pytest

import restow
from support import objects as o
from support.backups import files_of, read_tar, write_tar
from support.runs import run_transform

FORMAT_1 = b"""{
  "formatVersion": 1,
  "options": {"name": "drill", "preserveNodePorts": true},
  "applied": {"storageClassMapping": {"gp2": "fast"}},
  "items": [
    {"resource": "pods", "namespace": "shop", "name": "web-1", "notes": {"ruled": ["/spec/nodeName"]}}
  ]
}"""
OBJECTS = [
    o.pod(spec={"nodeName": "chosen"}),
    o.service(spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}),
]


def tarball(folder, carried):
    return write_tar(folder / "b.tgz", files_of(OBJECTS) | {"metadata/restow.json": carried})


def test_its_options_and_notes_take_effect(tmp_path):
    run = run_transform(tarball(tmp_path, FORMAT_1))
    assert run.object("web")["spec"]["ports"][0]["nodePort"] == 30080
    assert run.object("web-1")["spec"]["nodeName"] == "chosen"
    assert run.object("web-1")["metadata"]["labels"]["velero.io/restore-name"] == "drill"


def test_another_transform_hands_it_on_whole(tmp_path):
    restow.transform(tarball(tmp_path, FORMAT_1), tmp_path / "again.tgz")
    assert json.loads(read_tar(tmp_path / "again.tgz")["metadata/restow.json"]) == json.loads(FORMAT_1)


@pytest.mark.parametrize(
    ("carried", "words"), [(b'{"formatVersion": 2}', "a newer restow"), (b"{}", "corrupt")]
)
def test_one_that_cannot_be_read_is_refused(tmp_path, carried, words):
    with pytest.raises(restow.RestowError, match=words):
        run_transform(tarball(tmp_path, carried))
