"""The flags that commands share. Those of the spec are rows of one table."""

from collections.abc import Callable
from inspect import cleandoc
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import click
import cloup
from cloup import option_group

if TYPE_CHECKING:
    from restow import Connection, RestoreSpec

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(path_type=Path)


class Flag(NamedTuple):
    names: str
    field: str  # Of RestoreSpec.
    value: str  # As the help shows it. Empty for a switch.
    help: str
    shape: Literal["list", "one", "each"] = "list"  # A list flag may be repeated, as in Velero.


SELECTION = (
    Flag("--include-namespaces", "included_namespaces", "GLOBS", "Only these namespaces."),
    Flag("--exclude-namespaces", "excluded_namespaces", "GLOBS", "Not these namespaces."),
    Flag(
        "--include-resources", "included_resources", "GLOBS", "Only these: plural, singular or short names."
    ),
    Flag("--exclude-resources", "excluded_resources", "GLOBS", "Not these resources."),
    Flag("--include-names", "included_names", "GLOBS", "Only objects so named: NAME or RESOURCE/NAME."),
    Flag("--exclude-names", "excluded_names", "GLOBS", "Not objects so named."),
    Flag(
        "--include-cluster-resources",
        "include_cluster_resources",
        "",
        "Unset, with a namespace filter: only those that items need.",
    ),
    Flag("--selector -l", "label_selector", "SELECTOR", "Only objects with these labels."),
    Flag("--or-selector", "or_label_selectors", "SELECTORS", "Objects that match any: 'a=b or c=d'.", "one"),
)
MAPPINGS = (
    Flag(
        "--namespace-mappings", "namespace_mapping", "OLD:NEW,...", "Move namespaces, and references to them."
    ),
    Flag("--storage-class-mappings", "storage_class_mapping", "OLD:NEW,...", "Change storage classes."),
    Flag("--image-mappings", "image_mapping", "OLD=NEW,...", "Replace the longest prefix of each image."),
    Flag("--zone-mappings", "zone_mapping", "OLD:NEW,...", "Change zones in selectors and volumes."),
    Flag("--node-mappings", "node_mapping", "OLD:NEW,...", "Change node names in selectors and volumes."),
    Flag("--rules", "rules", "FILE", "Velero resource modifiers, bare or in their ConfigMap.", "each"),
    Flag(
        "--velero-namespace",
        "velero_namespace",
        "NAME",
        "Where the target has Velero's ConfigMaps: velero. '' reads none.",
        "one",
    ),
)
KEEPING = (
    Flag("--with-dependencies", "with_dependencies", "", "Also what items need, if the target lacks it."),
    Flag(
        "--preserve-nodeports",
        "preserve_node_ports",
        "",
        "Keep assigned node ports too, not only chosen ones.",
    ),
    Flag("--preserve-cluster-ips", "preserve_cluster_ips", "", "Keep the cluster IPs of Services."),
    Flag(
        "--restore-volumes",
        "restore_volumes",
        "",
        "With =false, no volume comes back and claims start empty.",
    ),
    Flag("--rerun-failed-jobs", "rerun_failed_jobs", "", "Restore failed Jobs, which then run again."),
    Flag(
        "--status-include-resources", "included_statuses", "GLOBS", "Restore the status of these resources."
    ),
    Flag("--status-exclude-resources", "excluded_statuses", "GLOBS", "But not the status of these."),
    Flag("--paused", "paused", "", "Start no workload until `restow resume`."),
)
ACTIONS = (
    Flag(
        "--provider",
        "provider",
        "NAME",
        "The target's cloud, if its nodes and drivers do not show it.",
        "one",
    ),
    Flag("--enable-actions", "enabled_actions", "NAMES", "Run these whatever the provider is."),
    Flag(
        "--preview-plugins",
        "preview_plugins",
        "",
        "Run Velero plugins in a preview too, side effects and all.",
    ),
    Flag("--disable-actions", "disabled_actions", "NAMES", "Do not run these."),
)
CHANGES = (*MAPPINGS, *KEEPING, *ACTIONS)
CONDUCT = (
    Flag("--name", "name", "NAME", "The restore's name, for its label.", "one"),
    Flag(
        "--restore-resource-priorities",
        "resource_priorities",
        "A,B,-,Y,Z",
        "Go first, and after the '-', last.",
    ),
    Flag(
        "--existing-resource-policy",
        "existing_resource_policy",
        "POLICY",
        "none, update or recreate; per kind as in none,cm:update.",
    ),
    Flag(
        "--allow",
        "allow",
        "WHAT",
        "Opt in: system-workloads, cluster-config, second-default-class, update-crds, delete-crds, "
        "delete-namespaces, delete-claims, delete-volumes.",
    ),
    Flag("--wait", "wait", "", "Wait for workloads and claims to be ready."),
    Flag("--fail-on", "fail_on", "CODES", "Exit with 1 on these warnings, or on 'any'."),
    Flag("--resource-timeout", "resource_timeout", "10m", "How long to wait for any one thing.", "one"),
    Flag(
        "--item-operation-timeout",
        "item_operation_timeout",
        "4h",
        "For a moved snapshot or a plugin's operation.",
        "one",
    ),
    Flag("--fs-backup-timeout", "pod_volume_timeout", "4h", "For a Pod's file-system data.", "one"),
    Flag("--write-sparse-files", "write_sparse_files", "", "Have the node agent write files sparsely."),
    Flag(
        "--parallel-files-download",
        "parallel_files_download",
        "N",
        "Files that the node agent fetches at once.",
        "one",
    ),
)
SPEC_FLAGS = (*SELECTION, *CHANGES, *CONDUCT)
_HEADINGS = {
    "Selection": SELECTION,
    "Mappings and rules": MAPPINGS,
    "What to keep": KEEPING,
    "Actions": ACTIONS,
    "How to restore": CONDUCT,
}
_NARROWING = {flag for flag in SELECTION if flag.value and not flag.field.startswith("excluded")}


