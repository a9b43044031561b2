"""Finds the Kubernetes objects in one YAML or JSON file."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from restow.backup.layout import MAX_MANIFEST_SIZE
from restow.backup.tar import MAX_FILE_SIZE, too_large
from restow.kinds.apis import ALL_APIS
from restow.kinds.paths import dig
from restow.model.errors import ItemError, RestowError, suggestion
from restow.model.objects import MAX_DEPTH, Obj, decode_text, dumps, shape_fault
from restow.model.secret_manifests import decoded
from restow.util.documents import Document
from restow.util.limits import LARGEST_REQUEST, OverLimit, count_values

MAX_JSON_VALUES = 20_000_000

_KINDS = {api.kind for api in ALL_APIS}
_SPELLINGS = {(api.api_version, api.kind.lower()): api.kind for api in ALL_APIS}
_BY_PATH = {api.path(): api for api in ALL_APIS}
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[{"])')
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_DOCUMENT_START = re.compile(r"^(?:%.*\n){0,9}\ufeff?---(?=\s)", re.M)
_ITEMS = re.compile(r"^items:\r?\n(?=( *)- )", re.M)
_KUBECTL_ERROR = re.compile(
    rb"(Error from server|Unable to connect to the server|The connection to the server)\b|error: .*\s*\Z"
)
_ENCRYPTED = "it is encrypted. Restore it with Rancher's operator, or take a backup without encryption"


class Found(NamedTuple):
    """An object as a file has it."""

    place: str  # The file, and the line or the position in it.
    api_version: str
    kind: str
    namespace: str
    name: str
    data: bytes  # Its JSON.


class Contents(NamedTuple):
    """A file's objects, and why the others in it cannot be used."""

    objects: list[Found]
    faults: list[str]


def read_objects(source: str, data: bytes) -> Contents:
    """Returns what is in a file. One that cannot be parsed to its end gives a fault, and no object."""
    if _KUBECTL_ERROR.match(data):
        return Contents([], [f"{source}: it starts with an error of kubectl, in place of objects"])
    contents, others, size = Contents([], []), list[str](), 0
    try:
        for place, value in (entry for each in parse(source, data) for entry in _entries(*each)):
            if fault := _fault(value):
                (contents.faults if _is_meant_as_object(value) else others).append(f"{place}: {fault}")
                continue
            contents.objects.append(found := _found(place, value))
            if (size := size + len(found.data)) > 2 * MAX_MANIFEST_SIZE:
                raise OverLimit(f"{source}: its aliases expand to more than {MAX_MANIFEST_SIZE >> 19} MiB")
    except RestowError as error:
        return Contents([], [str(error)])
    # Between objects, anything else is what has become of one, or an error that was printed in its place.
    return Contents(contents.objects, contents.faults + (others if contents.objects else []))


def parse(source: str, data: bytes) -> Iterator[tuple[str, Any]]:
    """Yields each document of a file with its place."""
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        raise RestowError(f"{source} is not UTF-8 or UTF-16 text (byte {error.start})") from None
    if not _JSON_START.match(text):
        return _yaml_documents(source, text)
    if count_values(data) > MAX_JSON_VALUES:
        raise OverLimit(f"{source} holds more than {MAX_JSON_VALUES:,} values")
    try:
        return iter([*_json_documents(source, text)])
    except RecursionError:
        raise OverLimit(f"{source} is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        with suppress(RestowError):
            return iter([*_yaml_documents(source, text)])
        where = f"{source}, line {error.lineno}" if isinstance(error, json.JSONDecodeError) else source
        raise RestowError(
            f"{where}: not valid JSON: {getattr(error, 'msg', 'a number is too long')}"
        ) from None


def _json_documents(source: str, text: str) -> Iterator[tuple[str, Any]]:
    """Yields one value after the other, as jq prints them."""
    decoder, start, end, line = json.JSONDecoder(), 0, 0, 1
    while following := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, following.start()), following.start()
        value, end = decoder.raw_decode(text, start)
        yield _place(source, line), value


def _yaml_documents(source: str, text: str) -> Iterator[tuple[str, Any]]:
    """Parses each document by itself, so that the limits hold for one and not for a whole cluster."""
    line = 1
    for start, end in pairwise([0, *(found.start() for found in _DOCUMENT_START.finditer(text)), len(text)]):
        for skipped, part in _parts(document := text[start:end]):
            values = _yaml_values(source, part, line - 1 + skipped)
            yield from ((_place(source, line + skipped), value) for value in values)
        line += document.count("\n")


def _parts(document: str) -> Iterator[tuple[int, str]]:
    """Cuts a long List into short ones. Each comes with the number of lines that were cut before it."""
    if len(document) <= LARGEST_REQUEST or not (items := _ITEMS.search(document)):
        yield 0, document
        return
    start, indent = items.end(), items[1]
    after = re.compile(r"^(?!- )[^\s#]", re.M).search(document, start)
    end, entry = after.start() if after else len(document), re.compile(f"^{indent}- ", re.M)
    skipped, head, tail = 0, document[:start], document[end:]
    while start < end:
        cut = following.start() if (following := entry.search(document, start + (1 << 19), end)) else end
        yield skipped, head + document[start:cut] + tail
        skipped, start = skipped + document.count("\n", start, cut), cut


