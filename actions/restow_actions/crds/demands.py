"""What today's servers ask of a CRD beyond its schema."""

import re
from base64 import b64decode
from collections.abc import Iterator

from restow.model.objects import Obj
from restow.model.result import Notice
from restow.sdk.paths import dig

APPROVAL = "api-approved.kubernetes.io"
_PROTECTED_GROUP = re.compile(r"(.*\.)?(k8s|kubernetes)\.io")
_APPROVED = re.compile(r"unapproved|[A-Za-z][-+.A-Za-z0-9]*://[^/?\s]")


def state_approval(crd: Obj) -> Iterator[Notice]:
    """v1 takes a CRD in one of Kubernetes' own groups only if it says whether it was approved."""
    group = str(crd["spec"].get("group"))
    given = dig(crd, "metadata", "annotations", APPROVAL) or ""
    if _PROTECTED_GROUP.fullmatch(group) and not _APPROVED.match(given):
        value = f"unapproved, {given or 'restored from a backup'}"
        crd["metadata"]["annotations"] = {**(crd["metadata"].get("annotations") or {}), APPROVAL: value}
        yield Notice("crd-unapproved", f"the group {group} is protected, so {APPROVAL} was set to {value!r}")


def drop_placeholder_ca(crd: Obj) -> Iterator[Notice]:
    """Old manifests had a stand-in such as `Cg==`, with which a CRD no longer becomes Established."""
    client = dig(crd, "spec", "conversion", "webhook", "clientConfig")
    if (bundle := dig(client, "caBundle")) and _is_placeholder(bundle):
        del client["caBundle"]
        yield Notice(
            "crd-ca-dropped", "dropped the conversion webhook's caBundle, which holds no certificate"
        )


def _is_placeholder(bundle: str) -> bool:
    try:
        return b"-----BEGIN CERTIFICATE-----" not in b64decode(bundle)
    except ValueError:
        return False  # The server will say what is wrong with it.
