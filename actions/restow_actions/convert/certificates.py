"""CertificateSigningRequest v1beta1: the signer was optional, and usages were not checked."""

import base64
import re

from restow.sdk import Obj
from restow_actions.convert.shape import NOT_CONVERTED, Shape, Shapes, Warn, fill, parts, unchanged

_LEGACY_SIGNER = "kubernetes.io/legacy-unknown"
_NO_SIGNER = "restow.invalid/legacy-unknown"
_KEY_USAGES = ["digital signature", "key encipherment"]
_KNOWN_USAGES = {
    *_KEY_USAGES,
    *("signing", "content commitment", "key agreement", "data encipherment", "cert sign", "crl sign"),
    *("encipher only", "decipher only", "any", "server auth", "client auth", "code signing"),
    *("email protection", "s/mime", "ipsec end system", "ipsec tunnel", "ipsec user", "timestamping"),
    *("ocsp signing", "microsoft sgc", "netscape sgc"),
}

# In DER: an identifier, then a tag and a length, then the text. This only picks the signer, which checks
# the request in full.
_NODE_ORGANIZATION = re.compile(rb"\x06\x03\x55\x04\x0a.\x0csystem:nodes", re.DOTALL)
_NODE_COMMON_NAME = re.compile(rb"\x06\x03\x55\x04\x03.{2,4}system:node:", re.DOTALL)
_ALTERNATIVE_NAMES = b"\x06\x03\x55\x1d\x11"


def _up(obj: Obj, warn: Warn) -> None:
    for spec in parts(obj, "spec"):
        spec["usages"] = _valid_usages(spec.get("usages") or _KEY_USAGES, warn)
        signer = spec.get("signerName") or _kubelet_signer(spec) or _LEGACY_SIGNER
        spec["signerName"] = _stand_in(spec, warn) if signer == _LEGACY_SIGNER else signer
    for condition in parts(obj, "status/conditions/*"):
        fill(condition, {"status": "True"})


def _valid_usages(usages: list[str], warn: Warn) -> list[str]:
    if unknown := sorted({*usages} - _KNOWN_USAGES):
        warn(NOT_CONVERTED, f"dropped usages that v1 does not know: {', '.join(unknown)}")
    return [usage for usage in dict.fromkeys(usages) if usage in _KNOWN_USAGES] or list(_KEY_USAGES)


def _purposes(spec: Obj) -> set[str]:
    return {*spec["usages"]} - {*_KEY_USAGES}


def _kubelet_signer(spec: Obj) -> str | None:
    der = _decode(spec.get("request") or "")
    if not (_NODE_ORGANIZATION.search(der) and _NODE_COMMON_NAME.search(der)):
        return None
    if _ALTERNATIVE_NAMES in der:
        return "kubernetes.io/kubelet-serving" if _purposes(spec) == {"server auth"} else None
    return "kubernetes.io/kube-apiserver-client-kubelet" if _purposes(spec) == {"client auth"} else None


def _decode(request: str) -> bytes:
    try:
        return base64.b64decode(re.sub(rb"-----.*?-----", b"", base64.b64decode(request)))
    except ValueError:
        return b""


def _stand_in(spec: Obj, warn: Warn) -> str:
    is_client = _purposes(spec) == {"client auth"}
    signer = "kubernetes.io/kube-apiserver-client" if is_client else _NO_SIGNER
    advice = "" if is_client else ", which nothing signs: make a new request to a signer of your own"
    warn("signer-changed", f"v1 refuses the signer {_LEGACY_SIGNER}, so the request names {signer}{advice}")
    return signer


SHAPES: Shapes = {("certificates.k8s.io/v1beta1", "CertificateSigningRequest"): Shape(_up, unchanged)}
