"""Finds the cluster and the user in the kubeconfig, by kubectl's rules.

The `kubernetes` package has other rules: it drops impersonation, and merges files in another order.
"""

import os
from pathlib import Path
from threading import Event
from typing import Any, Literal, NamedTuple, Self

import yaml
from pydantic import Base64Str, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from restow.kube.user_client import UserClient
from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj
from restow.model.spec import Connection
from restow.util.cancellation import cancellable
from restow.util.documents import validate
from restow.util.limits import MAX_BYTES, Quota, SafeLoader

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
CLIENT_CONTEXT = "api-client"  # The name of the context, where a Connection has a `client`.
_POD_CONTEXT = "in-cluster"
_NO_CLUSTER = (
    "no cluster is configured: pass --kubeconfig, set $KUBECONFIG, create ~/.kube/config, "
    "or run in-cluster, in a pod with a service account"
)
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class _Section(BaseModel):
    """A part of a kubeconfig, whose keys are in kebab-case."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, fields: Any) -> Any:
        return (
            {k: v for k, v in fields.items() if v not in (None, "")} if isinstance(fields, dict) else fields
        )

    def _not_both(self, *pairs: tuple[str, str]) -> None:
        for pair in pairs:
            if all(getattr(self, name.replace("-", "_")) for name in pair):
                raise ValueError("{} and {} cannot both be set".format(*pair))


class TlsSettings(_Section):
    """The settings for verifying a server's certificate. With no CA, the machine's own are trusted."""

    certificate_authority: Path | None = None
    certificate_authority_data: Base64Str = ""
    insecure_skip_tls_verify: bool = False

    def authority(self) -> str:
        path = self.certificate_authority
        return self.certificate_authority_data or (path.read_text(errors="replace") if path else "")


class ClusterConfig(TlsSettings):
    """A kubeconfig's cluster entry."""

    server: str
    tls_server_name: str | None = None
    proxy_url: str | None = None
    disable_compression: bool = False
    extensions: list[Obj] = []

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        self._not_both(
            ("certificate-authority", "certificate-authority-data"),
            ("certificate-authority", "insecure-skip-tls-verify"),
            ("certificate-authority-data", "insecure-skip-tls-verify"),
        )
        return self


class _Variable(_Section):
    name: str
    value: str = ""


