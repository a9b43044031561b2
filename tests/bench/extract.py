"""Times `volumes extract`, `volumes verify` and a mover's Job, in turns with kopia alone.

PYTHONPATH=tests .venv/bin/python -m bench.extract KOPIA
"""

import argparse
import hmac
import os
import random
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import restow
from bench.distance import relayed
from bench.floors import stopwatch
from restow.stores.bucket import Bucket
from restow.stores.folder import FolderBackend
from restow.stores.location import from_url
from restow.volumes.kopia import Kopia
from restow.volumes.kopia.encoding import Format
from restow.volumes.movers.job_order import COMMAND, Order
from support.minio import BUCKET, REGION, started_minio
from support.repositories import PASSWORD, Uploader, mounted, unpack_sample, write_volumes

# The command line itself, and then its peak memory.
RESTOW = """
import atexit, re
from restow.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""
ROUND_TRIP = 0.02
# The sizes of each volume's files, which are spread over 50 folders.
VOLUMES = {
    "1GB": [125 * 10**6] * 4 + [10**6] * 400 + [50_000] * 2000,
    "20000-files": [500 * (number % 20 + 1) for number in range(20_000)],
}
VOLUMES |= {"10GB": VOLUMES["1GB"] * 10, "200000-files": VOLUMES["20000-files"] * 10}


def peak_of(*arguments):
    """Runs restow, and returns its peak memory in MB."""
    done = subprocess.run([sys.executable, "-c", RESTOW, *arguments], check=True, capture_output=True)
    return int(done.stdout.split()[-1]) * 1024 / 10**6


def extract(store, output):
    return peak_of("volumes", "extract", f"--store={store}", "--from-backup=one", f"--output={output}")


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


class Volume:
    def __init__(self, folder, kopia, sizes):
        self.folder, self.store, self.size = folder, folder / "store", sum(sizes)
        self.kopia, seeded = Uploader("kopia", kopia, folder / "home", self.store), random.Random(1)
        for number, size in enumerate(sizes):
            (path := folder / f"data/{number % 50}/{number}").parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(seeded.randbytes(size))
        self.snapshot = self.kopia.save(folder / "data")
        write_volumes(self.store, "one", mounted("kopia", self.snapshot, size=self.size))

    def by_restow(self, store):
        return extract(store, self.folder / "out")

    def by_job(self, url):
        """What a mover's Job runs, without its Pod. It also syncs the files, and reads them back."""
        (saved,) = restow.list_volumes(restow.Store.open(self.store).backup("one"))
        order = Order(saved.data, Bucket(from_url(url)).portable(), PASSWORD)
        (self.folder / "order").write_text(order.to_text())
        (self.folder / "out").mkdir()
        return peak_of(COMMAND, *(self.folder / name for name in ("order", "out", "report")))

    def verified_by_restow(self, store):
        return peak_of("volumes", "verify", f"--store={store}", "--from-backup=one")

    def by_kopia(self, storage):
        self._kopia_alone(storage, "restore", self.snapshot, self.folder / "out")

    def verified_by_kopia(self, storage):
        self._kopia_alone(storage, "snapshot", "verify", "--verify-files-percent=100", self.snapshot)

    def _kopia_alone(self, storage, *command):
        """It has no cache, which is its quickest way to read the data once."""
        config = f"--config-file={self.folder / 'alone.config'}", "--disable-file-logging"
        self.kopia.run(*config, "repository", "connect", *storage, "--readonly", "--content-cache-size-mb=0")
        self.kopia.run(*config, *command)

    def timed(self, way):
        os.sync()
        before = cpu_seconds()
        with stopwatch() as watch:
            megabytes = way()
        cpu = cpu_seconds() - before
        if way.func not in (self.verified_by_restow, self.verified_by_kopia):
            files = (path for path in (self.folder / "out").rglob("*") if path.is_file())
            assert sum(path.stat().st_size for path in files) == self.size
            shutil.rmtree(self.folder / "out")
        return watch.seconds, cpu, megabytes or 0

    def compare(self, title, rounds, our_way, their_way):
        ours, theirs = [], []
        for number in range(rounds):
            turns = [(ours, our_way), (theirs, their_way)]
            for runs, way in reversed(turns) if number % 2 else turns:
                runs.append(self.timed(way))
        ratios = [our[0] / their[0] for our, their in zip(ours, theirs, strict=True)]
        (seconds, cpu, peak), (their_seconds, their_cpu, _) = (
            map(median, zip(*runs, strict=True)) for runs in (ours, theirs)
        )
        print(
            f"{title}: {seconds:.3g} s, {self.size / seconds / 10**6:.3g} MB/s, {peak:.0f} MB; "
            f"{seconds / their_seconds:.2f} x kopia "
            f"({their_seconds:.3g} s; rounds from {min(ratios):.2f} to {max(ratios):.2f}); "
            f"{cpu / their_cpu:.2f} x its CPU time ({their_cpu:.3g} s); load {os.getloadavg()[0]:.1f}",
            flush=True,
        )


