import json
import signal
import subprocess
import threading

import pytest

from support import objects as o
from support.proxy import faulty
from support.runs import COMMAND, command


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_rerun_after_a_signal_ends_as_a_clean_run_does(drill, cluster, tmp_path, ns, number, status):
    """The signal comes between the creation of the ReplicaSets and their links to their owners."""
    once = threading.Lock()

    def signals_half_way(exchange):
        if "/services" not in exchange.path or exchange.command != "POST":
            return exchange.pass_on()
        if once.acquire(blocking=False):
            process.send_signal(number)
        return exchange.answer(429, {"message": "later"})

    with faulty(cluster, tmp_path, signals_half_way) as proxy:
        arguments = [*COMMAND, *drill.arguments(proxy, ns), "--results=-"]
        process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        results, errors = process.communicate()
    assert (process.returncode, b"Traceback" in errors) == (status, False)
    if status == 130:
        lines = list(map(json.loads, results.splitlines()))
        assert len({(line["resource"], line["name"]) for line in lines}) == len(lines) == len(drill.objects)
        assert {line["reason"] for line in lines if line["outcome"] == "failed"} == {"interrupted"}

    assert drill.restore(cluster, ns).summary.exit_status == 0
    assert drill.state(ns) == drill.clean


def test_a_full_disk_under_the_results_does_not_stop_the_restore(drill, cluster, ns):
    done = command(*drill.arguments(cluster, ns), "--results=/dev/full")
    assert done.returncode == 1
    assert "incomplete: No space left on device" in done.stderr
    assert drill.state(ns) == drill.clean


@pytest.mark.parametrize(
    ("room", "output", "words"),
    [
        (1000, "out.tar", "set TMPDIR"),
        (9000, "out.tar", "cannot write"),
        (9000, "out.yaml", "cannot write"),
        (9000, "out", "cannot write"),
    ],
)
def test_a_full_disk_leaves_no_part_of_an_output(tmp_path, backup_of, room, output, words):
    backup = backup_of([o.widget("a.example", spec={"a": {"b": {"c": [0] * 2000}}})])
    done = command("transform", backup, "-o", tmp_path / "outputs" / output, limit=f"--fsize={room}")
    assert (done.returncode, list(tmp_path.glob("outputs/*"))) == (2, [])
    assert words in done.stderr