class Switch(click.Option):
    """Takes `--flag`, `--flag=true` and `--flag=false`, as Go's flags do. See `Command`."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return ", ".join(self.opts), self.help or ""


class Command(cloup.Command):
    """A command with Go-style switches. The "Examples:" that end its docstring also end its help."""

    def __init__(self, *args: Any, help: str | None = None, **keywords: Any) -> None:
        help, _, examples = cleandoc(help or "").partition("\n\nExamples:\n")
        super().__init__(*args, help=help, **keywords)
        self.examples = [line.strip() for line in examples.splitlines()]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.examples:  # Not wrapped, so that each can be pasted.
            with formatter.section("Examples"):
                formatter.write("".join(f"  {example}\n" for example in self.examples))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A bare switch gets its value here, or click would take the next word for it."""
        switches = {
            name: param.opts[0] for param in self.params if isinstance(param, Switch) for name in param.opts
        }
        end = args.index("--") if "--" in args else len(args)
        spelt = [f"{switches[arg]}=true" if arg in switches else arg for arg in args[:end]]
        rest = super().parse_args(ctx, spelt + args[end:])
        if ctx.params.get("server") and "backup" in ctx.params and any(identity_from(ctx.params).values()):
            raise click.UsageError("--as and --as-group are the service's to set, not the caller's")
        return rest


def switch(*names: str, help: str, default: bool | None = False) -> Callable[[F], F]:
    return click.option(*names, cls=Switch, type=click.BOOL, default=default, help=help)


