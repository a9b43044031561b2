"""Where to connect. It is apart from the spec, which says what to restore."""

from dataclasses import dataclass
from os import PathLike


@dataclass(frozen=True, kw_only=True)
class Connection:
    kubeconfig: str | PathLike[str] | None = (
        None  # Else $KUBECONFIG, ~/.kube/config, or the pod's own account.
    )
    context: str | None = None
    as_user: str | None = None  # Whom to impersonate, as with kubectl's --as.
    as_groups: tuple[str, ...] = ()
    concurrency: int = 64
    qps: float = 0  # Requests a second; 0 leaves the pace to the server.
