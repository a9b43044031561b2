"""The commands that only read: a backup, the actions, the codes, a store, and what a cluster lacks."""

from pathlib import Path
from textwrap import wrap

import click

import restow
from restow.cli.command import argument, cli, switch
from restow.cli.options import (
    ACTION_FILES,
    FORMAT,
    JOBS,
    TARGET_VERSION,
    ClusterOptions,
    ConnectionOptions,
    ExtensionOptions,
    load_actions,
)
from restow.cli.spec_options import CHANGES, PROFILE, PROVIDER, SELECTION, SpecOptions, spec_options
from restow.cli.store_options import STORE, BackupOptions, store_or_default
from restow.cli.terminal import say, show
from restow.report.text import table


@cli.command()
def inspect(
    backup: BackupOptions,
    target_version: str = TARGET_VERSION,
    format: str = FORMAT,
    action_files: tuple[Path, ...] = ACTION_FILES,
    jobs: int = JOBS,
    options: SpecOptions = spec_options(*SELECTION, *CHANGES),
) -> int:
    """Show what a backup holds, and what would be converted or dropped.

    Examples:
      restow inspect backup.tar.gz --target-version 1.34
      restow inspect --store s3://velero/prod --from-schedule nightly -o json
    """
    from restow.report.summary import inspection_lines

    (source, _), actions = backup.open(options.files), load_actions(action_files)
    found = restow.inspect(source, options.read(), target_version=target_version, actions=actions, jobs=jobs)
    return show(inspection_lines(found), format, found.to_json())


@cli.command()
def actions(
    cluster: ConnectionOptions,
    extensions: ExtensionOptions,
    options: SpecOptions = spec_options(*CHANGES),
    target_version: str = TARGET_VERSION,
    format: str = FORMAT,
    only_profiles: bool = switch("--only-profiles", "List each profile with its sources, and no actions."),
) -> int:
    """List the actions in order, whether each would run, and the profiles.

    With --kubeconfig or --context, that cluster's provider and ConfigMaps count.

    Examples:
      restow actions --provider aws
      restow actions --context dr --plugin-dir ./plugins
    """
    from restow.report.summary import action_lines, profile_lines, profile_names

    spec, connection = options.read(), cluster.connection if cluster.is_named else None
    profiles = restow.profiles(spec)
    if only_profiles:
        return show(profile_lines(profiles), format, [profile.to_json() for profile in profiles])
    found = restow.actions(
        spec, connection=connection, target_version=target_version, **extensions.keywords()
    )
    return show([*action_lines(found), *profile_names(profiles)], format, [each.to_json() for each in found])


@cli.command()
def explain(code: str = argument(default="")) -> int:
    """Say what a code means and what to do, or list all.

    Examples:
      restow explain claim-empty
      restow explain
    """
    entries = restow.explain(code)
    if not code:
        return show(
            table(((each.name, each.level, each.meaning) for each in entries), "CODE", "LEVEL", "MEANING")
        )
    [entry] = entries
    paragraphs = f"{entry.name}: {entry.level}", entry.meaning, entry.remedy or "There is nothing to do."
    return show(line for paragraph in paragraphs for line in wrap(paragraph, 100))


@cli.command()
def backups(cluster: ClusterOptions, store: str | None = STORE, format: str = FORMAT) -> int:
    """List the backups in a store, newest first.

    A cluster is used only to read a BackupStorageLocation or its Secrets.

    Examples:
      restow backups
      restow backups --store 's3://velero/prod?region=eu-west-1'
      restow backups --store bsl://velero/default --context prod -o json
    """
    opened = restow.Store.open(store_or_default(store, cluster.connection), connection=cluster.connection)
    found = [info.to_json() for info in opened.backups()]
    columns = "name", "phase", "schedule", "started", "expires", "items", "errors", "warnings"
    rows = (["-" if info[key] in (None, "") else info[key] for key in columns] for info in found)
    show(table(rows, *map(str.upper, columns)), format, found)
    say(f"Warning: {info['name']}: {info['fault']}" for info in found if info["fault"])
    if not found:
        say([f"{opened.label} holds no backups. If it should, check its prefix."])
    return 0


@cli.command()
def suggest(
    backup: BackupOptions,
    cluster: ClusterOptions,
    options: SpecOptions = spec_options(*SELECTION, PROFILE, PROVIDER),
) -> int:
    """Compare a backup with a cluster, and print an options file for -f.

    The file says what the cluster lacks, and has the likeliest mapping for each. The cluster is only read.

    Examples:
      restow suggest backup.tar.gz --kubeconfig target.yaml
      restow suggest backup.tar.gz --context dr --include-namespaces shop
    """
    source, _ = backup.open(options.files, cluster.connection)
    click.echo(restow.suggest(source, options.read(), connection=cluster.connection), nl=False)
    return 0
