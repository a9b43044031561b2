"""Measures restow beside floors and peers, and prints ratios of medians. Run it on a quiet machine."""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

from bench import offline, velero

ROWS = {
    "loopback": "Restore 3,000 objects on loopback",
    "far": "The same at a 20 ms round trip",
    "managed": "The same with managedFields",
    "unchanged": "The same again, all unchanged",
    "first_write": "The time before the first write, at a 20 ms round trip",
    "rollback": "Roll back 5,000 objects",
    "rollback_dry": "The dry run of that, with their namespaces",
    "rollback_large": "Roll back 50,000 objects",
    "rollback_dry_large": "The dry run of that, with their namespaces",
    "drill": "Drill 300 objects",
    "drill_large": "Drill 3,000 objects",
    "transform": "Transform 100,000 objects",
    "transform_alone": "The same with --jobs 1",
    "transform_smaller": "The same with --compress-level 6",
    "transform_large": "Transform 1,000,000 objects",
    "inspect": "Inspect 100,000 objects",
    "one_secret": "Restore one Secret of 100,000 objects",
    "stream": "TransformItems with 20,000 objects",
    "calls": "TransformItem with 16 callers, the median",
    "plugin": "Velero restores 3,000 objects through our plugin",
    "live_large": "Restore 30,000 objects",
    "get": "Get one object of 100,000",
    "diff": "Diff two backups of 100,000 objects",
    "diff_clone": "The same where every UID differs",
    "diff_live": "Diff 3,000 objects with the cluster at a 20 ms round trip",
    "history": "History over 30 backups of 10,000 objects",
    "help": "restow --help",
    **offline.ROWS,
}


def describe(name, value, ours):
    if name == "MB":
        return f"{value:.0f} MB"
    if name.endswith("percentile"):
        return f"{name}: {value:.3g} s"
    if name.startswith("times"):
        return f"{value:.2f} {name}"
    if name == "floor's growth":
        return f"the floor grows {value:.1f} x"
    if name in ("kubectl", "velero", "jq"):
        return f"{value / ours:.1f} x as fast as {name} ({value:.3g} s)"
    return f"{ours / value:.2f} x {name} ({value:.3g} s)"


def main():
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--velero", type=Path, help="a Velero binary, as a peer at 20 ms and for the row `plugin`"
    )
    parser.add_argument("--velero-plugins", type=Path, help="a folder that holds its AWS plugin")
    options = parser.parse_args()
    if bool(options.velero) != bool(options.velero_plugins):
        parser.error("--velero and --velero-plugins go together")
    if options.velero:
        velero.check_confined()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # For the journals.
        rows = offline.OfflineRows(Path(folder), options.velero, options.velero_plugins)
        for row in (row for row in options.rows if row != "plugin" or options.velero):
            runs = [getattr(rows, row)() for _ in range(options.repeats)]
            figures = {name: median(run[name] for run in runs) for name in runs[0]}
            ours = figures.pop("restow")
            print(
                f"{ROWS[row]}: {ours:.3g} s",
                *(describe(*figure, ours) for figure in figures.items()),
                sep="; ",
                flush=True,
            )


main()
