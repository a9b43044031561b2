"""What the plugin is told: the Velero server's arguments, and a ConfigMap in its namespace."""

import os
from argparse import ArgumentParser
from collections.abc import Sequence

from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj
from restow.model.spec import Connection, RestoreSpec
from restow.util.documents import Document, validate
from restow.velero import options

# The rest of a restore is Velero's job, clean-up included.
ACTIONS = (
    "convert-api",
    "convert-crd",
    "convert-fields",
    "map-images",
    "map-namespaces",
    "map-nodes",
    "map-storage-classes",
    "map-zones",
    "rules",
    "stale-service-names",
)
_KEYS = ("disabledActions", "imageMapping", "nodeMapping", "rules", "storageClassMapping", "zoneMapping")


def velero_of(arguments: Sequence[str]) -> tuple[Connection, str]:
    """The cluster that the Velero server uses, and its namespace there."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--kubeconfig")
    parser.add_argument("--kubecontext")
    parser.add_argument("--namespace", "-n", default=os.environ.get("VELERO_NAMESPACE") or "velero")
    given, _ = parser.parse_known_args(arguments)
    return Connection(kubeconfig=given.kubeconfig, context=given.kubecontext, concurrency=8), given.namespace


def selector_for(plugin: str) -> str:
    return f"{options.LABEL},{plugin}=RestoreItemAction"


def spec_from(config_maps: Sequence[Obj]) -> RestoreSpec:
    """A key is a field of the spec, with the text of its flag. `rules` has the text of a rule file."""
    names = ["{namespace}/{name}".format(**config_map["metadata"]) for config_map in config_maps]
    if len(names) > 1:
        raise RestowError(f"the ConfigMaps {', '.join(names)} all configure this plugin; keep one")
    if not names:
        return RestoreSpec()
    source, data = f"ConfigMap {names[0]}", config_maps[0].get("data") or {}
    if unknown := sorted(data.keys() - _KEYS):
        hint = suggestion(unknown[0], _KEYS) or f"; the keys are {', '.join(_KEYS)}"
        raise RestowError(f"{source}: unknown key {unknown[0]!r}{hint}")
    fields: Obj = {key: text.strip() for key, text in data.items() if text.strip()}
    if "rules" in fields:
        fields["rules"] = [Document(source=f"{source}: rules", text=data["rules"])]
    return validate(RestoreSpec, fields, source)
