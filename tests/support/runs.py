"""Runs the engine, and gives its results and output by name."""

import io
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import get_ident
from types import SimpleNamespace
from unittest.mock import DEFAULT, patch

import yaml
from click.testing import CliRunner

import restow
from restow.cli import main
from restow.kube.client import Client
from restow.sdk import Action

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def _one(matches, name):
    assert len(matches) == 1, f"{len(matches)} are called {name}"
    return matches[0]


@dataclass
class Run:
    summary: "restow.Summary"
    objects: list = field(default_factory=list)

    @property
    def results(self):
        return self.summary.results

    def result(self, name, resource=""):
        """The one result of that name. `resource` is a prefix that tells namesakes apart."""
        return _one([r for r in self.results if r.name == name and r.resource.startswith(resource)], name)

    def outcome(self, name, resource=""):
        result = self.result(name, resource)
        return f"{result.outcome}: {result.reason}" if result.reason else str(result.outcome)

    def codes(self, name, resource=""):
        return [warning.code for warning in self.result(name, resource).warnings]

    def object(self, name, kind=""):
        return _one(
            [o for o in self.objects if o["metadata"]["name"] == name and kind in ("", o["kind"])], name
        )


class Stateful(Action):
    """It sends every item through the scheduler."""

    name = "stateful"

    def apply(self, item, context):
        pass


def told(summary):
    return summary.results, summary.warnings, summary.remarks


def run_transform(backup, target_version="1.34", diff=False, **spec):
    """Both the quick way and the general way, so that each test also shows that the two agree."""
    transform = partial(restow.transform, target_version=target_version, diff=diff)
    output, general = io.BytesIO(), io.BytesIO()
    summary = transform(backup, output, restow.RestoreSpec(**spec))
    if isinstance(backup, str | Path) and "fail_on" not in spec:  # Another's action may have any code.
        assert told(summary) == told(
            transform(backup, general, restow.RestoreSpec(**spec), actions=[Stateful()])
        )
        assert output.getvalue() == general.getvalue()
    return Run(summary, list(yaml.safe_load_all(output.getvalue())))


def run_restore(backup, cluster, dry_run=False, diff=False, **spec):
    spec = restow.RestoreSpec(**{"resource_timeout": 20, **spec})
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    return Run(restow.restore(backup, spec, connection=connection, dry_run=dry_run, diff=diff))


COMMAND = [sys.executable, "-m", "restow"]


def invoke(*arguments):
    """Like `command`, in this process. It saves a second where the process itself is not what is tested."""
    program, words = SimpleNamespace(name="restow", main=lambda **_: main()), ["restow", *map(str, arguments)]
    with (
        patch.object(sys, "argv", words),
        patch.multiple("gc", freeze=DEFAULT, set_threshold=DEFAULT),
        patch("signal.signal"),
    ):
        done = CliRunner().invoke(program, catch_exceptions=False)
    assert "Traceback" not in done.stderr, done.stderr
    return subprocess.CompletedProcess(words, done.exit_code, done.stdout, done.stderr)


def command(*arguments, stdin=b"", limit="", **options):
    """Runs the command line. Its output comes back as text.

    `limit` is an option of prlimit. With `preexec_fn`, gRPC's fork handlers would run in the child.
    """
    limited = ["prlimit", limit] if limit else []
    done = subprocess.run(
        [*limited, *COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=120, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def noted_requests(only_this_thread=False):
    """Gives a list that gains the method and the path of each request that the engine sends."""
    sent, caller, send = [], get_ident(), Client.request_once

    def noting(client, method, path, *rest, **keywords):
        if get_ident() == caller or not only_this_thread:
            sent.append((method, path))
        return send(client, method, path, *rest, **keywords)

    with patch.object(Client, "request_once", noting):
        yield sent