def measure(name, kopia, rounds):
    with tempfile.TemporaryDirectory() as folder:
        volume = Volume(Path(folder), kopia, VOLUMES[name])
        shutil.rmtree(volume.folder / "data")
        storage = ["filesystem", f"--path={volume.kopia.own}"]
        for title, ours, theirs in (
            ("Extract", volume.by_restow, volume.by_kopia),
            ("Verify", volume.verified_by_restow, volume.verified_by_kopia),
        ):
            volume.compare(f"{title} {name}", rounds, partial(ours, volume.store), partial(theirs, storage))
        with contextmanager(started_minio)() as minio, relayed(minio.port, ROUND_TRIP) as port:
            minio.upload(volume.store, "far")
            storage = ["s3", f"--endpoint=127.0.0.1:{port}", "--disable-tls", f"--region={REGION}"]
            storage += [f"--bucket={BUCKET}", "--prefix=far/kopia/shop/"]
            storage += [f"--access-key={minio.key}", f"--secret-access-key={minio.secret}"]
            url = minio.url("far", s3Url=f"http://127.0.0.1:{port}")
            for title, ours in (("Extract", volume.by_restow), ("A Job fills", volume.by_job)):
                heading = f"{title} {name} from MinIO at {ROUND_TRIP * 1000:g} ms"
                volume.compare(heading, rounds, partial(ours, url), partial(volume.by_kopia, storage))


def made_up_index(count, seeded):
    """Returns an index blob of contents that no snapshot uses, twenty to a pack."""
    packs = count // 20
    data = bytearray(struct.pack(">BBHIIBI", 2, 17, 18, count, packs, 1, 0))
    for number in range(count):
        key = (number * 2**64 // count).to_bytes(9) + seeded.randbytes(8)
        data += key + struct.pack(">14xHxB", number % packs & 0xFFFF, number % packs >> 16)
    names = len(data) + 5 * packs + 6
    data += b"".join(struct.pack(">BI", 54, names + 54 * number) for number in range(packs)) + bytes(6)
    return data + b"".join(b"p%032x-s%019x" % (number, 0) for number in range(packs))


def measure_index(blobs, contents=5_000_000):
    with tempfile.TemporaryDirectory() as folder:
        store, seeded = Path(folder) / "store", random.Random(1)
        write_volumes(store, "one", mounted("kopia", unpack_sample("maintained", store)["again"]))
        keys = Format(Kopia(FolderBackend(store), "shop", PASSWORD))
        for _ in range(blobs):
            digest, nonce = seeded.randbytes(16), seeded.randbytes(12)
            cipher = keys._cipher(hmac.digest(keys._secret, digest, "sha256"))
            sealed = nonce + cipher.encrypt(nonce, made_up_index(contents // blobs, seeded), digest)
            (store / f"kopia/shop/xn9_{digest.hex()}-s{nonce.hex()}-c1").write_bytes(sealed)
        for number in range(contents // 20):  # The names of the packs take memory too.
            (store / f"kopia/shop/p{number:032x}-s{0:019x}").touch()
        before = cpu_seconds()
        peak, cpu = extract(store, Path(folder) / "out"), cpu_seconds() - before
    print(f"{contents:,} contents in {blobs} index blobs: {peak:.0f} MB, {cpu:.3g} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kopia", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rows", nargs="+", choices=[*VOLUMES, "index"], default=[*VOLUMES, "index"])
    arguments = parser.parse_args()
    kopia = arguments.kopia.resolve(strict=True)
    for name in filter(VOLUMES.__contains__, arguments.rows):
        measure(name, kopia, arguments.rounds)
    for blobs in (1, 12, 100) if "index" in arguments.rows else ():
        measure_index(blobs)


if __name__ == "__main__":
    main()
