import io
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from restow.backup import tar

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
steps = st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1, max_size=120)
paths = st.lists(steps, min_size=1, max_size=4).map("/".join)
sizes = st.sampled_from([0, 1, 511, 512, 513, 1024])
members = st.lists(st.tuples(paths, st.integers(0, 0o777), sizes.map(lambda size: b"x" * size)), max_size=5)


def read(data):
    stream = io.BufferedReader(io.BytesIO(data))
    return [member[:3] for member in tar.read_members(stream, stream.read(tar.BLOCK), 1 << 30)]


@pytest.mark.parametrize("tar_format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@seeded
@given(members)
def test_we_read_what_tarfile_writes(tar_format, members):
    written = []
    with tarfile.open(
        fileobj=(buffer := io.BytesIO()), mode="w", format=tar_format, encoding="utf-8"
    ) as file:
        for path, mode, data in members:
            info = tarfile.TarInfo(path)
            info.mode, info.size = mode, len(data)
            try:
                file.addfile(info, io.BytesIO(data))
                written.append((path, mode, data))
            except ValueError:  # USTAR has no room for the name.
                assert tar_format == tarfile.USTAR_FORMAT
    assert read(buffer.getvalue()) == written


@seeded
@given(members)
def test_tarfile_reads_what_we_write(members):
    data = b"".join(tar.pack(*member) for member in members) + tar.END
    with tarfile.open(fileobj=io.BytesIO(data), encoding="utf-8") as file:
        assert [(info.name, info.mode, file.extractfile(info).read()) for info in file] == members
    assert read(data) == members


def test_a_long_names_record_counts_its_own_digits():
    members = [("n" * length, 0o644, b"") for length in (*range(95, 105), *range(985, 1005))]
    data = b"".join(tar.pack(*member) for member in members) + tar.END
    assert tarfile.open(fileobj=io.BytesIO(data)).getnames() == [name for name, _, _ in members]  # noqa: SIM115
