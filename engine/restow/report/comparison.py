"""What `get`, `diff` and `history` print."""

import re
import shlex
from collections.abc import Callable, Iterator
from difflib import unified_diff
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from restow.kinds import NAMESPACES, NEVER_RESTORED
from restow.kinds.paths import dig, find
from restow.model.comparison import ChangeType, Comparison, Difference, History, Revision
from restow.model.objects import Obj, Ref, dumps, group_of, qualified, timestamp
from restow.report.text import counted, table

Line = tuple[str, str]  # A style, which is a key of COLOURS or empty, and the text.
COLOURS = {"added": "green", "removed": "red", "changed": "yellow", "hunk": "cyan", "title": "reset"}
_SIGNS = {"+": "added", "-": "removed", "@": "hunk"}
CHANGES: tuple[ChangeType, ...] = ("removed", "changed", "added")  # What was lost comes first.

_TYPED = "(?i:y|n|yes|no|on|off|true|false|null)$"
_PLAIN = re.compile(rf"(?!{_TYPED})[A-Za-z/(]([-\w./()*=@]|[:,](?=[\w/])|,? (?=\w))*")
_LINE = r"[^\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]"
_BLOCK = re.compile(rf"(?=\S)(?:{_LINE}*\n)*{_LINE}+(\n?)")


def _at(*paths: str) -> Callable[[Obj], Any]:
    return lambda obj: ",".join(str(value) for path in paths for value in find(obj, path))


def _keys(obj: Obj) -> int:
    return sum(len(each) for key in ("data", "binaryData") if isinstance(each := obj.get(key), dict))


def _ready(obj: Obj) -> str:
    replicas = dig(obj, "spec", "replicas")
    return f"{dig(obj, 'status', 'readyReplicas') or 0}/{1 if replicas is None else replicas}"


def _ports(service: Obj) -> str:
    ports = find(service, "spec/ports/*")
    return ",".join(f"{dig(port, 'port')}/{dig(port, 'protocol') or 'TCP'}" for port in ports)


_PHASE, _IMAGES = {"STATUS": _at("status/phase")}, {"IMAGES": _at("spec/template/spec/containers/*/image")}
_HOSTS = {"HOSTS": _at("spec/rules/*/host")}
_VOLUME = {**_PHASE, "STORAGECLASS": _at("spec/storageClassName")}
_COLUMNS: dict[str, dict[str, Callable[[Obj], Any]]] = {
    **{f"{kind}.apps": {"READY": _ready, **_IMAGES} for kind in ("deployment", "statefulset", "replicaset")},
    **dict.fromkeys(("daemonset.apps", "job.batch"), _IMAGES),
    **dict.fromkeys(("ingress.extensions", "ingress.networking.k8s.io"), _HOSTS),
    "cronjob.batch": {"SCHEDULE": _at("spec/schedule"), "SUSPEND": _at("spec/suspend")},
    "pod": {**_PHASE, "NODE": _at("spec/nodeName")},
    "namespace": _PHASE,
    "service": {"TYPE": _at("spec/type"), "CLUSTER-IP": _at("spec/clusterIP"), "PORTS": _ports},
    "configmap": {"DATA": _keys},
    "secret": {"TYPE": _at("type"), "DATA": _keys},
    "persistentvolumeclaim": {
        **_VOLUME,
        "VOLUME": _at("spec/volumeName"),
        "REQUEST": _at("spec/resources/requests/storage"),
    },
    "persistentvolume": {
        **_VOLUME,
        "CAPACITY": _at("spec/capacity/storage"),
        "CLAIM": _at("spec/claimRef/name"),
    },
}


def _kind_of(obj: Obj) -> str:
    return qualified(obj["kind"].lower(), group_of(obj["apiVersion"]))


def kubectl_name(obj: Obj) -> str:
    return f"{_kind_of(obj)}/{obj['metadata']['name']}"


def object_tables(objects: list[Obj], with_namespaces: bool) -> Iterator[str]:
    """A table for each kind. With several, the names say their kind, as in kubectl."""
    groups = [(kind, list(group)) for kind, group in groupby(objects, _kind_of)]
    for position, (kind, group) in enumerate(groups):
        is_namespaced = with_namespaces and any(obj["metadata"].get("namespace") for obj in group)
        columns = {
            **({"NAMESPACE": _at("metadata/namespace")} if is_namespaced else {}),
            "NAME": kubectl_name if len(groups) > 1 else _at("metadata/name"),
            **_COLUMNS.get(kind, {}),
            "CREATED": _at("metadata/creationTimestamp"),
        }
        rows = ([str(cell(obj)) or "<none>" for cell in columns.values()] for obj in group)
        yield from [""] * bool(position) + table([list(columns), *rows])


