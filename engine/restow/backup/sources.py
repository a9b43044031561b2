"""Reads the files of a backup from an archive, a stream or a folder."""

import io
import lzma
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

from restow.backup import gzips, tar
from restow.backup.layout import MAX_MANIFEST_SIZE, is_manifest, size_limit, without_twins
from restow.backup.tar import Member
from restow.model.errors import RestowError

MAX_INFLATED_SIZE = 64 << 30
MANIFEST = "velero-backup.json"
ARCHIVES = ".gz", ".tgz", ".tar", ".xz", ".txz", ".zip"
LINK_TO_FOLDER = "it is a link to another folder, and restow follows no links"

_SUFFIX = re.compile(r"(-data)?\.(tar\.gz|tgz|tar|tar\.xz|txz|zip)$|(?<=.)\.(ya?ml|jsonl?)(\.[gx]z)?$")
_SIGNATURES = {
    rb"\Z": "empty",
    rb"BZh|\x28\xb5\x2f\xfd": "compressed with bzip2 or zstd: decompress it first",
    rb"PK\x03\x04|\xfd7zXZ": "compressed twice: decompress it once",
    rb"\x1f\x8b": "gzipped twice: decompress it once",
    rb'time="|\{"backup":': "a Velero log. The backup is the .tar.gz beside it",
    rb"\s*<": "XML or HTML, probably the error page of a failed download",
    rb"(?s)(?!\xff\xfe|\xfe\xff).*[\x00-\x08]": "not a tar archive, or its start is damaged",
}


def tarball_in(folder: Path) -> Path | None:
    """Returns the tarball in a store's backup folder, or None for an unpacked backup or a dump."""
    if (folder / "resources").is_dir():
        return None
    tarballs = sorted(path for path in folder.glob("*.tar.gz") if not path.name.startswith("._"))
    named = [path for path in tarballs if name_of(path) == folder.resolve().name] or tarballs
    if len(named) > 1:
        raise RestowError(f"{folder} holds several tarballs; name one: {', '.join(p.name for p in named)}")
    if not named and (folder / MANIFEST).exists():
        raise RestowError(f"{folder} has a {MANIFEST} but no tarball: the backup was never uploaded whole")
    if not named and (backups := sorted(folder.glob(f"**/{MANIFEST}"))):
        raise RestowError(f"{folder} is a store. Name one backup's folder, such as {backups[0].parent}")
    if named and name_of(named[0]) != folder.resolve().name and not (folder / MANIFEST).exists():
        _refuse_manifests_beside(named[0])
    return named[0] if named else None


def _refuse_manifests_beside(tarball: Path) -> None:
    folder = tarball.parent
    if manifest := next((path for path in folder.rglob("*") if is_manifest(path.name)), None):
        both = f"both {tarball.name} and {manifest.relative_to(folder)}"
        raise RestowError(f"{folder} holds {both}. Name the tarball, or move it out to read the other files")


def name_of(path: Path) -> str:
    """Returns the backup's name in a file's name. `velero backup download` saves NAME-data.tar.gz."""
    return _SUFFIX.sub("", path.absolute().name)


def read_stream(stream: "io.BufferedReader[Any]", label: str) -> Iterator[Member]:
    """Yields the files of an archive. Text is a single file, whose path is empty."""
    try:
        if (start := stream.peek(1)).startswith(b"PK\3\4"):
            from restow.backup import zips  # Few need it.

            yield from without_twins(zips.read_members(stream, label, MAX_INFLATED_SIZE))
            return
        if start.startswith(b"\x1f"):
            stream = gzips.inflating(stream)
        elif start.startswith(b"\xfd"):
            stream = io.BufferedReader(cast(Any, lzma.LZMAFile(stream)), 1 << 16)  # noqa: SIM115
        header = stream.read(tar.BLOCK)
        if tar.is_header(header) or header == bytes(tar.BLOCK):
            yield from without_twins(tar.read_members(stream, header, MAX_INFLATED_SIZE, size_limit))
        else:
            yield "", 0o600, _read_text(stream, header, label), ""
    except tar.TooLarge:
        raise inflates_too_far(label) from None
    except (tar.TarError, lzma.LZMAError, *gzips.ERRORS) as error:
        cause = "it ends too early" if isinstance(error, EOFError) else error
        raise RestowError(f"{label} is truncated or corrupt ({cause}). Fetch it again") from error


def inflates_too_far(label: str) -> RestowError:
    return RestowError(f"{label} inflates to more than {MAX_INFLATED_SIZE >> 30} GiB")


def _read_text(stream: IO[bytes], head: bytes, label: str) -> bytes:
    if what := next((what for signature, what in _SIGNATURES.items() if re.match(signature, head)), ""):
        raise RestowError(f"{label} is not a Velero backup or a dump. It is {what}")
    with tempfile.SpooledTemporaryFile(16 << 20) as spool:  # It waits on disk until its size is known.
        for chunk in chain([head], iter(partial(stream.read, 1 << 20), b"")):
            if spool.tell() + len(chunk) > MAX_MANIFEST_SIZE:
                raise RestowError(f"cannot read {label}: {tar.too_large(MAX_MANIFEST_SIZE)}")
            spool.write(chunk)
        spool.seek(0)
        return spool.read()


def read_folder(root: Path, below: str = "") -> Iterator[Member]:
    with os.scandir(root / below) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        path, status = below + entry.name, entry.stat(follow_symlinks=False)
        if stat.S_ISDIR(status.st_mode):
            yield from read_folder(root, path + "/") if entry.name != ".git" else ()
        elif entry.is_dir() and not Path(entry.path).resolve().is_relative_to(root.resolve()):
            yield path, 0, b"", LINK_TO_FOLDER
        elif not stat.S_ISREG(status.st_mode):
            yield path, 0, b"", tar.NOT_A_FILE
        elif status.st_size > tar.MAX_FILE_SIZE and status.st_size > size_limit(path):
            yield path, 0, b"", tar.too_large(size_limit(path))
        else:
            data = (root / path).read_bytes() if is_manifest(path) else b""
            yield path, status.st_mode & 0o777, data, ""
