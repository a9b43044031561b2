"""Replaces the free text in an object. A value stays only if `safe_values` or the object's CRD allows it."""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from restow import kinds
from restow.backup import safe_values as safe
from restow.backup.archive import Backup
from restow.backup.stand_ins import REDACTED, SchemaField
from restow.kinds.paths import dig, find, remove
from restow.model.objects import Obj, dumps, group_of, loads
from restow.model.secrets import entries_of
from restow.util.yaml_text import to_yaml

# Kinds whose fields are known. People write free text only in the fields that `_Walk.typed` names.
_TYPED_GROUPS = {group_of(api.api_version) for api in kinds.ALL_APIS} | {"apps.openshift.io"}
_TEXT = {"args", "command", "env", "httpHeaders", "data", "stringData", "mountOptions", "options"}
_TEXT |= {"repository", "gmsaCredentialSpec", "message", "note", "description"}
_SETTINGS = {"parameters", "volumeAttributes"}
# In a custom resource, the keys below these are the user's own, so `name` or `type` there means nothing.
_USERS_KEYS = re.compile(r"args|command|data|stringData|values(Object)?|set|(.*E|e)nv(Vars)?|credentials?")
# The API server parses these.
_VALID_SECRETS = {".dockerconfigjson": '{"auths":{"REDACTED":{}}}', ".dockercfg": '{"REDACTED":{}}'}
_DNS_NAME = re.compile(r"(?<![\w-])(?=([\w-]++)\.([\w-]++)(\.svc\b)?)")
_SHORTEST_SECRET = 8  # A shorter value of a Secret equals a name or a choice by chance.


class Redactor:
    """Redacts the objects of one backup."""

    def __init__(self, backup: Backup) -> None:
        def objects(resource: str) -> Iterator[Obj]:
            return filter(None, map(backup.find, backup.by_resource.get(resource, ())))

        names = {part for ref in backup.entries for part in ref}
        values = (
            value for secret in objects(kinds.SECRETS) for _, value in entries_of(secret, is_secret=True)
        )
        self.secrets = {value.strip() for value in values if len(value) >= _SHORTEST_SECRET} - names
        self._namespaces = {ref.namespace for ref in backup.entries}
        self._services = {(ref.name, ref.namespace) for ref in backup.by_resource.get(kinds.SERVICES, ())}
        self._crds = {
            (str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind"))): crd
            for crd in objects(kinds.CRDS)
        }

    def redact(self, obj: Obj) -> Obj:
        group = group_of(obj["apiVersion"])
        if group not in _TYPED_GROUPS:
            schema = kinds.schema_in(self._crds.get((group, obj["kind"])), obj["apiVersion"])
            return _Walk(self).custom_resource(obj, SchemaField.root(schema))
        redacted = _Walk(self).built_in(obj)
        if kinds.helm.is_record(obj):
            redacted["data"]["release"] = kinds.helm.encode(self._release(kinds.helm.decode(obj)), obj)
            if obj["kind"] == "Secret":  # So that a restore sees what it is without unpacking it.
                redacted["data"]["redacted"] = _encoded(REDACTED)
        return redacted

    def services_in(self, text: str) -> list[str]:
        """Returns the DNS names of Services in the text, which a namespace mapping rewrites or warns of."""
        found = (
            f"{name if (name, namespace) in self._services else 'redacted'}.{namespace}{suffix}"
            for name, namespace, suffix in _DNS_NAME.findall(text)
            if (name, namespace) in self._services or (suffix and namespace in self._namespaces)
        )
        return list(dict.fromkeys(found))

    def _release(self, release: Obj) -> Obj:
        for holder, documents in kinds.helm.manifests(release):
            holder["manifest"] = "".join(map(self._document, documents))
        remove(release, "chart/files", "chart/templates", "chart/schema", "info/notes", "info/resources")
        walk = _Walk(self)
        copy: Obj = walk.custom(release | walk.texts(release, "config"), "", SchemaField())
        for path in ("", "hooks/*"):
            for holder, redacted in zip(find(release, path), find(copy, path), strict=True):
                redacted["manifest"] = holder.get("manifest", "")
        return copy

    def _document(self, text: str) -> str:
        if not isinstance(obj := kinds.helm.load(text), dict):
            return ""
        if kinds.helm.is_list(obj):
            items = [*map(self.redact, obj["items"])]
            obj = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "items": items}
        else:
            obj = self.redact(obj)
        return f"---\n{to_yaml(obj).decode()}"


