import gzip
import io
import json
import random
import tarfile
import zipfile

import pytest

import restow
from restow.backup import archive, sources, tar
from support.backups import files_of, write_tar
from support.objects import config_map
from support.runs import command, run_restore, run_transform

FILES = files_of(
    [
        config_map(f"map-{number}", {"noise": random.Random(number).randbytes(300).hex()})
        for number in range(20)
    ]
)
BAD = "resources/configmaps/namespaces/shop/bad.json"


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :]


@pytest.mark.parametrize(
    ("mode", "damage"),
    [
        pytest.param("w:gz", lambda data: data[: len(data) // 2], id="gzip cut in half"),
        pytest.param("w:gz", lambda data: data[:-4], id="gzip without its last bytes"),
        pytest.param("w:gz", lambda data: flipped(data, len(data) // 2), id="gzip with a wrong byte"),
        pytest.param("w:gz", lambda data: flipped(data, len(data) - 6), id="gzip with a wrong checksum"),
        pytest.param("w", lambda data: data[:2560], id="tar cut between two files"),
        pytest.param("w", lambda data: data[:1700], id="tar cut in a file"),
        pytest.param("w", lambda data: flipped(data, 2570), id="tar with a damaged header"),
        pytest.param("w", lambda data: data[:2560] + bytes(512) + data[3072:], id="tar with a zeroed header"),
    ],
)
def test_a_damaged_archive_is_refused_before_the_first_write(tmp_path, cluster, ns, mode, damage):
    path = write_tar(tmp_path / "backup", FILES, mode)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(restow.RestowError, match="truncated or corrupt"):
        run_restore(path, cluster, namespace_mapping={"shop": ns})
    assert not cluster.get("namespaces", "", ns)


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        file.writestr("nightly/nightly.tar.gz", "x")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "It is empty"),
        (zipped(), "but archives. Give one: nightly/nightly.tar.gz"),
        (gzip.compress(b'time="2026-01-01T00:00:00Z" level=info msg="Backed up"\n'), "a Velero log"),
        (b"<?xml version='1.0'?><Error>AccessDenied</Error>", "the error page of a failed download"),
        (b'{"kind": "Backup"}', "or a dump. It holds no items"),
        (b"remember the milk\n", "or a dump. It holds no items"),
        (b"\x7fELF\x02", "not a tar archive"),
        (gzip.compress(gzip.compress(bytes(2048))), "gzipped twice"),
        (bytes(1024), "holds no items"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_backup_is_told_for_what_it_is(content, words):
    with pytest.raises(restow.RestowError, match=words):
        run_transform(io.BytesIO(content))


def nested(depth):
    return b'{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"bad"},"x":%s}' % (
        b"[" * depth + b"]" * depth
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"apiVersion": "v1", "kind"', "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (b"", "not valid JSON"),
        (b"[]", "not an object"),
        (b'{"apiVersion": "v1", "metadata": {"name": "bad"}}', "no kind"),
        (b'{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "../bad"}}', "metadata.name"),
        (nested(512), "nested more than 512 levels"),
        (nested(100_000), "nested more than 512 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_undecodable_item_fails_alone(tmp_path, content, words):
    run = run_transform(write_tar(tmp_path / "b.tar.gz", FILES | {BAD: content}))
    assert run.outcome("bad") == "failed: undecodable"
    assert words in run.result("bad").message
    assert (run.summary.counts["written"], run.summary.exit_status) == (20, 1)


@pytest.mark.parametrize("output", ["out.tar.gz", "out.yaml"])
def test_an_item_that_is_nested_just_within_the_limit_is_written(tmp_path, output):
    backup = write_tar(tmp_path / "b.tar.gz", {BAD: nested(511)})
    summary = restow.transform(
        backup, tmp_path / output, restow.RestoreSpec(namespace_mapping="shop:new"), diff=True
    )
    assert [(str(result.outcome), result.message) for result in summary.results] == [("written", "")]


def test_links_devices_and_paths_that_climb_out_are_never_followed_or_written(tmp_path):
    (tmp_path / "private.json").write_text(json.dumps(config_map("private")))
    with tarfile.open(write_tar(tmp_path / "b.tar", FILES, "w"), "a") as file:
        for name, kind in {
            "link": tarfile.SYMTYPE,
            "hard": tarfile.LNKTYPE,
            "device": tarfile.CHRTYPE,
        }.items():
            info = tarfile.TarInfo(f"resources/configmaps/namespaces/shop/{name}.json")
            info.type, info.linkname = kind, str(tmp_path / "private.json")
            file.addfile(info)
        for name in (
            "resources/../cluster/up.json",
            "resources/configmaps/namespaces/../up.json",
            "../up.json",
        ):
            file.addfile(tarfile.TarInfo(name))
    summary = restow.transform(tmp_path / "b.tar", tmp_path / "deep" / "out")
    assert sorted(r.name for r in summary.results if r.reason == "undecodable") == ["device", "hard", "link"]
    assert [warning.code for warning in summary.warnings] == ["stray-files"]
    written = sorted(path.name for path in tmp_path.rglob("*") if path.is_file())
    assert written == ["0001-namespaces.yaml", "0002-configmaps.yaml", "b.tar", "private.json"]


def test_a_link_in_an_unpacked_folder_is_not_followed(tmp_path):
    (tmp_path / "private.json").write_text(json.dumps(config_map("bad")))
    link = tmp_path / "backup" / BAD
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "private.json")
    assert run_transform(tmp_path / "backup").outcome("bad") == "failed: undecodable"


CAPPED = f"--data={400 << 20}"


def test_an_item_of_a_gigabyte_fails_alone_in_little_memory(tmp_path):
    header = tarfile.TarInfo(BAD)
    header.size = 1 << 30
    rest = write_tar(tmp_path / "rest.tar.gz", FILES).read_bytes()
    bomb = gzip.compress(header.tobuf()) + gzip.compress(bytes(1 << 20)) * 1024 + rest
    done = command("transform", "-", "-o", tmp_path / "out.yaml", stdin=bomb, limit=CAPPED)
    assert done.returncode == 1
    assert "larger than 32 MiB" in done.stderr
    assert "20 written, 1 failed" in done.stderr


def test_an_archive_that_would_inflate_without_end_is_refused_at_once_in_little_memory(tmp_path):
    header = tarfile.TarInfo(BAD)
    header.size = sources.MAX_INFLATED_SIZE
    bomb = gzip.compress(header.tobuf(tarfile.GNU_FORMAT))
    done = command("inspect", "-", stdin=bomb, limit=CAPPED)
    assert done.returncode == 2
    assert "inflates to more than 64 GiB" in done.stderr


def test_yaml_aliases_that_multiply_are_refused_in_little_memory(tmp_path, backup_of):
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 10)}]" for n in range(1, 12)]
    (tmp_path / "spec.yaml").write_text("\n".join(["k0: &k0 x", *levels]))
    for flag in ("-f", "--rules"):
        done = command("inspect", backup_of([config_map()]), flag, tmp_path / "spec.yaml", limit=CAPPED)
        assert done.returncode == 2
        assert "aliases expand to more than 1,000,000 values" in done.stderr


def test_too_many_items_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ITEMS", 19)
    with pytest.raises(restow.RestowError, match="more than 19 items"):
        run_transform(write_tar(tmp_path / "b.tar.gz", FILES))


def test_a_huge_extended_header_is_refused():
    header = tarfile.TarInfo("PaxHeader")
    header.type, header.size = tarfile.XHDTYPE, tar.MAX_FILE_SIZE + 512
    with pytest.raises(restow.RestowError, match="extended header"):
        run_transform(io.BytesIO(header.tobuf(tarfile.USTAR_FORMAT) + bytes(header.size + 1024)))
