"""What an item needs beside it, and who is left behind that names it."""

from collections.abc import Iterator
from typing import NamedTuple

from restow import kinds
from restow.backup.archive import Backup
from restow.kinds.catalog import current
from restow.kinds.paths import dig, find
from restow.model.objects import Ref
from restow.model.result import Notice
from restow.model.spec import RestoreSpec
from restow.plan.filters import Filters


class Need(NamedTuple):
    path: str  # To the name of the needed object.
    resource: str
    vital: bool = False  # The server refuses the item without it.


def _pod_needs(spec: str) -> list[Need]:
    return [
        Need(f"{spec}/priorityClassName", kinds.PRIORITY_CLASSES, vital=True),
        Need(f"{spec}/runtimeClassName", kinds.RUNTIME_CLASSES, vital=True),
        Need(f"{spec}/volumes/*/persistentVolumeClaim/claimName", kinds.CLAIMS),
    ]


def _claim_needs(claim: str) -> list[Need]:
    annotation = kinds.STORAGE_CLASS_ANNOTATION.replace("/", "~1")
    return [
        Need(f"{claim}/spec/storageClassName", kinds.STORAGE_CLASSES),
        Need(f"{claim}/metadata/annotations/{annotation}", kinds.STORAGE_CLASSES),
    ]


NEEDS = {resource: _pod_needs(spec) for resource, spec in kinds.POD_SPECS.items()}
for _resource, _claims in kinds.CLAIM_TEMPLATES.items():
    NEEDS.setdefault(_resource, []).extend(need for claim in _claims for need in _claim_needs(claim))
NEEDS[kinds.CLAIMS].append(Need("spec/volumeName", kinds.VOLUMES))
NEEDS[kinds.VOLUMES] = _claim_needs("")
# The token controller deletes a token whose account is missing.
NEEDS[kinds.SECRETS] = [
    Need("metadata/annotations/kubernetes.io~1service-account.name", kinds.SERVICE_ACCOUNTS)
]


def needed(
    selected: list[Ref], excluded: set[Ref], backup: Backup, filters: Filters, spec: RestoreSpec
) -> set[Ref]:
    """The excluded items that come along because selected ones need them, however indirectly."""
    found: set[Ref] = set()
    pending = list(selected) if excluded else []
    while pending:
        for ref, vital in _needs_of(pending.pop(), backup, spec):
            # Nothing can be restored without its namespace, so no filter holds that back.
            wanted = ref in excluded and ref not in found
            if wanted and (ref.resource == kinds.NAMESPACES or filters.admits_needed(ref, vital)):
                found.add(ref)
                pending.append(ref)
    return found


def _needs_of(ref: Ref, backup: Backup, spec: RestoreSpec) -> Iterator[tuple[Ref, bool]]:
    if current(ref.resource) in kinds.NEVER_RESTORED:
        return
    yield Ref(kinds.NAMESPACES, "", ref.namespace), True
    yield Ref(kinds.CRDS, "", ref.resource), True
    if needs := NEEDS.get(current(ref.resource)):
        body = backup.find(ref)
        for need in needs:
            renames = spec.storage_class_mapping if need.resource == kinds.STORAGE_CLASSES else {}
            for name in map(str, find(body, need.path)):
                for namespace in {ref.namespace, ""}:  # The backup has it in the scope that its kind has.
                    yield Ref(need.resource, namespace, renames.get(name, name)), need.vital


def bindings_left_behind(selected: set[Ref], backup: Backup) -> Iterator[tuple[Ref, Notice]]:
    """Each restored account that a binding outside the restore names, with a warning of it."""
    for resource in (kinds.CLUSTER_ROLE_BINDINGS, kinds.ROLE_BINDINGS):
        for binding in backup.by_resource.get(resource, []):
            if binding in selected:
                continue
            for subject in find(backup.find(binding), "subjects/*"):
                account = _account_of(subject, binding.namespace)
                if account in selected:
                    message = (
                        f"{binding} grants rights to the ServiceAccount {account.namespace}/{account.name}, "
                        "but is not restored"
                    )
                    yield account, Notice("binding-left-behind", message)


def _account_of(subject: object, default_namespace: str) -> Ref:
    kind, name = dig(subject, "kind"), str(dig(subject, "name"))
    if kind == "User" and name.startswith("system:serviceaccount:") and name.count(":") == 3:
        return Ref(kinds.SERVICE_ACCOUNTS, *name.split(":")[2:])
    resource = kinds.SERVICE_ACCOUNTS if kind == "ServiceAccount" else ""
    return Ref(resource, str(dig(subject, "namespace") or default_namespace), name)