class _Walk:
    """Builds the copy of one object."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._numbers: dict[str, int] = {}
        self._originals: dict[str, str] = {}  # By stand-in.

    def built_in(self, obj: Obj) -> Obj:
        copy: Obj = self.typed(obj, "")
        if obj["kind"] == "Secret":
            copy |= _secret_data(obj)
        elif obj["kind"] == "Service":
            _keep_chosen_ports(obj, copy)
        elif obj["kind"] == "ControllerRevision" and dig(obj, "data", "spec", "template", "$patch"):
            copy["data"] = self.typed(obj["data"], "")  # Its controller compares it with the workload's own.
        return copy

    def typed(self, value: Any, key: str) -> Any:
        """Copies a part of a built-in kind."""
        if key in ("env", "httpHeaders", "options") and isinstance(value, list):
            return [each | self.texts(each, "value") for each in value]
        if key in _TEXT:
            return self.text(value)
        if key in _SETTINGS:
            return self.custom(value, key, SchemaField())
        if key == "url" and isinstance(value, str):
            return f"https://redacted.invalid/{REDACTED}"
        if isinstance(value, list):
            return [self.typed(each, key) for each in value]
        if not isinstance(value, dict) or key == "openAPIV3Schema" or safe.holds_labels(key):
            return value
        if key == "annotations":
            return self._annotations(value)
        if key == "binaryData":
            return {name: data and _encoded(REDACTED) for name, data in value.items()}
        # The keys of managedFields quote the values of lists.
        copy = {name: self.typed(child, name) for name, child in value.items() if name != "managedFields"}
        return copy | self.texts(value, "path") if key == "httpGet" else copy

    def text(self, value: Any) -> Any:
        """Returns the same keys and lists, with every text and number replaced."""
        if isinstance(value, dict):
            return {key: self.text(child) for key, child in value.items()}
        if isinstance(value, list):
            return [*map(self.text, value)]
        if safe.is_constant(value):
            return value
        return " ".join((REDACTED, *self._redactor.services_in(value))) if isinstance(value, str) else 0

    def texts(self, holder: Obj, key: str) -> Obj:
        """Returns a map with just that key replaced, or an empty one if `holder` lacks it."""
        return {key: self.text(holder[key])} if key in holder else {}

    def _annotations(self, annotations: Obj) -> Obj:
        def copy(key: str, value: Any) -> Any:
            if safe.is_safe_annotation(key, value):
                return value
            return "{}" if key == kinds.LAST_APPLIED else self.text(value)

        return {key: copy(key, value) for key, value in annotations.items()}

    def custom_resource(self, obj: Obj, field: SchemaField) -> Obj:
        known = {key: self.typed(obj[key], key) for key in ("apiVersion", "kind", "metadata") if key in obj}
        rest = {key: value for key, value in obj.items() if key not in known}
        return known | self._members(rest, "", field, named=True)

    def custom(self, value: Any, key: str, field: SchemaField, named: bool = True) -> Any:
        """Copies a part of a custom resource. `named` is false where a key says nothing about its value."""
        if isinstance(value, list):
            return [self.custom(each, key, field.element(), named) for each in value]
        if isinstance(value, dict):
            if key == "annotations":
                return self._annotations(value)
            named = named and not _USERS_KEYS.fullmatch(key)
            return self._members(value, key, field, named) | (
                _secret_data(value) if value.get("kind") == "Secret" else {}
            )
        if safe.is_constant(value) or field.spells(value):
            return value
        is_allowed = safe.is_measure(value) or safe.is_safe_field(key, value)
        if named and is_allowed and value not in self._redactor.secrets:
            return value
        if isinstance(value, str):
            return self._stand_in(value, field)
        is_id = key.lower().removesuffix("s").endswith(("id", "number"))  # A restore takes 0 for no ID.
        return field.number_for(value, 1 if is_id else 0)

    def _members(self, holder: Obj, key: str, field: SchemaField, named: bool) -> Obj:
        def copy(name: str, value: Any) -> Any:
            if key == "env" and name in ("name", "valueFrom") and holder.keys() & {"value", "valueFrom"}:
                return self.custom(value, name, field.member(name))
            if named and isinstance(value, dict | list) and safe.holds_labels(name):
                return self._labels(value, field.member(name))
            is_reference = name == "key" and key.endswith("Ref")
            return self.custom(value, "name" if is_reference else name, field.member(name), named)

        return {name: copy(name, value) for name, value in holder.items()}

    def _labels(self, value: Any, field: SchemaField) -> Any:
        if isinstance(value, dict):
            return {key: self._labels(child, field.member(key)) for key, child in value.items()}
        if isinstance(value, list):
            return [self._labels(each, field.element()) for each in value]
        return self.custom(value, "name", field)

    def _stand_in(self, text: str, field: SchemaField) -> str:
        """Returns a text's replacement. Equal texts stay equal and others distinct, as CRDs may require."""
        number = self._numbers.setdefault(text, len(self._numbers) + 1)
        word = " ".join(
            (REDACTED if number == 1 else f"{REDACTED}-{number}", *self._redactor.services_in(text))
        )
        stand_in = field.text_for(text, word, lambda other: self._originals.get(other, text) != text)
        self._originals[stand_in] = text
        return stand_in


def _secret_data(secret: Obj) -> Obj:
    return {
        field: {
            key: value and spell(_VALID_SECRETS.get(key, REDACTED)) for key, value in secret[field].items()
        }
        for field, spell in (("data", _encoded), ("stringData", str))
        if isinstance(secret.get(field), dict)
    }


def _keep_chosen_ports(service: Obj, copy: Obj) -> None:
    """Keeps the two records from which a restore tells which node ports someone chose."""
    if managed := dig(service, "metadata", "managedFields"):
        copy["metadata"]["managedFields"] = managed
    with suppress(ValueError, LookupError, TypeError):
        applied = loads(service["metadata"]["annotations"][kinds.LAST_APPLIED].encode())
        copy["metadata"]["annotations"][kinds.LAST_APPLIED] = dumps({"spec": applied["spec"]}).decode()


def _encoded(text: str) -> str:
    return b64encode(text.encode()).decode()
