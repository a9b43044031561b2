"""Writes a folder for git: a file for each object, with no more in it than its author would have written."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path

from restow import kinds
from restow.kinds.assigned import BOOKKEEPING
from restow.kinds.defaults import builtin_schema, drop_defaults
from restow.kinds.paths import dig, find
from restow.kinds.profiles import Profiles, profiles_of
from restow.model.errors import listing
from restow.model.objects import Obj, Ref
from restow.model.result import Outcome
from restow.model.secrets import is_secret_object
from restow.run.target import Run, Written
from restow.sdk import Item
from restow.targets.git_secrets import SecretRemover, ToSupply, instructions
from restow.targets.manifests import FolderTarget
from restow.targets.offline import Output
from restow.util.escapes import escape_unprintable
from restow.util.files import entries_of, write_private, writing
from restow.util.yaml_text import to_yaml

_INDEX, _TO_SUPPLY = "kustomization.yaml", "SECRETS.txt"
_HEADER = b"# Written by restow transform, which replaces this whole folder when it runs again.\n"
_CLUSTER = "_cluster"  # No namespace has this name.


class KustomizeTarget(FolderTarget):
    def __init__(self, path: Path, version: tuple[int, int], with_secrets: bool) -> None:
        super().__init__(path, version)
        self._with_secrets = with_secrets
        self._entries: dict[str, list[str]] = defaultdict(list)  # By folder.
        self._missing: list[ToSupply] = []

    def begin(self, run: Run) -> None:
        super().begin(run)
        self._remover, self._profiles = SecretRemover(run), profiles_of(run.spec.profiles)

    def write(self, item: Item) -> Written:
        _drop_generated(item)
        if maker := _maker_of(item, self._profiles):
            item.skip("derived", f"{maker} makes it, so it does not belong in git")
        if is_secret_object(item.body) and not self._with_secrets:
            self._note_secret(item)
            item.skip("secret", "Secrets and Helm's records stay out of git, unless you give --with-secrets")
        if item.resource == kinds.CLAIMS:
            self._unbind(item)
        ref = self.place(item)
        namespace = ref.name if item.resource == kinds.NAMESPACES else ref.namespace
        folder = _portable(namespace) if namespace else _CLUSTER
        path = f"{folder}/{_portable(ref.resource)}_{_portable(ref.name)}.yaml"
        body = item.body if self._with_secrets else self._without_secrets(item, ref, path)
        self._output.parts.append((path, to_yaml(body)))
        return Written(Outcome.WRITTEN, ref)

    def _note_secret(self, item: Item) -> None:
        ref = Ref(item.resource, item.metadata.get("namespace", ""), item.metadata["name"])
        maps = (item.body.get(field) for field in ("data", "stringData"))
        keys = sorted({key for each in maps if isinstance(each, dict) for key in each})
        self._output.parts.append((_TO_SUPPLY, ToSupply(ref, item.ref, keys)))

    def _without_secrets(self, item: Item, ref: Ref, path: str) -> Obj:
        body, referenced, removed = self._remover.clean(item)
        if referenced:
            message = f"it now reads a value from the Secret {listing(referenced)}, in place of a copy"
            self.findings_of(item).warn("secret-referenced", message)
        if removed:
            message = (
                f"a Secret's value was taken out of {listing(removed)}, so the folder does not apply this "
                f"object. {_TO_SUPPLY} says how to supply it"
            )
            self.findings_of(item).warn("secret-removed", message)
            self._output.parts.append((_TO_SUPPLY, ToSupply(ref, item.ref, removed, path)))
        return body

    def _emit(self, output: Output) -> None:
        with writing(self._path):
            for path, data in output.parts:
                if path == _TO_SUPPLY:
                    self._missing.append(data)
                    continue
                folder, _, file = path.partition("/")
                self._entries[folder].append(file)
                _write(self._draft.path / path, data)

    def _unbind(self, claim: Item) -> None:
        """Unbinds a PVC from a provisioned volume, which is not in the folder and would be waited for."""
        name = dig(claim.body, "spec", "volumeName")
        if name and _is_provisioned(self.run.saved(Ref(kinds.VOLUMES, "", name))):
            del claim.body["spec"]["volumeName"]
            self.findings_of(claim).warn("claim-empty", f"it gets a new, empty volume in place of {name}")

    def _may_replace(self, path: Path) -> bool:
        return path.is_dir() and _is_earlier_output(path)

    def _close_file(self) -> None:
        incomplete = {each.file for each in self._missing}
        for folder, entries in {**self._entries, "": list(self._entries)}.items():
            held = {entry for entry in entries if f"{folder}/{entry}" in incomplete}
            _write(self._draft.path / folder / _INDEX, _index(sorted({*entries} - held), sorted(held)))
        if self._missing:
            text = escape_unprintable("".join(f"{line}\n" for line in instructions(self._missing)))
            _write(self._draft.path / _TO_SUPPLY, _HEADER + text.encode())
            self.run.remark(
                f"{self._path / _TO_SUPPLY} lists what was kept out of git, and how to supply it."
            )


def _index(applied: list[str], held: list[str]) -> bytes:
    index = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": applied}
    comments = [f"These lack the value of a Secret. See ../{_TO_SUPPLY}.", *(f"- {file}" for file in held)]
    return _HEADER + to_yaml(index) + "".join(f"# {line}\n" for line in comments if held).encode()


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(0o700, exist_ok=True)
    write_private(path, data)


def _is_earlier_output(folder: Path) -> bool:
    """Returns whether restow wrote all of the folder. What others added, such as .git, must stay."""
    entries, index = entries_of(folder), folder / _INDEX
    if not index.is_file() or not (text := index.read_bytes()).startswith(_HEADER):
        return not entries
    listed = {*re.findall(r"""^(?:# | *)- ["']?([-\w.]+)""", text.decode(errors="replace"), re.MULTILINE)}

    def is_ours(entry: Path) -> bool:
        if entry.is_dir():
            return entry.name in listed and _is_earlier_output(entry)
        if entry.name in (_INDEX, _TO_SUPPLY):
            return entry.read_bytes().startswith(_HEADER)
        return entry.name in listed and "_" in entry.name

    return all(map(is_ours, entries))


def _portable(name: str) -> str:
    """Returns a unique file name that also works where names ignore case or cannot have a colon."""
    safe = re.sub(r"[^-a-z0-9.]|^\.", "-", name.lower())[:100]
    return name if safe == name else f"{safe}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _is_provisioned(volume: Obj | None) -> bool:
    return bool(dig(volume, "metadata", "annotations", "pv.kubernetes.io/provisioned-by"))


def _maker_of(item: Item, profiles: Profiles) -> str:
    for owner in find(item.held, "metadata/ownerReferences/*"):
        if dig(owner, "controller"):
            return f"the {owner.get('kind')} {owner.get('name')}"
    if item.resource == kinds.VOLUMES and _is_provisioned(item.original()):
        return "a storage provisioner"
    is_bare = item.body.keys() == {"apiVersion", "kind", "metadata"} and len(item.metadata) == 2
    is_edited = item.resource == kinds.SERVICE_ACCOUNTS and not is_bare
    return "the cluster" if profiles.is_in_every_namespace(item.ref) and not is_edited else ""


def _drop_generated(item: Item) -> None:
    drop_defaults(item.body, builtin_schema(item.resource))
    for key in ("labels", "annotations", "finalizers"):
        found = item.metadata.pop(key, None) or {}
        if kept := [name for name in found if not BOOKKEEPING.match(str(name))]:
            item.metadata[key] = {name: found[name] for name in kept} if isinstance(found, dict) else kept