def yaml_lines(value: Any, indent: str = "") -> list[str]:
    """A map or a list, to be read and compared. PyYAML would take half of a large comparison's time."""
    lines, is_map = [], isinstance(value, dict)
    for key, child in sorted(value.items()) if is_map else enumerate(value or ()):
        head = f"{indent}{_scalar(key)}:" if is_map else f"{indent}-"
        if not (child and isinstance(child, dict | list)):
            block = isinstance(child, str) and "\n" in child and _BLOCK.fullmatch(child)
            lines.append(f"{head} {'|' if block[1] else '|-'}" if block else f"{head} {_scalar(child)}")
            lines += [f"{indent}  {line}" for line in child.splitlines()] if block else ()
        elif is_map:
            lines += head, *yaml_lines(child, indent if isinstance(child, list) else f"{indent}  ")
        else:
            first, *rest = yaml_lines(child, f"{indent}  ")
            lines += f"{head} {first.lstrip()}", *rest
    return lines


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else dumps(text).decode()


def _scalar(value: Any) -> str:
    return _text(value) if isinstance(value, str) else dumps(value).decode()


def hunk_lines(difference: Difference) -> Iterator[Line]:
    lines = unified_diff(yaml_lines(difference.old), yaml_lines(difference.new), lineterm="")
    return ((_SIGNS.get(line[0], ""), line) for line in islice(lines, 2, None))


def verdict(found: Comparison) -> str:
    counts = found.counts
    tally = ", ".join(f"{counts[change]:,} {change}" for change in CHANGES if counts[change])
    return tally or ("No differences" if found.complete else "No differences in what could be read")


def in_order(found: Comparison) -> list[Difference]:
    return sorted(found.differences, key=lambda each: CHANGES.index(each.change))


def comparison_lines(found: Comparison) -> Iterator[Line]:
    if not found.differences:
        return
    yield "title", f"From {found.old} to {found.new}: {verdict(found)}"
    differences = in_order(found)
    yield from ((each.change, f"  {each.change:<8} {each.ref}") for each in differences)
    for each in differences:
        yield "", ""
        yield "title", "--- /dev/null" if each.change == "added" else f"--- a/{each.ref}"
        yield "title", "+++ /dev/null" if each.change == "removed" else f"+++ b/{each.ref}"
        yield from hunk_lines(each)


def history_lines(found: History, flags: list[str]) -> Iterator[Line]:
    """`flags` name the store and the cluster as the user did, for the command that restores the object."""
    for _, run in groupby(found.revisions, lambda each: each.backup if each.difference else each.change):
        first, *rest = run
        if rest and first.change != "unreadable":
            span = f"{counted(len(rest) + 1, 'backup')}, {first.backup} to {rest[-1].backup}"
            yield "", f"{first.change.replace('-', ' '):<11}  {span}"
        else:
            for each in (first, *rest):
                yield from _revision_lines(each)
    if not found.last_backup:
        return
    last = f"The last backup that has {found.ref} is {found.last_backup}."
    yield "", ""
    if found.ref.resource in NEVER_RESTORED:
        yield "", f"{last} A restore never brings {found.ref.resource} back."
    else:
        yield "", f"{last} To bring it back:"
        yield "title", f"  {restore_command(found.ref, flags, found.last_backup)}"


def _revision_lines(revision: Revision) -> Iterator[Line]:
    when = f"  {timestamp(revision.started)}" if revision.started else ""
    note = f"  ({revision.message})" if revision.message else ""
    style = revision.change if revision.difference else ""
    yield style, f"{revision.change.replace('-', ' '):<11}  {revision.backup}{when}{note}"
    if revision.difference and revision.change == "changed":
        yield from ((style, f"    {text}") for style, text in hunk_lines(revision.difference))


def restore_command(ref: Ref, flags: list[str], backup: str) -> str:
    """A Namespace comes back with all that it held."""
    words = ["restow", "restore", *flags, "--from-backup", backup]
    if ref.resource == NAMESPACES:
        return shlex.join([*words, "--include-namespaces", _literal(ref.name)])
    words += ["--include-namespaces", _literal(ref.namespace)] if ref.namespace else []
    return shlex.join(
        [*words, "--include-names", _literal(f"{ref.resource}/{ref.name}"), "--with-dependencies"]
    )


def _literal(name: str) -> str:
    """As a glob that matches only this name. In braces, a comma does not end it."""
    return re.sub(r"[*?[\]{}\\]", r"\\\g<0>", name).replace(",", r"{\,}")
