"""Times `restow volumes extract` and kopia alone, in turns, on one volume in a folder.

PYTHONPATH=tests .venv/bin/python -m bench.extract KOPIA
"""

import argparse
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench.floors import stopwatch
from support.repositories import Uploader, mounted, write_volumes

# The command line itself, and then its own peak memory: that of the process would take in kopia's.
RESTOW = """
import atexit, re
from restow.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def fill(folder, megabytes):
    """Half is in four large files, two fifths in files of 1 MB, and a tenth in files of 50 kB."""
    seeded, total = random.Random(1), megabytes * 10**6
    sizes = [total // 8] * 4 + [10**6] * (megabytes * 2 // 5) + [50_000] * (megabytes * 2)
    for number, size in enumerate(sizes):
        (path := folder / f"{number % 50}/{number}").parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for start in range(0, size, 10**7):
                file.write(seeded.randbytes(min(10**7, size - start)))


class Volume:
    def __init__(self, folder, kopia, megabytes):
        self.folder, self.size = folder, megabytes * 10**6
        self.kopia = Uploader("kopia", kopia, folder / "home", folder / "store")
        fill(folder / "data", megabytes)
        self.snapshot = self.kopia.save(folder / "data")
        shutil.rmtree(folder / "data")
        write_volumes(folder / "store", "one", mounted("kopia", self.snapshot, size=self.size))

    def by_restow(self):
        flags = f"--store={self.folder / 'store'}", "--from-backup=one", f"--kopia={self.kopia.program}"
        command = sys.executable, "-c", RESTOW, "volumes", "extract", "-o", self.folder / "out", *flags
        return int(subprocess.run(command, check=True, capture_output=True).stdout) / 1024

    def by_kopia(self):
        """With no cache of the data, which is its quickest way to read a folder once."""
        config = f"--config-file={self.folder / 'alone.config'}", "--disable-file-logging"
        where = "filesystem", f"--path={self.kopia.own}", "--readonly", "--content-cache-size-mb=0"
        self.kopia.run(*config, "repository", "connect", *where)
        self.kopia.run(*config, "restore", self.snapshot, self.folder / "out")

    def timed(self, way):
        os.sync()
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        with stopwatch() as watch:
            megabytes = way()
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        files = (path for path in (self.folder / "out").rglob("*") if path.is_file())
        assert sum(path.stat().st_size for path in files) == self.size
        shutil.rmtree(self.folder / "out")
        return watch.seconds, cpu, megabytes or 0


def measure(kopia, megabytes, rounds):
    with tempfile.TemporaryDirectory() as folder:
        volume = Volume(Path(folder), kopia, megabytes)
        ways = {"restow": volume.by_restow, "kopia": volume.by_kopia}
        runs = {name: [] for name in ways}
        for number in range(rounds):
            for name in sorted(ways, reverse=number % 2):
                runs[name].append(volume.timed(ways[name]))
    (ours, our_cpu, peak), (theirs, their_cpu, _) = (map(median, zip(*runs[n], strict=True)) for n in ways)
    print(
        f"Extract {megabytes:,} MB: {ours:.3g} s; {ours / theirs:.2f} x kopia ({theirs:.3g} s); "
        f"{our_cpu / their_cpu:.2f} x its CPU time ({their_cpu:.3g} s); {peak:.0f} MB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kopia", type=Path)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    for megabytes in given.megabytes:
        measure(given.kopia.resolve(strict=True), megabytes, given.rounds)


if __name__ == "__main__":
    main()
