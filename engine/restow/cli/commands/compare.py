"""The commands that find what was lost: get, diff and history."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

import restow
from restow.cli.command import Options, argument, cli, option, switch
from restow.cli.commands.volumes import RepositoryOptions, end_cleanly_on_signals
from restow.cli.options import DEFAULT_JOBS, FORMAT, ClusterOptions, ConnectionOptions
from restow.cli.spec_options import MAPPINGS, PROFILE, SELECTION, SpecOptions, spec_options
from restow.cli.store_options import STORE, StoreOptions, file_or_stdin, store_or_default
from restow.cli.terminal import exit_status, progress_bar, say, show_bytes, show_styled
from restow.model.result import Notice
from restow.report.text import counted, json_line, warning_lines
from restow.util.files import check_distinct, check_writable, write_whole
from restow.util.globs import is_literal

if TYPE_CHECKING:
    from restow.backup.opening import Source
    from restow.model.objects import Obj
    from restow.stores.catalog import StoredBackup

_NAMESPACE = option("--namespace -n NAME", "Else every namespace.", default="")
_ALL_FIELDS = switch("--all-fields", "Also status, and what servers and controllers make.")
_COLOR = option("--color [auto|always|never]", "auto: on a terminal, unless NO_COLOR is set.", default="auto")


@cli.command()
def get(
    *,
    words: tuple[str, ...] = argument(metavar="BACKUP RESOURCE[,...] [NAME]..."),
    namespace: str = _NAMESPACE,
    all_namespaces: bool = option(
        "--all-namespaces -A", "The default, unlike in kubectl.", is_flag=True, hidden=True
    ),
    format: str | None = option("--output -o [name|yaml|json]", "Else a table."),
    show_secrets: bool = switch("--show-secrets", "Print the values of Secrets, and their copies."),
    store: StoreOptions,
    options: SpecOptions = spec_options(*SELECTION),
    cluster: ClusterOptions,
) -> int:
    """Show objects of a backup, as kubectl does those of a cluster.

    Resources and names may be globs. A cluster is used only to read a BackupStorageLocation or its Secrets.
    With --store, BACKUP is a name in the store. --from-backup or --from-schedule takes its place.

    Examples:
      restow get backup.tar.gz deploy,cm -n shop
      restow get backup.tar.gz secret/db-login -n shop -o yaml --show-secrets
      restow get --store s3://velero/prod nightly-20260301 '*' 'web*' -l tier=front -o name
    """
    from restow.compare.lookup import SECRET_HIDDEN, Query, find_objects
    from restow.util.syntax import split_list

    backups, words = ((), words) if store.names_a_backup else (words[:1], words[1:])
    resources, *names = _resources_and_names(words)
    warnings: list[Notice] = []
    spec = _read_filters(options)
    source = _sources(backups, store, cluster)[0]
    query = Query(split_list(resources), names, "" if all_namespaces else namespace)
    objects = find_objects(source, query, spec, warnings.append, show_secrets)
    found = _show_objects(objects, format, names, namespace)
    say(warning_lines(each for each in warnings if each.code != SECRET_HIDDEN or format in ("yaml", "json")))
    unread = "undecodable", "misfiled", "copies-differ", "file-unread", "not-rendered"
    failures = [each.code for each in warnings if each.code in unread]
    where = f" in the namespace {namespace}" if namespace else ""
    if missing := sorted({*filter(is_literal, names)} - found):
        say(f"Error: the backup has no {resources} {name!r}{where}" for name in missing)
        failures.append("not-in-backup")
    elif not found:
        say([f"No resources found{where}."])
    return exit_status(spec.allow, failures=failures)


def _show_objects(objects: Iterator["Obj"], format: str | None, names: list[str], namespace: str) -> set[str]:
    """Prints the objects as they come, and returns their names."""
    from restow.report.comparison import json_manifest, object_lines, yaml_manifest

    def noted(obj: "Obj") -> "Obj":
        found.add(obj["metadata"]["name"])
        return obj

    first, exact, found = [*islice(objects, 2)], [*filter(is_literal, names)], set[str]()
    objects = map(noted, chain(first, objects))
    if format in ("yaml", "json") and (first or not exact):
        manifest = yaml_manifest if format == "yaml" else json_manifest
        show_bytes(manifest(objects, is_one=len(first) == len(exact) == len(names) == 1))
    else:
        show_styled(object_lines(objects, format == "name", not (namespace and is_literal(namespace))))
    deque(objects, maxlen=0)  # What a closed pipe has left counts for the exit status too.
    return found


def _resources_and_names(words: tuple[str, ...]) -> list[str]:
    if not words:
        raise click.UsageError("give a BACKUP and a RESOURCE, such as: backup.tar.gz deployments")
    if "/" in words[0] and words[1:]:
        raise click.UsageError("give either RESOURCE/NAME, or RESOURCE and then names")
    return [*words[0].split("/", 1), *words[1:]]


class _DiffOutput(Options, heading="Results"):
    format: str = FORMAT
    report: Path | None = option("--report FILE.html", "One self-contained page about it.")
    color: str = _COLOR


@cli.command()
def diff(
    *,
    backups: tuple[str, ...] = argument(metavar="OLD [NEW]"),
    live: bool = switch("--live", "Compare with the cluster, in place of NEW. It is only read."),
    all_fields: bool = _ALL_FIELDS,
    output: _DiffOutput,
    volumes: bool = switch(
        "--volumes",
        "Also list the files that differ in the volumes of two backups in --store.",
        heading="Volume data",
    ),
    repository: RepositoryOptions,
    store: StoreOptions,
    options: SpecOptions = spec_options(*SELECTION, *MAPPINGS, PROFILE),
    cluster: ConnectionOptions,
) -> int:
    """Show what was removed, changed and added between two backups, or since one.

    It exits with 0 if nothing differs, 1 if something does, and 2 if it could not compare everything.
    With --store, OLD and NEW are names in the store. --from-backup or --from-schedule takes the place of OLD.

    Examples:
      restow diff monday.tar.gz tuesday.tar.gz --include-namespaces shop
      restow diff --store s3://velero/prod --from-schedule nightly --live --context prod
      restow diff backup.tar.gz --live --include-namespaces shop --namespace-mappings shop:stage -o json
    """
    from restow.api import comparing
    from restow.model.spec import DIFF_FIELDS
    from restow.report.comparison import comparison_headline, comparison_lines
    from restow.report.volumes import change_lines, change_summary

    if len(backups) + store.names_a_backup + live != 2:
        raise click.UsageError("give two backups, or one and --live")
    if live and volumes:
        raise click.UsageError("--volumes compares two backups, and cannot go with --live")
    if output.report:
        check_distinct([output.report], [*backups, cluster.kubeconfig, store.store, *options.paths])
        check_writable(output.report)
    spec, sources = _read_filters(options, *DIFF_FIELDS), _sources(backups, store, cluster)
    new = cluster.connection if live else sources[1]
    found, files = comparing.diff(sources[0], new, spec, all_fields=all_fields, jobs=DEFAULT_JOBS), []
    if volumes:
        end_cleanly_on_signals()
        stored = cast("list[StoredBackup]", sources)  # `diff_volumes` refuses any other.
        files = restow.diff_volumes(stored[0], stored[1], spec, **repository.keywords(store, cluster))
    if output.format == "json":
        show_bytes(json_line(each.to_json()) for each in found.differences)
        show_bytes(json_line(each.to_json()) for each in files)
    else:
        show_styled(chain(comparison_lines(found), change_lines(files)), output.color)
    say(
        [
            *warning_lines(found.warnings),
            f"{comparison_headline(found)} among {counted(found.compared, 'object')}.",
        ]
    )
    if volumes:
        say([change_summary(files)])
    if output.report:
        from restow.report.html import render_comparison

        write_whole(output.report, render_comparison(found).encode(errors="replace"))
        say([f"The report is in {output.report}"])
    of_files = {"not-compared": 0 if "not-compared" in spec.allow else 2}
    return max([found.exit_status, *(of_files.get(each.change, 1) for each in files)])


@cli.command()
def history(
    *,
    words: tuple[str, ...] = argument(metavar="RESOURCE/NAME"),
    store: str | None = STORE,
    namespace: str = _NAMESPACE,
    schedule: str = option("--from-schedule NAME", "Only this schedule's backups.", default=""),
    all_fields: bool = _ALL_FIELDS,
    format: str = FORMAT,
    color: str = _COLOR,
    options: SpecOptions = spec_options(*SELECTION),
    cluster: ClusterOptions,
) -> int:
    """Show in which backups an object appeared, changed and vanished.

    It ends with the command that brings the object back. A cluster is used only to read a
    BackupStorageLocation or its Secrets.

    Examples:
      restow history --store s3://velero/prod deploy/web -n shop
      restow history --store ./velero clusterrole/reader --from-schedule nightly -o json
    """
    from restow.report.comparison import history_lines

    resource, _, name = "/".join(words).partition("/")
    if not resource or not name or "/" in name:
        raise click.UsageError("name one object, such as deploy/web")
    spec = _read_filters(options)
    with progress_bar("Reading backups") as on_progress:
        found = restow.history(
            restow.Store.open(store_or_default(store, cluster.connection), connection=cluster.connection),
            resource,
            name,
            namespace=namespace,
            schedule=schedule,
            spec=spec,
            all_fields=all_fields,
            on_progress=on_progress,
        )
    if format == "json":
        show_bytes(json_line(found.ref._asdict() | each.to_json()) for each in found.revisions)
    else:
        named = {"--store": store, "--kubeconfig": cluster.kubeconfig, "--context": cluster.context}
        flags = [word for flag, value in named.items() if value for word in (flag, str(value))]
        show_styled(history_lines(found, flags), color)
    if found.last_backup:
        return 0
    say([f"Error: no backup that could be read has {found.ref}{found.hint}"])
    return exit_status(spec.allow, failures=["not-in-backup"])


def _sources(names: tuple[str, ...], options: StoreOptions, cluster: ClusterOptions) -> list["Source"]:
    """Returns the backup that the flags name, if any, and then that of each argument."""
    if names.count("-") > 1:
        raise click.UsageError("only one backup can come from standard input")
    if options.store is None and not options.names_a_backup:
        return list(map(file_or_stdin, names))
    store = restow.Store.open(options.locate(cluster.connection), connection=cluster.connection)
    sources = list["Source"]()
    if options.from_backup:
        sources.append(store.backup(options.from_backup))
    elif options.from_schedule:
        sources.append(store.latest(options.from_schedule))
    return sources + [
        file_or_stdin(name) if name == "-" or "/" in name else store.backup(name) for name in names
    ]


def _read_filters(options: SpecOptions, *also: str) -> "restow.RestoreSpec":
    """Returns a spec with only the filters and the fields in `also`. It warns of any other field."""
    from restow.compare.lookup import FILTERS

    spec, kept = options.read(), {*FILTERS, "allow", *also}
    if others := spec.model_dump(exclude={*kept, "name", "uid"}, exclude_defaults=True, by_alias=True):
        say(warning_lines([Notice("option-ignored", f"only a restore takes {', '.join(others)}")]))
    return restow.RestoreSpec(**{name: getattr(spec, name) for name in kept})
