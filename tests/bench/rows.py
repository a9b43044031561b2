"""Each row measures restow beside its floor and its peers, once, and returns the figures by name."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from bench import floors, generator, service, velero
from bench.distance import far_away
from support import objects as o
from support.backups import write_backup
from support.clusters import started
from support.stores import write_stored

RESTOW = Path(sys.executable).with_name("restow")
fresh_cluster = partial(contextmanager(started), "1.34")


def timed(*command, expect="", exits=0):
    """The seconds of a whole process, start-up included."""
    with floors.stopwatch() as watch:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == exits and expect in done.stderr, done.stderr
    return watch.seconds


def megabytes(*command, exits=0):
    """The peak of all of its processes together, with shared pages counted once. Looking slows them down."""
    peak, quiet = 0, dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, **quiet) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # One has just ended.
                forks = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                pages = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (process.pid, *forks))
                peak = max(peak, sum(int(text.split("\nPss:")[1].split()[0]) for text in pages))
            time.sleep(0.02)
    assert process.returncode == exits
    return peak / 1024


def measured(*command, expect="", exits=0):
    """Time and memory, each from a run of its own."""
    return {"restow": timed(*command, expect=expect, exits=exits), "MB": megabytes(*command, exits=exits)}


def total(items):
    return generator.KINDS + items + items // 100


def restore(backup, cluster, expect=" created.", *flags):
    return timed(RESTOW, "restore", backup, "--kubeconfig", cluster.kubeconfig, *flags, expect=expect)


class Rows:
    def __init__(self, folder, velero_binary, velero_plugins):
        self._folder, self._velero = (
            folder,
            velero_binary and partial(velero.restore, velero_binary, velero_plugins),
        )
        self._backup = cache(self._write_backup)
        self._later = cache(self._write_later)

    def loopback(self):
        return self._live(self._backup(3000), kubectl=True)

    def far(self):
        figures = self._live(self._backup(3000), 0.02, kubectl=True)
        if self._velero:
            with fresh_cluster() as cluster, far_away(cluster, 0.02) as far:
                figures["velero"] = self._velero(self._backup(3000), cluster, far)
        return figures

    def managed(self):
        return self._live(self._backup(3000, managed=True), 0.02)

    def unchanged(self):
        backup = self._backup(3000, managed=True)
        with fresh_cluster() as cluster, far_away(cluster, 0.02) as far:
            return {
                "first run": restore(backup, far),
                "restow": restore(backup, far, f": {total(3000):,} unchanged."),
            }

    def first_write(self):
        """Until the reply to the first write. The restore is then killed."""
        with fresh_cluster() as cluster, far_away(cluster, 0.02) as far:
            command = RESTOW, "restore", self._backup(3000), "--kubeconfig", far.kubeconfig, "--yes", "-vv"
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                with floors.stopwatch() as watch:
                    assert any(line.startswith("POST ") for line in process.stderr)
                process.kill()
        return {"restow": watch.seconds}

    def rollback(self, items=5000):
        """The namespaces are there already, since Kubernetes takes its own time to delete one."""
        with fresh_cluster() as cluster:
            for number in range(items // 100):
                cluster.create(o.namespace(f"team-{number}"))
            return self._rollback(items, cluster, f": {generator.KINDS + items:,} deleted", "--yes")

    def rollback_large(self):
        return self.rollback(50_000)

    def rollback_dry(self, items=5000):
        with fresh_cluster() as cluster:
            return self._rollback(items, cluster, f": {total(items):,} deleted", "--dry-run")

    def rollback_dry_large(self):
        return self.rollback_dry(50_000)

    def drill(self, items=300):
        """Of ConfigMaps, as no Pod runs here. Kubernetes waits five seconds before it empties a namespace."""
        maps = [o.config_map(f"map-{n}", namespace=f"team-{n % 3}") for n in range(items)]
        backup = write_backup(self._folder / "maps.tar.gz", maps, "")
        with fresh_cluster(controllers=True) as cluster:
            figures = {"restow": timed(RESTOW, "drill", backup, "--kubeconfig", cluster.kubeconfig)}
            return figures | {"its restore": restore(backup, cluster)}

    def drill_large(self):
        return self.drill(3000)

    def transform(self, *flags):
        peers = {"jq": floors.jq(self._backup(100_000))} if shutil.which("jq") else {}
        return self._transform(100_000, *flags) | {"floor": floors.offline(self._backup(100_000))} | peers

    def transform_alone(self):
        return self.transform("--jobs=1")

    def transform_smaller(self):
        figures, output = self.transform("--compress-level=6"), self._folder / "out.tar.gz"
        by_gzip = subprocess.check_output(["sh", "-c", 'gzip -dc "$0" | gzip | wc -c', output])
        return figures | {"times the size that gzip gives": output.stat().st_size / int(by_gzip)}

    def transform_large(self):
        return self._transform(1_000_000) | {"a tenth": self._transform(100_000)["restow"]}

    def inspect(self):
        backup = self._backup(100_000)
        return {"restow": timed(RESTOW, "inspect", backup), "floor": floors.offline(backup)}

    def one_secret(self):
        backup, only = self._backup(100_000), ("--include-resources=secrets", "--include-names=app-5000")
        with fresh_cluster() as cluster:
            return {
                "restow": restore(backup, cluster, " 2 created, ", *only),
                "floor": floors.offline(backup),
            }

    def stream(self):
        return service.stream(self._folder, 20_000)

    def calls(self):
        return service.calls(self._folder, 10_000)

    def plugin(self):
        binary, plugins = self._velero.args
        both = shutil.copytree(plugins, self._folder / "plugins", dirs_exist_ok=True)
        (ours := both / "restow").write_text(f"#!{sys.executable}\nfrom restow.plugin import main\nmain()\n")
        ours.chmod(0o755)
        figures = {}
        for name, folder in {"restow": both, "Velero alone": plugins}.items():
            with fresh_cluster() as cluster:
                figures[name] = velero.restore(binary, folder, self._backup(3000), cluster, cluster)
        return figures

    def live_large(self):
        large, small = self._live(self._backup(30_000)), self._live(self._backup(3000))
        return large | {"a tenth": small["restow"], "floor's growth": large["floor"] / small["floor"]}

    def get(self):
        backup = self._backup(100_000)
        figures = measured(RESTOW, "get", backup, "deploy/app-5000", "-n", "team-500", "-o", "yaml")
        return figures | {"floor": floors.offline(backup)}

    def diff(self, recreated=False):
        old, new = self._backup(100_000), self._later(100_000, recreated)
        figures = measured(RESTOW, "diff", old, new, expect="100 removed, 1,000 changed ", exits=1)
        return figures | {"floor": floors.offline(old)}

    def diff_clone(self):
        return self.diff(recreated=True)

    def diff_live(self):
        backup = self._backup(3000, managed=True)
        with fresh_cluster() as cluster, far_away(cluster, 0.02) as far:
            command = RESTOW, "diff", backup, "--live", "--kubeconfig", far.kubeconfig
            return {
                "the restore": restore(backup, far),
                "restow": timed(*command, expect="No differences"),
            }

    def history(self):
        backup, store = self._backup(10_000), self._folder / "store"
        for day in range(0 if store.exists() else 30):
            folder = write_stored(store, f"day-{day}", age=24 * (30 - day))
            shutil.copy(backup, folder / f"day-{day}.tar.gz")
        figures = measured(RESTOW, "history", "--store", store, "deploy/app-500", "-n", "team-50")
        return figures | {"floor": sum(floors.offline(backup) for _ in range(30))}

    def help(self):
        commands = {"restow": [RESTOW, "--help"], "python": [sys.executable, "-c", "pass"]}
        return {name: sum(timed(*command) for _ in range(10)) / 10 for name, command in commands.items()}

    def _live(self, backup, round_trip=0, kubectl=False):
        runs = {"restow": restore, "floor": floors.live}
        figures = {}
        for name, run in (
            runs | ({"kubectl": floors.kubectl} if kubectl and shutil.which("kubectl") else {})
        ).items():
            with fresh_cluster() as cluster, far_away(cluster, round_trip) as far:
                figures[name] = run(backup, far)
        return figures

    def _rollback(self, items, cluster, expect, flag):
        name = f"bench-{time.monotonic_ns()}"
        command = RESTOW, "rollback", name, "--kubeconfig", cluster.kubeconfig, flag
        return {
            "the restore": restore(self._backup(items), cluster, " created", f"--name={name}"),
            "restow": timed(*command, expect=expect),
        }

    def _transform(self, items, *flags):
        mappings = "--namespace-mappings=team-0:new", f"--image-mappings={generator.REGISTRY}=new.example"
        command = (
            RESTOW,
            "transform",
            self._backup(items),
            "-o",
            self._folder / "out.tar.gz",
            *mappings,
            *flags,
        )
        return measured(*command, expect=f": {total(items):,} written.")

    def _write_later(self, items, recreated):
        path = self._folder / f"{items}-later{'-recreated' * recreated}.tar.gz"
        return generator.write_backup(path, generator.a_day_later(items, recreated))

    def _write_backup(self, items, managed=False):
        path = self._folder / f"{items}{'-managed' * managed}.tar.gz"
        if not managed:
            return generator.write_backup(path, generator.generated(items))
        with fresh_cluster() as cluster:
            restore(self._backup(items), cluster)
            return generator.write_backup(path, generator.as_saved_from(cluster, items))
