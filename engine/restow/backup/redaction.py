"""A copy of a backup without its credentials.

It is made before any action runs, so no result, diff or message of the run can hold one.
"""

import gzip
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import monotonic
from typing import Any

import yaml

from restow import kinds
from restow.backup.archive import Backup
from restow.backup.credentials import REDACTED, URL_PASSWORD, Scanner, hide_password_flags, names_a_credential
from restow.backup.tar import Member
from restow.kinds.apis import ALL_APIS
from restow.kinds.diff import differences
from restow.kinds.paths import dig, find, remove, slots
from restow.model.errors import ItemError, RestowError, listing
from restow.model.objects import Obj, Ref, dumps, group_of, loads
from restow.sdk import Action, Context, Item
from restow.util.documents import Quota
from restow.util.yaml_text import to_yaml

MAX_RECORD_SIZE = 64 << 20  # Of Helm's record of a release, inflated.

_BUILT_IN_GROUPS = {group_of(api.api_version) for api in ALL_APIS}
# In a built-in kind, people write free text only below these keys. In a custom one they may do so anywhere.
_FREE_TEXT = re.compile(
    "annotations|args|command|data|env|httpGet|message|mountOptions|options|parameters|repository|url"
    "|volumeAttributes"
)
# Names of other things, which must still match.
_REFERENCE = re.compile(
    r"apiVersion|kind|name|namespace|uid|image|labels|ownerReferences|valueFrom|imagePullSecrets|caBundle"
    r"|existingSecret|(.*S|s)elector|.*[a-z](Name|Namespace|Refs?)"
    r"|csi\.storage\.k8s\.io/.*|meta\.helm\.sh/.*|kubernetes\.io/service-account\.(name|uid)"
)
_COPY_OF_THE_OBJECT = re.compile(r"last-applied|kapp\.k14s\.io/original$|cattle\.io/applied$|original-config")
_HARMLESS_ON_A_SECRET = re.compile(
    r"(meta\.)?helm\.sh/|kubernetes\.io/service-account\.|argocd\.argoproj\.io/"
)
_HELM_VALUES = {
    "HelmRelease": ("spec/values",),
    **dict.fromkeys(("HelmChart", "HelmChartConfig"), ("spec/valuesContent", "spec/set")),
    **{
        kind: tuple(
            f"{holder}/{source}/helm/{values}"
            for holder in holders
            for source in ("source", "sources/*")
            for values in ("values", "valuesObject", "parameters/*/value")
        )
        for kind, holders in (
            ("Application", ("spec", "operation/sync")),
            ("ApplicationSet", ("spec/template/spec",)),
        )
    },
}
# The API server parses these.
_VALID_VALUES = {".dockerconfigjson": '{"auths":{}}', ".dockercfg": "{}"}


@contextmanager
def redacted(source: Backup) -> Iterator[tuple[Backup, Action]]:
    """The copy, and an action that lists on each item what was replaced."""
    started, listed = monotonic(), _ListRedactions()
    with closing(Backup(source.name, source.label)) as copy:
        copy.read(_members(source, _Redactor(source), listed))
        for fact in ("options", "applied", "warnings", "sidecar", "sha256", "taken"):
            setattr(copy, fact, getattr(source, fact))
        for ref, notes in source.notes.items():  # A repository's address may have a password.
            copy.notes[ref] = loads(URL_PASSWORD.sub(f"://{REDACTED}@", dumps(notes).decode()).encode())
        copy.seconds_to_read = source.seconds_to_read + monotonic() - started
        yield copy, listed


class _ListRedactions(Action):
    name = "redact"
    order = 1000
    stateless = True

    def __init__(self) -> None:
        self.paths: dict[Ref, list[str]] = {}

    def apply(self, item: Item, context: Context) -> None:
        if paths := self.paths.get(item.ref):
            item.warn("redacted", f"replaced {listing(paths, most=100)}")


