"""The rows for the commands that read a backup: large inputs, and each command at ten times its size."""

import shutil

import yaml

from bench import floors, generator
from bench.rows import RESTOW, Rows, fresh_cluster, megabytes, timed, total
from support import objects as o
from support.stores import write_stored

ROWS = {
    "diff_lines": "Diff a value of 10,000 lines, of which every other has changed",
    "diff_env": "Diff 10,000 env entries, of which every other has changed",
    "get_all": "Get 50,000 objects as YAML",
    "rules": "Transform 5,000 objects with 500 rules",
    "redact": "Transform 50,000 objects with --redact",
    "diff_growth": "Diff two backups of 30,000 objects",
    "get_growth": "Get the Deployments among 30,000 objects",
    "history_growth": "History over 10 backups of 30,000 objects",
    "inspect_growth": "Inspect 30,000 objects",
    "suggest_growth": "Suggest options for 30,000 objects",
}
USUAL = 3000


def _with_lines(values):
    return o.config_map("large", {"file": "".join(f"{value}\n" for value in values)}, namespace="shop")


def _with_env(values):
    env = [{"name": f"OPTION_{number}", "value": value} for number, value in enumerate(values)]
    return o.workload(pod={"containers": [{"name": "main", "image": "app", "env": env}]}, namespace="shop")


def _growth(seconds_for, usual=USUAL):
    return {"restow": seconds_for(10 * usual), "a tenth": seconds_for(usual)}


class OfflineRows(Rows):
    def diff_lines(self):
        return self._diff_of_one(_with_lines)

    def diff_env(self):
        return self._diff_of_one(_with_env)

    def get_all(self):
        command = RESTOW, "get", self._backup(50_000), "*", "-o", "yaml"
        with floors.stopwatch() as watch:  # One run for both figures, as it is a long one.
            memory = megabytes(*command)
        return {"restow": watch.seconds, "MB": memory}

    def rules(self):
        """Each rule changes one Deployment, which it chooses by name or by label."""
        choices = (
            {"resourceNameRegex": f"^app-{n}$"} if n % 2 else {"labelSelector": f"app=app-{n}"}
            for n in range(500)
        )
        patches = [{"operation": "add", "path": "/metadata/labels/ruled", "value": "here"}]
        rules = [
            {"conditions": {"groupResource": "deployments.apps", **each}, "patches": patches}
            for each in choices
        ]
        path = self._folder / "rules.yaml"
        path.write_text(yaml.safe_dump({"version": "v1", "resourceModifierRules": rules}))
        return {"restow": self._plain(5000, "--rules", path), "no rules": self._plain(5000)}

    def redact(self):
        return {"restow": self._plain(50_000, "--redact"), "a plain transform": self._plain(50_000)}

    def diff_growth(self):
        return _growth(lambda n: timed(RESTOW, "diff", self._backup(n), self._later(n, False), exits=1))

    def get_growth(self):
        return _growth(lambda n: timed(RESTOW, "get", self._backup(n), "deployments"))

    def history_growth(self):
        return _growth(
            lambda n: timed(RESTOW, "history", "--store", self._store(n), "deploy/app-50", "-n", "team-5")
        )

    def inspect_growth(self):
        return _growth(lambda n: timed(RESTOW, "inspect", self._backup(n)))

    def suggest_growth(self):
        with fresh_cluster() as cluster:
            target = "--kubeconfig", cluster.kubeconfig
            return _growth(lambda n: timed(RESTOW, "suggest", self._backup(n), *target))

    def _plain(self, items, *flags):
        command = RESTOW, "transform", self._backup(items), "-o", self._folder / "out.tar.gz", *flags
        return timed(*command, expect=f": {total(items):,} written.")

    def _diff_of_one(self, object_with):
        def seconds_for(count):
            old = [f"value {n}" for n in range(count)]
            sides = {"old": old, "new": [text + " changed" * (n % 2) for n, text in enumerate(old)]}
            backups = [
                generator.write_backup(self._folder / f"{side}.tar.gz", [object_with(values)])
                for side, values in sides.items()
            ]
            return timed(RESTOW, "diff", *backups, expect="1 changed ", exits=1)

        return _growth(seconds_for, 1000)

    def _store(self, items):
        store = self._folder / f"store-{items}"
        for day in range(0 if store.exists() else 10):
            folder = write_stored(store, f"day-{day}", age=24 * (10 - day))
            shutil.copy(self._backup(items), folder / f"day-{day}.tar.gz")
        return store
