"""What `get`, `diff` and `history` print."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any

from restow.kinds import NAMESPACES, NEVER_RESTORED
from restow.kinds.paths import dig, find
from restow.model.comparison import ChangeType, Comparison, Difference, ObjectHistory, Revision
from restow.model.objects import Obj, Ref, dumps, group_of, qualified, timestamp
from restow.report.text import Line, counted, table, tally
from restow.util.line_diff import unified_hunks
from restow.util.yaml_text import to_yaml

_SIGNS = {"+": "added", "-": "removed", "@": "hunk"}
CHANGES: tuple[ChangeType, ...] = ("removed", "changed", "added")  # What was lost comes first.
_EMPTY_LIST = {"apiVersion": "v1", "kind": "List", "items": []}
_NONE = "<none>"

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


_PLACE, _CREATED = (_at("metadata/namespace"), _at("metadata/name")), _at("metadata/creationTimestamp")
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


def _kubectl_name(obj: Obj) -> str:
    return f"{_kind_of(obj)}/{obj['metadata']['name']}"


def yaml_manifest(objects: Iterable[Obj], is_one: bool) -> Iterator[bytes]:
    """Yields the one object, or a List of all, piece by piece. As in kubectl, it has no managedFields."""
    head = b"apiVersion: v1\nitems:\n"
    for obj in objects:
        obj["metadata"].pop("managedFields", None)
        yield to_yaml(obj) if is_one else head + to_yaml([obj])
        head = b""
    if not is_one:
        yield to_yaml(_EMPTY_LIST) if head else b"kind: List\n"


def json_manifest(objects: Iterable[Obj], is_one: bool) -> Iterator[bytes]:
    """Yields the one object, or a List of all, piece by piece."""
    head, tail = json.dumps(_EMPTY_LIST, indent=2).encode().split(b"[]")
    lead, end = head + b"[", head + b"["
    for obj in objects:
        text = json.dumps(obj, indent=2).encode()
        yield text if is_one else lead + (b"\n" + text).replace(b"\n", b"\n    ")
        lead, end = b",", b"\n  "
    yield b"\n" if is_one else end + b"]" + tail + b"\n"


def object_lines(objects: Iterable[Obj], only_names: bool, with_namespaces: bool) -> Iterator[Line]:
    lines = map(_kubectl_name, objects) if only_names else _tables(objects, with_namespaces)
    return (("", line) for line in lines)


def _tables(objects: Iterable[Obj], with_namespaces: bool) -> Iterator[str]:
    """Yields a table for each kind. If there are several, each name has its kind, as in kubectl."""
    groups = [(kind, [_row(kind, obj) for obj in group]) for kind, group in groupby(objects, _kind_of)]
    for position, (kind, rows) in enumerate(groups):
        first = 0 if with_namespaces and any(row[0] != _NONE for row in rows) else 1
        prefix = f"{kind}/" if len(groups) > 1 else ""
        shown = ([namespace, prefix + name, *rest][first:] for namespace, name, *rest in rows)
        if position:
            yield ""
        yield from table(shown, *["NAMESPACE", "NAME", *_COLUMNS.get(kind, {}), "CREATED"][first:])


def _row(kind: str, obj: Obj) -> list[str]:
    cells = *_PLACE, *_COLUMNS.get(kind, {}).values(), _CREATED
    return [str(cell(obj)) or _NONE for cell in cells]


def yaml_lines(value: Any, indent: str = "") -> list[str]:
    """Returns a map or a list as lines of YAML. PyYAML would take half of a large comparison's time."""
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
    lines = unified_hunks(yaml_lines(difference.old), yaml_lines(difference.new))
    return ((_SIGNS.get(line[0], ""), line) for line in lines)


def comparison_headline(found: Comparison) -> str:
    none = "No differences" if found.complete else "No differences in what could be read"
    return tally(found.counts, CHANGES) or none


def in_order(found: Comparison) -> list[Difference]:
    return sorted(found.differences, key=lambda each: CHANGES.index(each.change))


def comparison_lines(found: Comparison) -> Iterator[Line]:
    if not found.differences:
        return
    yield "title", f"From {found.old} to {found.new}: {comparison_headline(found)}"
    differences = in_order(found)
    yield from ((each.change, f"  {each.change:<8} {each.ref}") for each in differences)
    for each in differences:
        yield "", ""
        yield "title", "--- /dev/null" if each.change == "added" else f"--- a/{each.ref}"
        yield "title", "+++ /dev/null" if each.change == "removed" else f"+++ b/{each.ref}"
        yield from hunk_lines(each)


def history_lines(found: ObjectHistory, flags: list[str]) -> Iterator[Line]:
    """Yields the revisions, and then the command that restores the object, with `flags` in it."""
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
        yield "title", f"  {_restore_command(found.ref, flags, found.last_backup)}"


def _revision_lines(revision: Revision) -> Iterator[Line]:
    when = f"  {timestamp(revision.started)}" if revision.started else ""
    note = f"  ({revision.message})" if revision.message else ""
    style = revision.change if revision.difference else ""
    yield style, f"{revision.change.replace('-', ' '):<11}  {revision.backup}{when}{note}"
    if revision.difference and revision.change == "changed":
        yield from ((style, f"    {text}") for style, text in hunk_lines(revision.difference))


def _restore_command(ref: Ref, flags: list[str], backup: str) -> str:
    """Returns the command that restores one object, or a Namespace with all that it held."""
    words = ["restow", "restore", *flags, "--from-backup", backup]
    if ref.resource == NAMESPACES:
        return shlex.join([*words, "--include-namespaces", _literal(ref.name)])
    words += ["--include-namespaces", _literal(ref.namespace)] if ref.namespace else []
    return shlex.join(
        [*words, "--include-names", _literal(f"{ref.resource}/{ref.name}"), "--with-dependencies"]
    )


def _literal(name: str) -> str:
    """Returns a glob that matches only this name. A comma goes in braces, where it does not end the glob."""
    return re.sub(r"[*?[\]{}\\]", r"\\\g<0>", name).replace(",", r"{\,}")
