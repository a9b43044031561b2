"""The files of a backup, one after the other in a private, unlinked file."""

import os
import tempfile
from array import array
from operator import sub

from restow.util.files import discard


class Spool:
    """Files are known by their number. Arrays keep a million of them in ten megabytes."""

    def __init__(self) -> None:
        self.modes = array("H")
        self.faults: dict[int, str] = {}  # Why a file has no data.
        self._offsets = array("Q", [0])
        self._file = tempfile.TemporaryFile(buffering=1 << 20)  # noqa: SIM115
        self._descriptor = self._file.fileno()

    def add(self, mode: int, data: bytes, fault: str) -> int:
        number = len(self.modes)
        self.modes.append(mode)
        self._offsets.append(self._offsets[number] + self._file.write(data))
        if fault:
            self.faults[number] = fault
        return number

    def flush(self) -> None:
        self._file.flush()

    def largest(self) -> int:
        return max(map(sub, self._offsets[1:], self._offsets), default=0)

    def read(self, number: int) -> bytes:
        start = self._offsets[number]
        return os.pread(self._descriptor, self._offsets[number + 1] - start, start)

    def close(self) -> None:
        self._descriptor = -1  # Another file may get its number.
        discard(self._file)
