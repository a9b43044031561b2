"""Finds the cluster and the credentials, as kubectl does."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from restow.model.connection import Connection
from restow.model.errors import RestowError, suggestion

_NO_CLUSTER = (
    "no cluster is configured: pass --kubeconfig, set $KUBECONFIG, create ~/.kube/config, "
    "or run in-cluster, in a pod with a service account"
)


@dataclass(frozen=True)
class Access:
    context: str
    settings: Any  # A kubernetes.client.Configuration.


def load_access(connection: Connection) -> Access:
    paths = kubeconfig_paths(connection)
    if not paths and (connection.context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise RestowError(_NO_CLUSTER)

    from kubernetes import client, config  # Half a second, which offline commands are spared.

    settings = client.Configuration()
    settings.connection_pool_maxsize = connection.concurrency + 1
    try:
        if not paths:
            config.load_incluster_config(settings)
            return Access("in-cluster", settings)
        context = _choose_context(paths, connection.context)
        config.load_kube_config(os.pathsep.join(map(str, paths)), context, settings, persist_config=False)
    except yaml.YAMLError:  # Its message quotes the file, credentials and all.
        raise RestowError(f"the kubeconfig {_names(paths)} is not valid YAML") from None
    except (config.ConfigException, OSError, ValueError, TypeError, AttributeError, LookupError) as error:
        if not paths:
            raise RestowError(f"{_NO_CLUSTER} ({error})") from error
        raise RestowError(f"cannot use the kubeconfig {_names(paths)}: {_without_values(error)}") from None
    return Access(context, settings)


def kubeconfig_paths(connection: Connection) -> list[Path]:
    if connection.kubeconfig:
        if not (path := Path(connection.kubeconfig).expanduser()).exists():
            raise RestowError(f"the kubeconfig {path} does not exist")
        return [path]
    names = os.environ.get("KUBECONFIG") or "~/.kube/config"
    # Unlike Path's, this lets a container's user have no home.
    paths = map(Path, map(os.path.expanduser, names.split(os.pathsep)))
    return [path for path in paths if path.is_file() and path.stat().st_size]


def _choose_context(paths: list[Path], wanted: str | None) -> str:
    """kubectl takes the first file's current context. The library takes the last, another cluster."""
    files = [yaml.safe_load(path.read_bytes()) or {} for path in paths]
    contexts = {
        entry["name"]: entry["context"] for file in files[::-1] for entry in file.get("contexts") or []
    }
    wanted = wanted or next((file["current-context"] for file in files if file.get("current-context")), None)
    if not contexts:
        raise RestowError(f"{_NO_CLUSTER} ({_names(paths)} has no context)")
    if not wanted:
        raise RestowError(f"{_names(paths)} has no current context: pass --context ({', '.join(contexts)})")
    if wanted not in contexts:
        raise RestowError(f"{_names(paths)} has no context {wanted!r}{suggestion(wanted, contexts)}")
    return wanted


def _names(paths: list[Path]) -> str:
    return ", ".join(map(str, paths))


def _without_values(error: Exception) -> str:
    """The library names an entry by printing the whole of it, token included."""
    return str(error).partition("/{")[0]