def _members(source: Backup, redactor: "_Redactor", listed: _ListRedactions) -> Iterator[Member]:
    """An item that cannot be redacted becomes a file with no content, which fails."""
    for ref, number in source.entries.items():
        scope = f"namespaces/{ref.namespace}" if ref.namespace else "cluster"
        for version in (*source.versions.get(ref, ()), ""):
            path = "/".join(filter(None, ("resources", ref.resource, version, scope, f"{ref.name}.json")))
            try:
                before, body = source.load(ref, version), source.load(ref, version)
                redactor.redact(body)
                listed.paths[ref] = [pointer for pointer, _, _ in differences(before, body)]
                remove(body, "metadata/managedFields")  # Its keys quote the values of lists.
                yield path, source.spool.modes[number], dumps(body), ""
            except ItemError as error:
                yield (path, 0, b"", str(error).removeprefix("its file in the backup cannot be used: "))
            except (
                ValueError,
                LookupError,
                TypeError,
                AttributeError,
                zlib.error,
                yaml.YAMLError,
                RestowError,
            ) as error:
                # The error's own words may quote the value.
                yield (path, 0, b"", f"it cannot be redacted ({type(error).__name__}), so it is left out")


class _Redactor:
    def __init__(self, backup: Backup) -> None:
        public = {part for ref in backup.entries for part in ref}
        secrets = filter(None, map(backup.find, backup.by_resource.get(kinds.SECRETS, ())))
        self._scanner = Scanner(value for each in secrets for value in _values_of(each, public))

    def redact(self, obj: Obj) -> None:
        """Edits it in place."""
        record = self._helm_record(obj) if _is_helm_record(obj) else None
        if record or dig(obj, "metadata", "labels", "OWNER") == "TILLER":  # Helm 2 wrote protobuf.
            obj["data"] = _blank(obj.get("data"))
        for path in _HELM_VALUES.get(obj["kind"], ()):
            for holder, key in slots(obj, path):
                is_yaml = isinstance(holder[key], str) and key != "value"
                holder[key] = "{}" if is_yaml else _blank(holder[key])
        if obj["kind"] == "Application":
            obj.pop("status", None)  # It repeats the values, for each sync.
        if obj["kind"] == "CustomResourceDefinition":  # A schema only describes credentials.
            self._walk(obj["metadata"], "metadata", free=False)
        else:
            self._walk(obj, "", free=group_of(obj["apiVersion"]) not in _BUILT_IN_GROUPS)
        if record:
            obj["data"]["release"] = record

    def _walk(self, value: Any, key: str, free: bool) -> Any:
        if isinstance(value, dict):
            return self._walk_map(value, key, free)
        if isinstance(value, list):  # In a command, the word after --password is one.
            value = hide_password_flags(value) if free else value
            flags = [each if str(each).startswith("-") and "=" not in str(each) else "" for each in value]
            return [
                self._walk(each, str(before) if before and not flag else key, free)
                for each, flag, before in zip(value, flags, ["", *flags], strict=False)
            ]
        if isinstance(value, str) and free:
            return self._scanner.redact(value, key)
        return 0 if free and type(value) is int and names_a_credential(key) else value

    def _walk_map(self, value: Obj, key: str, free: bool) -> Obj:
        done = _blank_secret(value) if value.get("kind") == "Secret" else ()
        if isinstance(command := value.get("command"), list) and isinstance(value.get("args"), list):
            words = hide_password_flags(command + value["args"])
            value.update(command=words[: len(command)], args=words[len(command) :])
        for name, child in value.items():
            if key == "annotations" and _COPY_OF_THE_OBJECT.search(name):
                value[name] = "{}"
            elif name == "binaryData":  # No scanner can read it.
                value[name] = _blank(child, _encoded(REDACTED))
            elif name not in done and not _is_reference(value, key, name):
                called = str(value.get("name") or value.get("key") or key) if name == "value" else name
                value[name] = self._walk(child, called, free or bool(_FREE_TEXT.fullmatch(name)))
        return value

    def _helm_record(self, obj: Obj) -> str:
        """JSON, gzipped and in base64. A Secret adds its own base64."""
        in_secret = obj["kind"] == "Secret"
        data = b64decode(obj["data"]["release"], validate=True)
        data = b64decode(data, validate=True) if in_secret else data
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, MAX_RECORD_SIZE)
        release = loads(data)
        # The chart's files and templates may hold anything, and the notes often print a password.
        remove(release, "chart/files", "chart/templates", "chart/schema", "info/notes", "info/resources")
        for holder, key in (*slots(release, "config"), *slots(release, "chart/values")):
            holder[key] = _blank(holder[key])
        for holder in (release, *find(release, "hooks/*")):
            holder["manifest"] = "".join(self._manifests(holder.get("manifest") or ""))
        self._walk(release.get("info"), "info", free=True)
        for part in ("metadata", "lock"):
            for dependency in find(release, f"chart/{part}/dependencies/*"):
                self._walk(dependency, "", free=False)  # Its repository's address may have a password.
        record = b64encode(gzip.compress(dumps(release), mtime=0)).decode()
        return _encoded(record) if in_secret else record

    def _manifests(self, text: str) -> Iterator[str]:
        quota = Quota("a Helm record")
        for document in filter(None, yaml.load_all(text, _Loader)):
            quota.charge(document)
            document = loads(dumps(document))  # No two places share a value, as YAML's aliases do.
            is_list = document["kind"].endswith("List") and "items" in document
            for obj in find(document, "items/*") if is_list else [document]:
                obj.setdefault("apiVersion", document["apiVersion"])  # A SecretList's items need not say.
                obj.setdefault("kind", document["kind"].removesuffix("List"))
                self.redact(obj)
            yield f"---\n{to_yaml(document).decode()}"


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Keys are text, as in Go. A ConfigMap of TCP services has numbers there."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Obj:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _is_reference(holder: Obj, holder_key: str, name: str) -> bool:
    if holder_key in ("data", "annotations") and isinstance(holder[name], str) and "/" not in name:
        return False  # People name these keys as they like.
    return bool(_REFERENCE.fullmatch(name) or (name == "key" and holder.keys() & {"name", "operator"}))