def stacked(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _option(flag: Flag) -> Callable[[F], F]:
    names = (*flag.names.split(), flag.field)
    if not flag.value:
        return switch(*names, help=flag.help, default=None)
    return click.option(*names, metavar=flag.value, help=flag.help, multiple=flag.shape != "one")


def spec_options(*flags: Flag) -> Callable[[F], F]:
    files = "A Velero Restore, a spec, or mapping ConfigMaps. Flags win over it."
    file_option = click.option(
        "-f", "--file", "--mappings", "files", type=FILE, multiple=True, metavar="FILE", help=files
    )
    groups = {title: [_option(f) for f in table if f in flags] for title, table in _HEADINGS.items()}
    return stacked(
        option_group("Options file", file_option),
        *(option_group(title, *members) for title, members in groups.items() if members),
    )


cluster_options = stacked(
    click.option(
        "--kubeconfig", type=FILE, metavar="FILE", help="Else $KUBECONFIG, ~/.kube/config or in-cluster."
    ),
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
)
identity_options = stacked(
    click.option("--as", metavar="USER", help="Impersonate this user or service account."),
    click.option("--as-group", multiple=True, metavar="GROUP", help="And this group. May be repeated."),
)
cluster_group = option_group("Cluster", cluster_options, identity_options)
connection_options = option_group(
    "Cluster",
    cluster_options,
    identity_options,
    click.option(
        "--concurrency", type=click.IntRange(1, 1024), default=64, metavar="64", help="Requests at once."
    ),
    click.option(
        "--qps", type=click.FloatRange(0), default=0, metavar="N", help="Requests a second, at most."
    ),
)
output_options = option_group(
    "Results",
    click.option(
        "--results", type=FILE, metavar="FILE", help="A JSON line per item, as it ends. - is stdout."
    ),
    click.option("--report", type=FILE, metavar="FILE.html", help="One self-contained page about the run."),
    switch("--diff", help="Show what each action changes, and how live objects differ."),
)
plugin_option = click.option(
    "--plugin-dir", type=FILE, metavar="DIR", help="A folder of Velero plugins to run."
)
format_option = click.option(
    "--output", "-o", "format", type=click.Choice(["text", "json"]), default="text", help="The output format."
)
version_option = click.option(
    "--target-version", default="1.34", metavar="1.34", help="The version of Kubernetes to aim at."
)


def identity_from(options: dict[str, Any]) -> dict[str, Any]:
    return {"as_user": options.get("as"), "as_groups": options.get("as_group", ())}


def connection_from(options: dict[str, Any]) -> "Connection":
    from restow import Connection

    given = {key: options[key] for key in ("kubeconfig", "context", "concurrency", "qps") if key in options}
    return Connection(**given, **identity_from(options))


def spec_from(options: dict[str, Any]) -> "RestoreSpec":
    from restow import RestoreSpec, read_spec

    spec = RestoreSpec()
    for path in options["files"]:
        spec = read_spec(path).over(spec)
    if options.get("rules") and spec.resource_modifier:  # The file stands in for the ConfigMap.
        spec = spec.model_copy(update={"resource_modifier": None})
    return _spec_of_flags(options).over(spec)


def _spec_of_flags(options: dict[str, Any]) -> "RestoreSpec":
    from restow import RestoreSpec, RestowError
    from restow.util.documents import validate

    fields: dict[str, Any] = {}
    for flag in SPEC_FLAGS:
        if (value := options.get(flag.field)) not in (None, ()):
            if flag in _NARROWING and not "".join(value).strip(", "):  # As an unset variable leaves it.
                raise RestowError(f"{flag.names.split()[0]} is empty. To select everything, leave it out")
            given = _fields_of(flag, value, fields)
            try:
                validate(RestoreSpec, given, "")
            except RestowError as error:
                fault = str(error).splitlines()[0].partition(": ")[2] or str(error)
                raise RestowError(f"{flag.names.split()[0]}: {fault}") from None
            fields |= given
    return validate(RestoreSpec, fields, "")


def _fields_of(flag: Flag, value: Any, earlier: dict[str, Any]) -> dict[str, Any]:
    if flag.shape == "each":
        from restow.util.documents import Document

        return {flag.field: tuple(map(Document.read, value))}  # Once, as it may be a pipe.
    value = ",".join(value) if isinstance(value, tuple) else value
    if flag.field.endswith("_statuses"):
        key = flag.field.replace("_statuses", "_resources")
        return {"restore_status": earlier.get("restore_status", {}) | {key: value}}
    if flag.field in ("write_sparse_files", "parallel_files_download"):
        return {"uploader_config": earlier.get("uploader_config", {}) | {flag.field: value}}
    if flag.field == "existing_resource_policy":
        parts = [part.strip().replace("=", ":") for part in value.split(",")]
        general = [part for part in parts if ":" not in part]
        by_kind = {"existing_resource_policies": ",".join(part for part in parts if ":" in part)}
        return by_kind | ({flag.field: general[-1]} if general else {})
    return {flag.field: value}
