"""A backup gives the same result in every form that people hand one over in."""

import codecs
import io
import json
import subprocess
import tarfile

import pytest

from support.backups import files_of, write_tar
from support.objects import config_map, crd, namespace, obj, service, widget, workload
from support.runs import run_transform

OBJECTS = [
    namespace("shop"),
    config_map(data={"greeting": "grüß dich\n"}),
    config_map("n" * 253),
    obj("rbac.authorization.k8s.io/v1", "ClusterRole", "shop:reader", rules=[]),
    service(),
]
FILES = files_of(OBJECTS)
APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X" + bytes(60)


def renamed(rename):
    return {rename(path): data for path, data in FILES.items()}


def respelt(spell):
    return {path: spell(data) if path.endswith(".json") else data for path, data in FILES.items()}


def pretty(data):
    return json.dumps(json.loads(data), indent=4, ensure_ascii=False)


def unpacked(folder):
    for path, data in FILES.items():
        if len(path) < 250:  # File systems have no room for the longest name.
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    return folder


@pytest.fixture
def clean(tmp_path):
    objects = run_transform(write_tar(tmp_path / "clean.tar.gz", FILES)).objects
    assert len(objects) == len(OBJECTS)
    return objects


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({p: d for p, d in FILES.items() if "preferredversion" not in p}, id="format 1"),
        pytest.param({p: d for p, d in FILES.items() if "preferredversion" in p}, id="version folders alone"),
        pytest.param({p: d for p, d in FILES.items() if p != "metadata/version"}, id="no version file"),
        pytest.param(dict(reversed(FILES.items())), id="another order"),
        pytest.param(renamed(lambda path: f"./{path}"), id="dot prefix"),
        pytest.param(renamed(lambda path: f"my backup/{path}"), id="wrapping folder"),
        pytest.param(
            FILES
            | dict.fromkeys(renamed(lambda path: "/._".join(path.rsplit("/", 1))), APPLE_DOUBLE)
            | {"resources/.DS_Store": b"\0\0\0\1Bud1"},
            id="macOS",
        ),
        pytest.param(respelt(lambda data: pretty(data).encode()), id="pretty-printed"),
        pytest.param(respelt(lambda data: pretty(data).replace("\n", "\r\n").encode()), id="CRLF"),
        pytest.param(respelt(lambda data: codecs.BOM_UTF8 + data), id="byte-order mark"),
        pytest.param(respelt(lambda data: pretty(data).encode("utf-16")), id="UTF-16"),
    ],
)
def test_a_repacked_backup_reads_like_a_clean_one(tmp_path, clean, files):
    run = run_transform(write_tar(tmp_path / "repacked.tar.gz", files))
    assert (run.objects, len(run.results), run.summary.warnings) == (clean, len(OBJECTS), [])


@pytest.mark.parametrize("mode", ["w", "w:gz"])
@pytest.mark.parametrize("tar_format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_file_or_a_stream_is_told_by_content_not_by_name(tmp_path, clean, mode, tar_format):
    path = write_tar(tmp_path / "download.bin", FILES, mode, format=tar_format)
    assert run_transform(path).objects == clean
    assert run_transform(io.BytesIO(path.read_bytes())).objects == clean


def test_an_unpacked_folder_and_gnu_tars_archive_of_it_are_backups(tmp_path, clean):
    folder = unpacked(tmp_path / "unpacked")
    subprocess.run(["tar", "-czf", tmp_path / "again.tgz", "-C", folder, "."], check=True)
    short = [found for found in clean if len(found["metadata"]["name"]) < 200]
    assert run_transform(folder).objects == run_transform(tmp_path / "again.tgz").objects == short


def test_a_stores_folder_gives_its_name_and_its_phase(tmp_path):
    folder = tmp_path / "nightly"
    folder.mkdir()
    write_tar(folder / "nightly.tar.gz", FILES)
    manifest = {"metadata": {"name": "nightly"}, "status": {"phase": "PartiallyFailed"}}
    (folder / "velero-backup.json").write_text(json.dumps(manifest))
    run = run_transform(folder, name="drill")
    assert run.object("web")["metadata"]["labels"]["velero.io/backup-name"] == "nightly"
    assert [warning.code for warning in run.summary.warnings] == ["backup-incomplete"]


@pytest.mark.parametrize(("target", "version"), [("1.34", "autoscaling/v2"), ("1.21", "autoscaling/v1")])
def test_of_several_versions_the_best_that_the_target_serves_is_taken(tmp_path, target, version):
    scale = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 3,
    }
    files = files_of([obj("autoscaling/v1", "HorizontalPodAutoscaler", "web", spec=scale)])
    newer = obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=scale | {"behavior": {}})
    files["resources/horizontalpodautoscalers.autoscaling/v2/namespaces/shop/web.json"] = json.dumps(
        newer
    ).encode()
    run = run_transform(write_tar(tmp_path / "b.tar.gz", files), target_version=target)
    assert len(run.results) == 1
    assert run.object("web")["apiVersion"] == version
    assert ("behavior" in run.object("web")["spec"]) == (target == "1.34")


def test_an_object_stored_under_two_groups_is_restored_once(transformed):
    run = transformed([workload(), workload() | {"apiVersion": "extensions/v1beta1"}])
    assert run.outcome("web", "deployments.apps") == "written"
    assert run.outcome("web", "deployments.extensions") == "skipped: duplicate"


def test_namesakes_of_unrelated_groups_are_both_restored(transformed):
    other = widget("b.example")
    other["metadata"]["uid"] = "another"
    run = transformed([crd("a.example"), crd("b.example"), widget("a.example"), other])
    assert [str(result.outcome) for result in run.results] == ["written"] * 4


def test_whole_numbers_stay_exact(transformed):
    run = transformed([crd("a.example"), widget("a.example", spec={"big": 2**63 - 1, "odd": 2**53 + 1})])
    assert run.object("knob")["spec"] == {"big": 2**63 - 1, "odd": 2**53 + 1}