class ExecPlugin(_Section):
    """A user's `exec`: the program that gives its credential."""

    model_config = ConfigDict(alias_generator=to_camel)

    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: str
    args: list[str] = []
    env: list[_Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class _AuthProvider(_Section):
    name: str
    config: dict[str, Any] = {}


class UserConfig(_Section):
    """A kubeconfig's user entry."""

    token: str = ""
    token_file: Path | None = Field(None, alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: Path | None = None
    client_certificate_data: Base64Str = ""
    client_key: Path | None = None
    client_key_data: Base64Str = ""
    exec: ExecPlugin | None = None
    auth_provider: _AuthProvider | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        self._not_both(
            ("token", "username"),
            ("token", "password"),
            ("token-file", "username"),
            ("client-certificate", "client-certificate-data"),
            ("client-key", "client-key-data"),
            ("exec", "auth-provider"),
        )
        has_key = self.client_key or self.client_key_data
        if (self.client_certificate or self.client_certificate_data) and not has_key:
            raise ValueError("a client certificate needs client-key or client-key-data")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise ValueError("to impersonate a group, a UID or extra fields, name a user too with --as")
        if self.auth_provider and self.auth_provider.name != "oidc":
            raise ValueError("oidc is the only auth-provider left. Use your cloud's credential plugin")
        return self


class KubeconfigEntry(NamedTuple):
    """A cluster, a user or a context, and where it is written."""

    name: str
    fields: Obj
    file: Path


class Access(NamedTuple):
    """The cluster and the user of one context."""

    context: str
    cluster: ClusterConfig
    user: UserConfig
    user_entry: KubeconfigEntry | None = None
    user_client: UserClient | None = None
    namespace: str = ""  # The context's own.

    @property
    def server(self) -> str:
        """Returns the server's URL. A bare HOST:PORT means HTTPS only if there are TLS settings."""
        cluster, user = self.cluster, self.user
        authority = cluster.certificate_authority or cluster.certificate_authority_data
        certificate = user.client_certificate or user.client_certificate_data
        scheme = "https://" if authority or certificate or cluster.insecure_skip_tls_verify else "http://"
        return (cluster.server if "://" in cluster.server else scheme + cluster.server).rstrip("/")


def load_access(connection: Connection) -> Access:
    """Returns the cluster and the user: of the caller's client, of the kubeconfig, or else of the Pod."""
    overrides = _impersonation(connection)
    if connection.client is not None:
        return _from_client(connection, overrides)
    if not (paths := _kubeconfig_paths(connection)):
        return _in_cluster(connection, overrides)
    context, cluster, user = _context_entries(paths, connection.context)
    the_cluster = f"cannot use the cluster {cluster.name!r} of the kubeconfig {cluster.file}"
    the_user = f"cannot use the user {user.name!r} of the kubeconfig {user.file}"
    return Access(
        context.name,
        validate(ClusterConfig, cluster.fields, the_cluster),
        validate(UserConfig, user.fields | overrides, the_user),
        user,
        namespace=str(context.fields.get("namespace") or ""),
    )


def minified_kubeconfig(connection: Connection) -> Obj | None:
    """Returns a kubeconfig that has only the connection's context, or None for the Pod's ServiceAccount."""
    overrides = _impersonation(connection)
    if connection.client is not None:
        client = UserClient(connection.client)
        return kubeconfig_of(CLIENT_CONTEXT, client.cluster_entry(), client.user_entry() | overrides)
    if not (paths := _kubeconfig_paths(connection)):
        return None
    context, cluster, user = _context_entries(paths, connection.context)
    return kubeconfig_of(context.name, cluster.fields, user.fields | overrides, context.fields)


def kubeconfig_of(name: str, cluster: Obj, user: Obj, context: Obj | None = None) -> Obj:
    """Returns a kubeconfig with one cluster, one user and one context, all of the same name."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": (context or {}) | {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }


def _impersonation(connection: Connection) -> Obj:
    """Returns the fields of a kubeconfig's user that --as and --as-group replace."""
    if connection.as_user == "" or "" in connection.as_groups:  # As an unset variable leaves it.
        raise RestowError("--as or --as-group is empty. To act as the kubeconfig's own user, leave it out")
    fields = {"as": connection.as_user, "as-groups": list(connection.as_groups)}
    return {key: value for key, value in fields.items() if value}


def _kubeconfig_paths(connection: Connection) -> list[Path]:
    if connection.kubeconfig:
        if not (path := Path(connection.kubeconfig).expanduser()).exists():
            raise RestowError(f"the kubeconfig {path} does not exist")
        return [path]
    names = os.environ.get("KUBECONFIG") or "~/.kube/config"
    # Unlike Path's, this lets a container's user have no home.
    paths = map(Path, map(os.path.expanduser, names.split(os.pathsep)))
    return [path for path in paths if path.is_file() and path.stat().st_size]


def read_kubeconfig(path: Path) -> Obj:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        with cancellable(Event()):  # A cancelled run still needs its credentials to tidy up.
            Quota(f"the kubeconfig {path}").charge_text(data)
        return yaml.load(data, SafeLoader) or {}
    except (yaml.YAMLError, ValueError):  # Its message quotes the file, credentials and all.
        raise RestowError(f"the kubeconfig {path} is not valid YAML") from None
    except OSError as error:
        raise RestowError(f"cannot use the kubeconfig {path}: {error.strerror}") from None


def entries(kind: str, files: dict[Path, Obj]) -> dict[str, KubeconfigEntry]:
    """Merges the clusters, users or contexts of several files. The first file that has a name wins."""
    merged: dict[str, KubeconfigEntry] = {}
    for path, file in files.items():
        own: dict[str, KubeconfigEntry] = {}
        for named in file.get(f"{kind}s") or []:
            if (name := str(named.get("name") or "")) in own:
                raise RestowError(f"the kubeconfig {path} has two {kind}s called {name!r}")
            own[name] = KubeconfigEntry(name, named.get(kind) or {}, path.absolute())
        merged = own | merged
    return merged


def _context_entries(paths: list[Path], name: str | None) -> tuple[KubeconfigEntry, ...]:
    """Returns the named or else the current context, its cluster and its user."""
    try:
        files = {path: read_kubeconfig(path) for path in paths}
        context = _choose_context(files, name)
        cluster_name, user_name = (str(context.fields.get(kind) or "") for kind in ("cluster", "user"))
        if not (cluster := entries("cluster", files).get(cluster_name)):
            missing = f"has no cluster {cluster_name!r}, which the context {context.name} names"
            raise RestowError(f"{_names(paths)} {missing}")
        user = entries("user", files).get(user_name) or KubeconfigEntry(user_name, {}, context.file)
        return context, _with_absolute_paths(cluster), _with_absolute_paths(user)
    except (TypeError, AttributeError):
        raise RestowError(f"cannot use the kubeconfig {_names(paths)}: it is not laid out as one") from None


def _choose_context(files: dict[Path, Obj], name: str | None) -> KubeconfigEntry:
    contexts, where = entries("context", files), _names(list(files))
    name = name or next((str(f["current-context"]) for f in files.values() if f.get("current-context")), None)
    if not contexts:
        raise RestowError(f"{_NO_CLUSTER} ({where} has no context)")
    if not name:
        raise RestowError(f"{where} has no current context: pass --context ({', '.join(contexts)})")
    if name not in contexts:
        raise RestowError(f"{where} has no context {name!r}{suggestion(name, contexts)}")
    return contexts[name]


def _from_client(connection: Connection, overrides: Obj) -> Access:
    if connection.kubeconfig or connection.context not in (None, CLIENT_CONTEXT):
        raise RestowError("a Connection takes either a `client`, or a `kubeconfig` and a `context`")
    client = UserClient(connection.client)
    cluster = validate(ClusterConfig, client.cluster_entry(), "cannot use the client")
    user = validate(UserConfig, client.user_entry() | overrides, "cannot use the client")
    return Access(CLIENT_CONTEXT, cluster, user, user_client=client)


def _in_cluster(connection: Connection, overrides: Obj) -> Access:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    names_another = (connection.context or _POD_CONTEXT) != _POD_CONTEXT
    if names_another or not (host and port and (SERVICE_ACCOUNT / "token").exists()):
        raise RestowError(_NO_CLUSTER)
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": SERVICE_ACCOUNT / "ca.crt"}
    fields = {"tokenFile": SERVICE_ACCOUNT / "token"} | overrides
    user = validate(UserConfig, fields, "cannot use the pod's service account")
    return Access(_POD_CONTEXT, ClusterConfig.model_validate(cluster), user)


def _with_absolute_paths(entry: KubeconfigEntry) -> KubeconfigEntry:
    """Resolves an entry's paths from the folder of its file. A command is a path only if it has a slash."""
    fields, folder = entry.fields, entry.file.parent
    fields = fields | {key: str(folder / fields[key]) for key in _PATHS if fields.get(key)}
    if os.sep in (command := (fields.get("exec") or {}).get("command") or ""):
        fields["exec"] = fields["exec"] | {"command": str(folder / command)}
    return entry._replace(fields=fields)


def _names(paths: list[Path]) -> str:
    return ", ".join(map(str, paths))
