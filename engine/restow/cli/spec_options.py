"""The flags that set the fields of RestoreSpec. Each is a row of one table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import click

import restow
from restow.cli.command import Signature, complete_path, option, switch
from restow.model.codes import all_codes

if TYPE_CHECKING:
    from restow import RestoreSpec


class Flag(NamedTuple):
    """A flag that sets a field of RestoreSpec."""

    usage: str  # Its names, and then its value as the help shows it. A switch has no value.
    help: str
    field: str = ""  # If it is not named like the flag.
    shape: Literal["list", "one", "file"] = "list"  # A list may be repeated, as in Velero. So may a file.

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    @property
    def key(self) -> str:
        return self.field or self.name[2:].replace("-", "_")


SELECTION = (
    Flag("--include-namespaces GLOBS", "Only these namespaces.", "included_namespaces"),
    Flag("--exclude-namespaces GLOBS", "Not these namespaces.", "excluded_namespaces"),
    Flag("--include-resources GLOBS", "Only these: plural, singular or short names.", "included_resources"),
    Flag("--exclude-resources GLOBS", "Not these resources.", "excluded_resources"),
    Flag("--include-names GLOBS", "Only objects so named: NAME or RESOURCE/NAME.", "included_names"),
    Flag("--exclude-names GLOBS", "Not objects so named.", "excluded_names"),
    Flag("--include-cluster-resources", "If unset, a namespace filter takes only those that items need."),
    Flag("--selector -l SELECTOR", "Only objects with these labels.", "label_selector"),
    Flag("--or-selector SELECTORS", "Objects that match any: 'a=b or c=d'.", "or_label_selectors", "one"),
)
MAPPINGS = (
    Flag("--namespace-mappings OLD:NEW,...", "Move namespaces, and references to them.", "namespace_mapping"),
    Flag("--rewrite-service-names", "With =false, DNS names such as db.shop.svc are not mapped."),
    Flag("--host-mappings OLD:NEW,...", "Change host names, or their domains.", "host_mapping"),
    Flag("--claim-mappings [NAMESPACE/]OLD:NEW,...", "Rename PVCs, and references.", "claim_mapping"),
    Flag("--storage-class-mappings OLD:NEW,...", "Change storage classes.", "storage_class_mapping"),
    Flag("--image-mappings OLD=NEW,...", "Replace the longest prefix of each image.", "image_mapping"),
    Flag("--default-registry HOST", "The registry of images that name none: docker.io."),
    Flag("--zone-mappings OLD:NEW,...", "Change zones in selectors and volumes.", "zone_mapping"),
    Flag("--node-mappings OLD:NEW,...", "Change node names in selectors and volumes.", "node_mapping"),
    Flag("--ingress-class-mappings OLD:NEW,...", "Change ingress classes.", "ingress_class_mapping"),
    Flag("--annotation-mappings OLD:NEW,...", "KEY, KEY=VALUE or PREFIX*. '-' drops.", "annotation_mapping"),
    Flag("--label-mappings OLD:NEW,...", "The same for labels, and selectors on them.", "label_mapping"),
)
PROFILE = Flag("--profile FILE", "What restow should know of an operator or a cloud.", "profiles", "file")
RULES = (
    PROFILE,
    Flag("--rules FILE", "Velero resource modifiers, bare or in their ConfigMap.", shape="file"),
    Flag("--velero-namespace NAME", "Where Velero's ConfigMaps are: velero. '' reads none.", shape="one"),
)
KEEPING = (
    Flag("--with-dependencies", "Also workloads' Services and autoscalers. In files, all they need."),
    Flag(
        "--preserve-nodeports", "Keep assigned node ports too, not only chosen ones.", "preserve_node_ports"
    ),
    Flag("--preserve-cluster-ips", "Keep assigned cluster IPs too, not only chosen ones."),
    Flag("--restore-volumes", "With =false, no volume is restored and PVCs start empty."),
    Flag("--rerun-failed-jobs", "Restore failed Jobs, which then run again."),
    Flag("--status-include-resources GLOBS", "Restore the status of these resources.", "included_statuses"),
    Flag("--status-exclude-resources GLOBS", "But not the status of these.", "excluded_statuses"),
    Flag("--paused", "Start no workload until `restow resume`."),
)
PROVIDER = Flag(
    "--provider NAME", "The target's cloud, if its nodes and drivers do not show it.", shape="one"
)
ACTIONS = (
    PROVIDER,
    Flag("--enable-actions NAMES", "Run these whatever the provider is.", "enabled_actions"),
    Flag("--disable-actions NAMES", "Do not run these.", "disabled_actions"),
    Flag("--preview-plugins", "Run Velero plugins in a preview too, side effects and all."),
)
_ALLOW = Flag("--allow CODES", "Take these codes for notes, which leave the exit status at 0.")
MOVER = (
    Flag("--mover auto", "What fills volumes: velero, or restow's own helper or jobs.", shape="one"),
    Flag("--helper-image IMAGE", "For helper Pods: any with a shell and tar. Else BusyBox.", shape="one"),
)
BEHAVIOUR = (
    Flag("--name NAME", "The restore's name, for its label.", shape="one"),
    Flag("--restore-resource-priorities A,B,-,Y,Z", "Go first, and after '-', last.", "resource_priorities"),
    Flag("--existing-resource-policy POLICY", "none, update or recreate; per kind as in none,cm:update."),
    Flag(
        "--allow WHAT",
        "Take a code for a note, or opt in: system-workloads, cluster-config, second-default-class, "
        "update-crds, delete-crds, delete-namespaces, delete-claims, delete-volumes, delete-snapshots, "
        "source-gone, relax-webhooks.",
    ),
    Flag("--skip-default-resource-modifier", "Do not apply the default rules of the target's Velero."),
    Flag("--wait", "Wait for workloads and PVCs to be ready."),
    Flag("--fail-on CODES", "Exit with 1 on these warnings, or on 'any'."),
    Flag("--resource-timeout 10m", "How long to wait for any one thing.", shape="one"),
    *MOVER,
    Flag("--item-operation-timeout 4h", "For a data mover or a plugin's operation.", shape="one"),
    Flag("--fs-backup-timeout 4h", "For a volume's files.", "pod_volume_timeout", "one"),
    Flag("--write-sparse-files", "Have the node agent write files sparsely."),
    Flag("--parallel-files-download N", "Files that the node agent fetches at once.", shape="one"),
)
CHANGES = (*MAPPINGS, *RULES, *KEEPING, *ACTIONS)
SPEC_FLAGS = (*SELECTION, *CHANGES, *BEHAVIOUR)
VOLUME_FLAGS = tuple(
    flag
    for flag in SPEC_FLAGS
    if flag.key.endswith("_timeout")
    or flag.key in ("name", "allow", "profiles", "velero_namespace", "mover", "helper_image")
    or flag.key in ("namespace_mapping", "storage_class_mapping", "image_mapping")
)
_NOT_IN_A_DRILL = (
    *("name", "namespace_mapping", "rewrite_service_names", "include_cluster_resources", "restore_volumes"),
    *("preserve_node_ports", "preserve_cluster_ips", "paused", "preview_plugins", "existing_resource_policy"),
    *("wait", "allow"),
)
DRILL_FLAGS = tuple(flag for flag in SPEC_FLAGS if flag.key not in _NOT_IN_A_DRILL)
_HEADINGS = {
    "Selection": SELECTION,
    "Mappings and rules": (*MAPPINGS, *RULES),
    "What to keep": KEEPING,
    "Actions": ACTIONS,
    "How to restore": BEHAVIOUR,
}
_NARROWING = {flag for flag in SELECTION if " " in flag.usage and not flag.key.startswith("excluded")}


class SpecOptions:
    """The options files of a command, and the values of its flags from the table, by their keys."""

    def __init__(self, files: tuple[Path, ...], **values: Any) -> None:
        self.files, self.values = files, values

    @property
    def paths(self) -> list[Path]:
        """Every file that these options name."""
        keys = (flag.key for flag in SPEC_FLAGS if flag.shape == "file")
        return [*self.files, *(path for key in keys for path in self.values.get(key, ()))]

    def read(self) -> "RestoreSpec":
        """Returns the spec. A later file wins over an earlier one, and a flag wins over both."""
        spec = restow.RestoreSpec()
        for path in self.files:
            spec = restow.read_spec(path).over(spec)
        if self.values.get("rules") and spec.resource_modifier:  # The file stands in for the ConfigMap.
            spec = spec.model_copy(update={"resource_modifier": None})
        return _spec_of_flags(self.values).over(spec)


def spec_options(*flags: Flag) -> Any:
    """Declares a parameter of the type SpecOptions, with -f and these flags."""
    help = "A Velero Restore, a spec, or mapping ConfigMaps. Flags win over it."
    declared = {"files": option("-f --file --mappings FILE", help, heading="Options file", multiple=True)}
    if SELECTION[0] in flags and all(flag.key != "allow" for flag in flags):
        declared["allow"] = _declare(_ALLOW)  # A filter can be refused as misspelt, which --allow overrules.
    for heading, table in _HEADINGS.items():
        declared |= {flag.key: _declare(flag, heading) for flag in table if flag in flags}
    return Signature(SpecOptions, declared)


def _declare(flag: Flag, heading: str = "") -> Any:
    if " " not in flag.usage:
        return switch(flag.usage, flag.help, heading=heading, default=None)
    complete = complete_path if flag.shape == "file" else _complete_list
    return option(
        flag.usage, flag.help, heading=heading, multiple=flag.shape != "one", shell_complete=complete
    )


def _complete_list(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    """Completes the last entry of a list such as `none,cm:upd`."""
    start = max(typed.rfind(","), typed.rfind(":")) + 1
    return [typed[:start] + value for value in sorted(_values_of(param)) if value.startswith(typed[start:])]


def _values_of(param: click.Parameter) -> Iterable[str]:
    from restow.model.spec import OPT_INS, Policy

    if param.name in ("enabled_actions", "disabled_actions"):
        return [action.name for action in restow.actions()]
    values = {
        "allow": {*OPT_INS, *(code for code in all_codes() if f"{code}s" not in OPT_INS)},
        "existing_resource_policy": get_args(Policy),
        "fail_on": ("any", *all_codes()),
    }
    return values.get(param.name or "", ())


def _spec_of_flags(values: Mapping[str, Any]) -> "RestoreSpec":
    from restow import RestoreSpec, RestowError
    from restow.util.documents import validate
    from restow.util.syntax import split_list

    fields: dict[str, Any] = {}
    for flag in SPEC_FLAGS:
        if (value := values.get(flag.key)) not in (None, ()):
            if flag in _NARROWING and not split_list("".join(value)):  # As an unset variable leaves it.
                raise RestowError(f"{flag.name} is empty. To select everything, leave it out")
            of_flag = _fields_of(flag, value, fields)
            try:
                validate(RestoreSpec, of_flag, "")
            except RestowError as error:
                fault = str(error).splitlines()[0].partition(": ")[2] or str(error)
                raise RestowError(f"{flag.name}: {fault}") from None
            fields |= of_flag
    return validate(RestoreSpec, fields, "")


def _fields_of(flag: Flag, value: Any, earlier: dict[str, Any]) -> dict[str, Any]:
    from restow.util.documents import Document
    from restow.util.syntax import split_list

    if flag.shape == "file":
        return {flag.key: tuple(map(Document.read, value))}  # Once, as it may be a pipe.
    value = ",".join(value) if isinstance(value, tuple) else value
    if flag.key.endswith("_statuses"):
        key = flag.key.replace("_statuses", "_resources")
        return {"restore_status": earlier.get("restore_status", {}) | {key: value}}
    if flag.key in ("write_sparse_files", "parallel_files_download"):
        return {"uploader_config": earlier.get("uploader_config", {}) | {flag.key: value}}
    if flag.key == "existing_resource_policy":
        parts = split_list(value.replace("=", ":")) or [""]
        general = [part for part in parts if ":" not in part]
        by_kind = {"existing_resource_policies": ",".join(part for part in parts if ":" in part)}
        return by_kind | ({flag.key: general[-1]} if general else {})
    return {flag.key: value}


# --allow, for a command that takes no spec. Its value is the codes.
ALLOW = option(
    _ALLOW.usage,
    _ALLOW.help,
    shell_complete=_complete_list,
    callback=lambda context, param, texts: texts and _spec_of_flags({"allow": texts}).allow,
)