def _is_helm_record(obj: Obj) -> bool:
    is_helms = dig(obj, "metadata", "labels", "owner") == "helm" or obj.get("type") == "helm.sh/release.v1"
    return is_helms and obj["kind"] in ("Secret", "ConfigMap") and bool(dig(obj, "data", "release"))


def _blank_secret(secret: Obj) -> tuple[str, ...]:
    """Gives the fields that it has dealt with."""
    for field, spell in (("data", _encoded), ("stringData", str)):
        for key, value in (secret.get(field) or {}).items():
            secret[field][key] = value and spell(_VALID_VALUES.get(key, REDACTED))
    for key in (annotations := dig(secret, "metadata", "annotations") or {}):
        if not _HARMLESS_ON_A_SECRET.match(key):  # Some controllers keep a copy of the value there.
            annotations[key] = REDACTED
    return "data", "stringData"


def _blank(value: Any, text: str = REDACTED) -> Any:
    """The same keys, with no text or number left."""
    if isinstance(value, dict):
        return {key: _blank(child, text) for key, child in value.items()}
    if isinstance(value, list):
        return [_blank(child, text) for child in value]
    return value if not value or value is True else text if isinstance(value, str) else 0


def _encoded(text: str) -> str:
    return b64encode(text.encode()).decode()


def _values_of(secret: Obj, public: set[str]) -> Iterator[str]:
    """Plain and in base64. One that is also an object's name is in the copy anyway."""
    with suppress(AttributeError):  # It then fails, when its turn comes.
        yield from {str(value).strip() for value in (secret.get("stringData") or {}).values()} - public
        for value in (secret.get("data") or {}).values():
            with suppress(ValueError, TypeError):
                if (text := b64decode(value).decode(errors="replace").strip()) not in public:
                    yield from (text, value)