def _yaml_values(source: str, text: str, lines_before: int) -> list[Any]:
    try:
        return Document(source=source, text=text).parse()
    except OverLimit:
        raise
    except RestowError:
        pass
    try:  # Once more, for an error with the line in the whole file.
        return Document(source=source, text="\n" * lines_before + text).parse()
    except RestowError as error:
        hint = ". If it is a template, render it first" if "{{" in text else ""
        raise RestowError(f"{error}{hint}") from None


def _place(source: str, line: int) -> str:
    return f"{source}, line {line}" if line > 1 else source


def _entries(place: str, value: Any, of_list: Obj | None = None) -> Iterator[tuple[str, Any]]:
    """Yields a value, or else the entries of the array or the List that it is."""
    if isinstance(value, dict) and _is_list(value):
        if value.get("apiVersion") and "kind" not in value:  # kubectl prints the kind after the items.
            raise RestowError(f"{place}: its List has no kind, so the file is probably cut short")
        if dig(value, "metadata", "continue"):
            raise RestowError(f"{place}: its List is only one page of a longer one")
        of_list, value = value, value["items"] or []
    if isinstance(value, list):
        for number, entry in enumerate(value, 1):
            yield from _entries(f"{place}, item {number}", entry, of_list)
    elif isinstance(value, str) and decoded(value[:12]).startswith("k8s:enc:"):
        raise RestowError(f"{place}: {_ENCRYPTED}")
    elif value is not None:
        yield place, _type_of(value, of_list) | value if isinstance(value, dict) else value


def _is_list(value: Obj) -> bool:
    """A custom kind such as AccessList may have items too, but it has a name."""
    kind, has_items = str(value.get("kind", "List")), isinstance(value.get("items", 0), list | None)
    return has_items and kind.endswith("List") and not dig(value, "metadata", "name")


def _type_of(obj: Obj, of_list: Obj | None) -> Obj:
    """Returns the apiVersion and the kind that Go's typed clients leave out, if something else shows them."""
    if "kind" in obj:
        return {}
    if of_list and (kind := str(of_list.get("kind", "")).removesuffix("List")):
        return {"apiVersion": of_list.get("apiVersion"), "kind": kind}
    collection = str(dig(obj, "metadata", "selfLink")).rpartition("/")[0]
    if api := _BY_PATH.get(re.sub(r"/namespaces/[^/]+/", "/", collection)):
        return {"apiVersion": api.api_version, "kind": api.kind}
    if dig(obj, "metadata", "name") == f"{dig(obj, 'spec', 'names', 'plural')}.{dig(obj, 'spec', 'group')}":
        version = "v1beta1" if "version" in obj["spec"] else "v1"
        return {"apiVersion": f"apiextensions.k8s.io/{version}", "kind": "CustomResourceDefinition"}
    return {}


def _is_meant_as_object(value: Any) -> bool:
    """Tells a broken object from the settings of some tool, which may have a kind too."""
    if not isinstance(value, dict):
        return False
    fields = {key.lower(): field for key, field in value.items()}
    is_typed = bool(fields.keys() & {"metadata", "items"} and fields.keys() & {"apiversion", "kind"})
    is_known = str(fields.get("kind")).removesuffix("List") in {*_KINDS, ""}
    return is_typed or is_known or _is_cut_short(value) or bool(dig(fields, "metadata", "name"))


def _is_cut_short(value: Obj) -> bool:
    """kubectl prints the keys in alphabetical order, so a Secret's data comes before its kind and name."""
    has_version = re.fullmatch(r"(.+\..+/|\w+/)?v\d\w*", str(value.get("apiVersion")))
    ends_early = all(str(key) < "kind" for key in value) or value.keys() == {"apiVersion", "kind"}
    return bool(has_version) and ends_early


def _fault(value: Any) -> str:
    """Returns why a value cannot be restored as an object, or the empty string."""
    if fault := shape_fault(value) or _misspelling(value):
        return fault
    try:
        json.dumps(value, allow_nan=False)  # orjson would write null for `.inf`.
        return too_large(MAX_FILE_SIZE) if len(dumps(value)) > MAX_FILE_SIZE else ""
    except (TypeError, ValueError):
        return "it has a value that JSON cannot hold, such as .inf or !!binary"
    except ItemError as error:
        return str(error)


def _misspelling(obj: Obj) -> str:
    """Returns what would put an object under the wrong resource or into the wrong namespace."""
    kind, metadata = obj["kind"], obj["metadata"]
    spelt = _SPELLINGS.get((obj["apiVersion"], kind.lower()), kind)
    if kind != spelt or not re.fullmatch(r"[-a-zA-Z0-9]+", kind):
        return "it has no valid kind" + (f"; did you mean {spelt!r}?" if kind != spelt else "")
    if namespace := metadata.get("namespace"):
        return "" if re.fullmatch(r"[-a-z0-9]+", namespace) else "its metadata.namespace is not a name"
    is_astray = "namespace" in obj or suggestion("namespace", metadata.keys() - {"namespace"}, cutoff=0.8)
    return "its namespace is not at metadata.namespace" if is_astray else ""


def _found(place: str, obj: Obj) -> Found:
    namespace, name = obj["metadata"].get("namespace") or "", obj["metadata"]["name"]
    return Found(place, obj["apiVersion"], obj["kind"], namespace, name, dumps(obj))
