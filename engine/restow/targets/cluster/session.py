"""What the parts of a cluster target share, and the writes that all of them make."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from restow.kinds import BACKUP_LABEL, RESTORE_LABEL, SECRETS
from restow.kinds.apis import Api
from restow.kinds.catalog import BUILT_IN, Catalog
from restow.kinds.diff import is_zero, missing
from restow.kinds.paths import dig, find
from restow.kube.client import Client, Reply
from restow.model.errors import listing
from restow.model.objects import Obj, Ref
from restow.run.target import Findings, Run
from restow.sdk import Item
from restow.targets.cluster.edits import OUR_MANAGER
from restow.targets.cluster.journal import Journal, Operation
from restow.targets.cluster.polling import PollCache
from restow.targets.cluster.undo import UndoFile
from restow.targets.cluster.view import ClusterView
from restow.velero.restore import label_value, stamp


def saved_managers(item: Item) -> list[Obj]:
    return [entry for entry in find(item.held, "metadata/managedFields/*") if isinstance(entry, dict)]


def creating_manager(item: Item) -> str:
    """A create discards managedFields. Made in its sole manager's name, it needs no second request."""
    entries = saved_managers(item)
    sole = entries[0] if len(entries) == 1 and entries[0].get("operation") == "Update" else {}
    return str(sole.get("manager") or OUR_MANAGER)[:128]


@dataclass(frozen=True)
class Session:
    """The client, the run and the state that the parts of a cluster target share."""

    client: Client
    catalog: Catalog
    view: ClusterView
    polls: PollCache
    run: Run
    undo: UndoFile
    journal: Journal
    dry_run: bool
    verbatim: bool  # Objects keep the labels that they had, and do not get ours.
    findings_of: Callable[[Item], Findings]

    def create(self, item: Item, api: Api, *, trial: bool = False) -> Obj:
        path = api.path(item.metadata.get("namespace", ""))
        return self._write("POST", path, item, api, item.body, creating_manager(item), trial)

    def update(self, item: Item, api: Api, body: Obj) -> Obj:
        return self._write("PUT", api.path_of(body), item, api, body, OUR_MANAGER, trial=False)

    def warn(self, item: Item, code: str, message: str) -> None:
        self.findings_of(item).warn(code, message)

    def is_ours(self, live: Obj | None) -> bool:
        return bool(dig(live, "metadata", "labels", RESTORE_LABEL) == label_value(self.run.spec.name))

    def save_for_undo(self, operation: Operation, objects: dict[Ref, Obj], status: bool = False) -> None:
        if not self.dry_run:
            self.undo.save(objects)
            for ref, obj in objects.items():
                assert self.undo.path
                found = {"uid": obj["metadata"]["uid"], "foundFinalizers": find(obj, "metadata/finalizers/*")}
                self.journal.record(operation, ref, **found, savedIn=self.undo.path.name, status=status)

    def _write(
        self, method: str, path: str, item: Item, api: Api, body: Obj, manager: str, trial: bool
    ) -> Obj:
        if self.verbatim:
            _keep_labels(body, item.original())
        else:
            stamp(body, self.run.backup_name, self.run.spec.name)
        ref, is_real = api.ref_of(body), not (trial or self.dry_run)
        query = {"fieldManager": manager} | ({} if is_real else {"dryRun": "All"})
        send = partial(self.client.request, method, path, body, query)
        reply = self.journal.around(ref, send, creates=method == "POST") if is_real else send()
        report_pruning(item, body, reply, self.findings_of(item))
        if item.tasks and is_real:
            self.polls.note_write(api, ref.namespace, ref.name, reply.body)
        return reply.body


def _keep_labels(body: Obj, saved: Obj) -> None:
    """Gives the body those of our labels that the saved object had, and no others of ours."""
    labels, before = (dig(obj, "metadata", "labels") or {} for obj in (body, saved))
    ours = {BACKUP_LABEL, RESTORE_LABEL}
    others = {key: value for key, value in labels.items() if key not in ours}
    body["metadata"]["labels"] = others | {key: before[key] for key in ours & before.keys()}


_UNKNOWN_FIELD = re.compile(r'unknown field "(.*)"')
_LIMIT_RANGER = "kubernetes.io/limit-ranger"
_WRITE_ONLY = {(SECRETS, "/stringData")}


def report_pruning(item: Item, sent: Obj, reply: Reply, findings: Findings) -> None:
    """Goes by the reply itself: the server's warnings are capped, and old servers send none."""
    named = {found[1] for text in reply.warnings if (found := _UNKNOWN_FIELD.fullmatch(text))}
    unknown = {"/" + re.sub(r"\[(\d+)\]", r".\1", path).replace(".", "/") for path in named}
    content = {key: value for key, value in sent.items() if key != "status"}
    pruned = [
        path
        for path, value in missing(content, reply.body)
        if path in unknown or not _dropped_harmlessly(item.resource, path, value)
    ]
    if pruned:
        findings.warn("fields-pruned", f"the server dropped {listing(pruned, most=50)}")
    limits = dig(reply.body, "metadata", "annotations", _LIMIT_RANGER)
    if limits and limits != dig(sent, "metadata", "annotations", _LIMIT_RANGER):
        findings.warn("server-warning", limits)  # A Pod may be older than its namespace's LimitRange.
    for text in reply.warnings:
        if not _UNKNOWN_FIELD.fullmatch(text) and not (named and "warnings" in text):
            findings.warn("server-warning", text)


def _dropped_harmlessly(resource: str, path: str, value: object) -> bool:
    typed = resource in BUILT_IN or path.startswith("/metadata/")
    return (typed and is_zero(value)) or (resource, path) in _WRITE_ONLY
