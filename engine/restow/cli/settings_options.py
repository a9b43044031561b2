"""What `placement` and `maintenance` share: the flags that say where Velero's settings are."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from restow.cli import options
from restow.cli.options import option
from restow.cli.shared import source_of

if TYPE_CHECKING:
    from restow.datapath.inputs import Inputs
    from restow.datapath.installation import Role

Report = dict[str, Any]

backup_option = option("--backup BACKUP", "Read the settings from a backup.")
settings_options = options.stacked(
    option(
        "--config paths FILE",
        "The ConfigMap or its bare JSON. Other objects in such files count too.",
        multiple=True,
    ),
    option("--velero-namespace velero", "Where Velero is installed.", default="velero"),
    option("--velero-version 1.18", "Else by its image's tag, else the newest.", default=""),
    options.format_option,
    options.cluster_options,
    options.identity_options,
)


def inputs_from(
    role: "Role", given: dict[str, Any], online: bool = False
) -> "AbstractContextManager[Inputs]":
    """A cluster is used only if one is asked for, or if there is nothing else to read."""
    from restow.cli.console import say
    from restow.datapath.inputs import gathered

    backup, cluster = given.get("backup"), {key: given[key] for key in ("kubeconfig", "context")}
    online = online or any(cluster.values()) or not (given["paths"] or backup)
    return gathered(
        role,
        lambda warning: say([f"Warning [{warning.code}]: {warning.message}"]),
        paths=given["paths"],
        backup=source_of(backup) if backup else None,
        connection=options.connection_from(given) if online else None,
        namespace=given["velero_namespace"] or "velero",
        version=given["velero_version"],
    )


def yaml_lines(value: Any, indent: str = "") -> list[str]:
    from restow.util.yaml_text import to_yaml

    return [indent + line for line in to_yaml(value).decode().removesuffix("\n").split("\n")]


def heading(report: Report) -> str:
    return f"Settings: {report['config'] or 'none'}, as Velero {report['veleroVersion']} reads them"
