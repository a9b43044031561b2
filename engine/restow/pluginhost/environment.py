"""What a plugin's process is told: Velero's handshake, and the way to our target and no other cluster."""

import os
from dataclasses import dataclass
from pathlib import Path

import yaml

from restow.kube.config import kubeconfig_paths
from restow.model.errors import RestowError
from restow.model.objects import Obj, dumps
from restow.model.spec import Connection

_HANDSHAKE = {
    "VELERO_PLUGIN": "hello",
    "PLUGIN_PROTOCOL_VERSIONS": "2",
    "PLUGIN_MIN_PORT": "10000",
    "PLUGIN_MAX_PORT": "25000",
}
_NOT_INHERITED = ("PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC", "KUBERNETES_MASTER")
_IN_CLUSTER = ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Environment:
    velero_namespace: str
    kubeconfig: Obj | None = None
    in_cluster: bool = False

    def prepare(self, folder: Path) -> dict[str, str]:
        """Writes the kubeconfig into a process's private folder, and gives its variables."""
        path = folder / "kubeconfig"
        # An empty one keeps client-go from ~/.kube/config, and leaves it only the pod's own account.
        path.write_bytes(dumps({"apiVersion": "v1", "kind": "Config", **(self.kubeconfig or {})}))
        unwanted = _NOT_INHERITED if self.in_cluster else _NOT_INHERITED + _IN_CLUSTER
        return {
            **{name: value for name, value in os.environ.items() if name not in unwanted},
            **_HANDSHAKE,
            "VELERO_NAMESPACE": self.velero_namespace,
            "KUBECONFIG": str(path),
            "PLUGIN_UNIX_SOCKET_DIR": str(folder),
            "TMPDIR": str(folder),  # Where older plugins put their socket.
        }


def environment_for(velero_namespace: str, connection: Connection | None) -> Environment:
    """`connection` names its context, unless it is in-cluster. Without one, plugins get no cluster."""
    if not connection:
        return Environment(velero_namespace)
    if not (paths := kubeconfig_paths(connection)):
        if connection.as_user:
            raise RestowError("plugins would act as the pod's own account, not as --as: pass a --kubeconfig")
        return Environment(velero_namespace, in_cluster=True)
    config = _only_context(paths, connection.context or "")
    identity = {"as": connection.as_user, "as-groups": list(connection.as_groups)}
    for named in config.get("users", ()):
        named["user"] |= {key: value for key, value in identity.items() if value}
    return Environment(velero_namespace, config)


def _only_context(paths: list[Path], name: str) -> Obj:
    if (context := _entry(paths, "context", name)) is None:
        raise RestowError(f"the context {name!r} is no longer in the kubeconfig")
    config: Obj = {"current-context": name, "contexts": [{"name": name, "context": context}]}
    for kind in ("cluster", "user"):
        if entry := _entry(paths, kind, context.get(kind, "")):
            config[f"{kind}s"] = [{"name": context[kind], kind: entry}]
    return config


def _entry(paths: list[Path], kind: str, name: str) -> Obj | None:
    """The first file that has the name wins, and paths are relative to that file."""
    for path in paths:
        for named in (yaml.safe_load(path.read_bytes()) or {}).get(f"{kind}s") or []:
            if named.get("name") == name:
                return _anchored(named.get(kind) or {}, path.absolute().parent)
    return None


def _anchored(entry: Obj, folder: Path) -> Obj:
    entry |= {key: str(folder / entry[key]) for key in _PATHS if entry.get(key)}
    if "/" in (command := (entry.get("exec") or {}).get("command", "")):
        entry["exec"]["command"] = str(folder / command)
    return entry
