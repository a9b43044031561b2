"""The values that `--redact` keeps in free text: those that cannot be secret, or that a restore reads."""

import ipaddress
import re
from functools import lru_cache
from typing import Any

from restow.kinds.profiles import profiles_of
from restow.util.globs import matches_any

_CONSTANT = re.compile(r"|true|false|null|\{\}|\[\]|\*|\$\(\w+\)", re.IGNORECASE)
_MEASURE = re.compile(
    r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)"  # A time.
    r"|(\d{1,4}(\.\d)?(ms|[smhdwy])){1,3}|\d{1,5}(\.\d+)?([KMGTP]i|%)"  # A duration or a quantity.
)
# Names, hosts, images and ARNs, alone or in a list. None is a URL, `user:password@host` or `key=value`.
_NAME = r"(?!\S*://)[\w.*/:+-]{1,253}+(@sha256:[0-9a-f]{64})?"
_NAMES = re.compile(rf"{_NAME}(, ?{_NAME})*+", re.ASCII)
_HOST = re.compile(r"([\w.*-]+/)?[\w.*-]+(:\d+)?", re.ASCII)  # Istio puts a namespace before it.
_HOST_FIELD = re.compile(r"(.*_)?(host|hostname|dns_name|fqdn)s?")

# Fields of custom resources and of volume drivers, by the last words of their names in snake case.
_NAMING_FIELD = re.compile(
    r"(.*_)?("
    r"(?<!user_)name|namespace|kind|group|resource|version|uid|ref|class|finalizer|verb"  # Other objects.
    r"|image|zone|region|port|mount_path|field_path|topology_key"  # Places.
    r"|type|mode|policy|policie|strategy|protocol|scheme|operator|effect|action|method"  # Choices.
    r"|termination|state|status|phase|reason|event|level|scope"
    r"|driver|provisioner|controller|volume_handle|snapshot_handle|pool|cluster_id|fstype|sku_?name"  # Disks.
    r"|replica|instance|count|size|weight|priority|generation|second|limit|percent|cpu|memory|storage"
    r")(e?s)?"
)
_LABELS = re.compile(r"(.*_)?(labels|selector|match_expressions|match_fields|tolerations)")

# Annotations that Kubernetes validates or acts on, or that a restore reads, by how their keys begin.
# The profiles have those of other projects.
_NAMING_ANNOTATION = re.compile(
    r"(volume|pv|storageclass|ingressclass|service|deployment|batch|controller|endpoints|apf|pdb|scheduler"
    r"|snapshot\.storage|(container\.)?(apparmor|seccomp)\.security)(\.alpha|\.beta)?\.kubernetes\.io/"
    r"|deprecated\.(daemonset|deployment)\.|restow\.io/|((backup|snapshot)\.)?velero\.io/"
    r"|kubernetes\.io/(service-account\.|ingress\.|created-by|(in|e)gress-bandwidth)"
    r"|\w+\.hook\.(backup|restore)\.velero\.io/(?!command)"
    r"|.*/.*(?i:load-?balancer-?(id|ips?|type)|[/-]ips|ip_\w+list)$"
)
# A restore or the API server parses these. They hold JSON with only names and numbers, or a public link.
_PARSED_ANNOTATION = re.compile(
    r"autoscaling\.alpha\.kubernetes\.io/.*|restow\.io/(paused|orphaned)|image\.openshift\.io/triggers"
    r"|scheduler\.alpha\.kubernetes\.io/(tolerations|defaultTolerations|tolerationsWhitelist)"
    r"|api-approved\.kubernetes\.io"
)


def is_constant(value: Any) -> bool:
    """Returns whether it is empty, a truth value or a reference to a variable, which are safe anywhere."""
    if isinstance(value, str):
        return bool(_CONSTANT.fullmatch(value))
    return not value or value is True


def is_measure(value: Any) -> bool:
    """Returns whether it is a time, a duration, a quantity with a unit, or an IP address or range."""
    try:
        return isinstance(value, str) and bool(_MEASURE.fullmatch(value) or ipaddress.ip_interface(value))
    except ValueError:
        return False


def is_safe_field(key: str, value: Any) -> bool:
    """Returns whether the field holds a name, a choice or an amount, and the value looks like one."""
    if _HOST_FIELD.fullmatch(words := _snake_case(key)):
        return bool(_HOST.fullmatch(str(value)))
    return bool(_NAMING_FIELD.fullmatch(words) and _NAMES.fullmatch(str(value)))


@lru_cache(maxsize=4096)
def holds_labels(key: str) -> bool:
    """Returns whether the field holds labels, or a selector of them."""
    return bool(_LABELS.fullmatch(_snake_case(key)))


def is_safe_annotation(key: str, value: Any) -> bool:
    holds_names = _NAMING_ANNOTATION.match(key) or matches_any(profiles_of().public_annotations, key)
    return bool((holds_names and _NAMES.fullmatch(str(value))) or _PARSED_ANNOTATION.fullmatch(key))


@lru_cache(maxsize=4096)
def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-./]", "_", key[-100:]).lower()
