"""The options that several commands share, apart from those of the spec and of a store."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import restow
from restow.cli.command import FILE, Options, option, switch
from restow.util.files import check_distinct

if TYPE_CHECKING:
    from restow.cli.console import Console
    from restow.sdk import Action
    from restow.service import Client

DEFAULT_JOBS = min(os.cpu_count() or 1, 4)

MOVER_IMAGE = option(
    "--mover-image IMAGE",
    "restow's image, for the mover's Jobs. Else its Deployment's.",
    default="",
    heading="Volume data",
)
JOBS = option(
    "--jobs -j N",
    "Processes to use. The output is the same for any number. [default: the cores, up to 4]",
    type=click.IntRange(1),
    default=DEFAULT_JOBS,
)
YES = switch("--yes -y", "Do not ask before writing.")
FORMAT = option("--output -o text|json", "The output format.", default="text")
TARGET_VERSION = option("--target-version 1.34", "The version of Kubernetes to aim at.", default="1.34")
PLUGIN_DIR = option("--plugin-dir DIR", "A folder of Velero plugins to run.")
ACTION_FILES = option("--action FILE.py", "Run the actions in this file too. May be repeated.")


def duration(usage: str, help: str, default: str | None = None) -> Any:
    """Declares an option that takes a duration such as 1h30m. Its value is in seconds."""

    def to_seconds(context: click.Context, param: click.Parameter, text: str | None) -> float | None:
        from restow.util.syntax import parse_duration

        try:
            return None if text is None else parse_duration(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return option(usage, help, default=default, callback=to_seconds)


def comma_list(usage: str, help: str) -> Any:
    """Declares an option that takes a list with commas. If it is repeated, the lists are joined."""

    def split(context: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
        from restow.util.syntax import split_list

        return tuple(split_list(",".join(texts)))

    return option(usage, help, callback=split)


def load_actions(paths: Iterable[Path]) -> list["Action"]:
    from restow.run.registry import actions_in_file

    return [action for path in dict.fromkeys(paths) for action in actions_in_file(path)]


class ClusterOptions(Options, heading="Cluster"):
    """Which cluster to use, and as whom. Each is a field of Connection."""

    kubeconfig: Path | None = option("--kubeconfig FILE", "Else $KUBECONFIG, ~/.kube/config or in-cluster.")
    context: str | None = option("--context NAME", "The kubeconfig's context to use.")
    as_user: str | None = option("--as USER", "Impersonate this user or ServiceAccount.")
    as_groups: tuple[str, ...] = option("--as-group GROUP", "And this group. May be repeated.")

    @property
    def connection(self) -> "restow.Connection":
        return restow.Connection(**vars(self))

    @property
    def is_named(self) -> bool:
        return bool(self.kubeconfig or self.context)


class ConnectionOptions(ClusterOptions, heading="Cluster"):
    """A cluster, and limits for a command that sends it many requests."""

    concurrency: int = option(
        "--concurrency 64", "Requests at once.", type=click.IntRange(1, 1024), default=64
    )
    qps: float = option("--qps N", "Requests a second, at most.", type=click.FloatRange(0), default=0)


class ExtensionOptions(Options, heading="Your own actions"):
    action_files: tuple[Path, ...] = ACTION_FILES
    plugin_dir: Path | None = PLUGIN_DIR

    def keywords(self) -> dict[str, Any]:
        return {"actions": load_actions(self.action_files), "plugin_dir": self.plugin_dir}


class ReportOptions(Options, heading="Results"):
    results: Path | None = option("--results FILE", "A JSON line per item, as it ends. - is stdout.")
    report: Path | None = option("--report FILE.html", "One self-contained page about the run.")
    diff: bool = switch("--diff", "Show what each action changes, and how live objects differ.")
    summary: Path | None = option("--summary FILE", "The totals, times, options and checksum, as JSON.")
    junit: Path | None = option("--junit FILE", "A test case per item, as JUnit XML.")

    def console(self, other_files: Iterable[str | Path | None], **settings: Any) -> "Console":
        """Returns the console for a run. It refuses to write over another file that the command names."""
        from restow.cli.console import STDOUT, Console

        files = {f"--{name}": vars(self).get(name) for name in ("baseline", "junit", "summary")}
        for flag, path in files.items():
            if path == STDOUT:
                raise click.UsageError(f"{flag} takes a file, not -")
        check_distinct([self.results, self.report, *files.values()], other_files)
        return Console(**vars(self), **settings)


class ResultOptions(ReportOptions, heading="Results"):
    baseline: Path | None = option(
        "--baseline RESULTS", "Exit with 1 only for what is worse than in these --results.", type=FILE
    )


class ServerOptions(Options, heading="Remote service"):
    server: str | None = option(
        "--server [ADDRESS]",
        "The service to use: unix:PATH or HOST:PORT. Else the default socket of `restow serve`.",
        is_flag=False,
        flag_value="default",
    )
    cluster: str = option("--cluster NAME", "Which of the service's clusters, if it has several.", default="")
    tls_ca: Path | None = option("--tls-ca FILE", "The CA of the service's certificate.")
    tls_cert: Path | None = option("--tls-cert FILE", "Our certificate, for the service.")
    tls_key: Path | None = option("--tls-key FILE", "Its key.")
    token_file: Path | None = option("--token-file FILE", "The service's bearer token.")

    def client(self, **timeouts: float) -> "Client":
        from restow.service import Client

        return Client(
            "default" if self.server is None else self.server,
            tls_ca=self.tls_ca,
            tls_cert=self.tls_cert,
            tls_key=self.tls_key,
            token_file=self.token_file,
            **timeouts,
        )


class SafetyOptions(Options, heading="Safety"):
    yes: bool = YES
    dry_run: bool = switch("--dry-run", "Get the server's verdict on each item, and write nothing.")
    undo_dir: Path | None = option("--undo-dir DIR", "Where to save live objects before changing them.")

    def questions(self, question: str, backup: str | None = None) -> dict[str, Any]:
        """Returns the keywords with which a Console asks, if it is to and can."""
        return {} if self.yes or self.dry_run else asking(question, backup)


def asking(question: str, backup: str | None) -> dict[str, Any]:
    """Returns the keywords with which a Console asks on the terminal, or says that there is none."""
    on_terminal = sys.stdin.isatty() or (backup == "-" and sys.stderr.isatty())
    return {"question": question} if on_terminal else {"is_unattended": True}
