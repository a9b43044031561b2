"""Copies the journals and the saved objects of a run into the cluster, while the run goes on."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from threading import Condition, Event, Thread

from restow import kinds
from restow.kinds.paths import dig
from restow.kinds.quantities import parse_quantity
from restow.kube.errors import ApiError
from restow.kube.reader import Reader
from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, Ref, dumps, loads
from restow.targets.cluster.history import SYSTEM, JournalEntry, note_home
from restow.targets.cluster.sharing.lock import RestoreLock
from restow.targets.cluster.sharing.storage import PLAN, Frame, StreamWriter, find_streams, overreach

INTERVAL = 1.0  # Seconds between two batches of the entries that may lag.
LARGEST_FILES = 2 << 20  # Of the files that were saved from a volume. The cluster is no place for more.
_SPARE_SECRETS = 8  # What a quota must leave for the copy.


def is_switched_on(share_journal: bool = True) -> bool:
    return share_journal and os.environ.get("RESTOW_SHARE_JOURNAL", "").lower() not in ("false", "0")


class SharedJournal:
    """The copy of all that one process writes for one restore. It does nothing until `hold`.

    An entry is in the cluster before its write is made, and those of all workers go in one request. Only the
    creations that `expect` has named do not wait, and they are most of a restore.
    """

    def __init__(self, reader: Reader, cancel: Event) -> None:
        self._reader, self._cancel = reader, cancel
        self.home, self.why_not = "", ""
        self.backup, self.has_entries = "", False  # Of the journals, whether or not they could be copied.
        self._lock: RestoreLock | None = None
        self._stream: StreamWriter | None = None
        self._journals: list[Path] = []
        self._state, self._closed = Condition(), Event()
        self._pending: dict[tuple[str, str], list[bytes]] = defaultdict(list)  # By file and key's namespace.
        self._added = self._sent = 0
        self._is_sending = False
        self._held_back = b""  # Entries that wait for a key.
        self._keys: dict[str, bytes] = {}
        self._keys_to_put: set[str] = set()
        self._expected: dict[Ref, int] = {}  # Each with the count of additions at which it is in the cluster.
        self._recreates = False
        self._secrets_to_come = Counter[str]()

    def hold(self, restore: str, namespaces: Collection[str], home: str = "") -> None:
        """Locks the restore and chooses the copy's home. Raises RestowError if someone else is at work."""
        if self._lock or self.why_not:
            return
        try:
            homes = [home] if home else self._homes_for(restore, namespaces)
        except ApiError as error:
            homes, self.why_not = [], str(error)
        for each in homes:
            try:
                self._lock = RestoreLock(self._reader.client, each, restore, self._cancel)
            except ApiError as error:
                if home:
                    raise RestowError(f"cannot lock the restore {restore}: {error}") from error
                self.why_not = self.why_not or str(error)
            else:
                self.home, self.why_not = each, ""
                self._stream = StreamWriter(self._reader.client, each, restore)
                return

    def _homes_for(self, restore: str, namespaces: Collection[str]) -> list[str]:
        if len(namespaces) != 1 or SYSTEM in namespaces:
            return [SYSTEM]
        began_there = find_streams(self._reader, namespaces, restore)
        stays_there = began_there and not find_streams(self._reader, [SYSTEM], restore)
        return [*namespaces] if stays_there else [SYSTEM, *namespaces]

    def begin(self, journal: Path, header: bytes) -> None:
        """Takes a new journal. Nothing is sent until it has an entry."""
        self.backup = loads(header)["backup"]
        if self._stream and not self.why_not:
            if not self._journals:
                Thread(target=self._keep_sending, daemon=True).start()
            self._journals.append(journal)
            note_home(journal, self.home)
            self._add(journal.name, header)

    def expect(self, refs: Iterable[Ref], recreates: bool = False) -> None:
        """Names the objects that the latest journal's run may create, in their order.

        If the run `recreates`, its creations wait for the copy, which gets no plan. Otherwise a rollback
        from a copy that was cut off would take a recreated object for a new one, and delete it.
        """
        if self._journals:
            named = [ref for ref in refs if self.home in (SYSTEM, ref.namespace)]
            self._add(self._journals[-1].stem + PLAN, dumps([] if recreates else [[*ref] for ref in named]))
            self._recreates = recreates
            self._expected = dict.fromkeys(named, self._added)
            self._secrets_to_come = Counter(ref.namespace for ref in named if ref.resource == kinds.SECRETS)

    def record(self, journal: Path, entry: Obj, line: bytes) -> None:
        """Takes an entry, and returns once it is in the cluster, unless it may lag."""
        self.has_entries = True
        if not self._journals or self.why_not:
            return None
        if self.home != SYSTEM:
            for why in overreach(JournalEntry.model_validate(entry), self.home, self._reader):
                return self._give_up(f"this account cannot keep it in {SYSTEM}, and {why}")
        self._add(journal.name, line)
        operation, ref = entry["op"], Ref(*entry["ref"])
        if operation == "written" and ref.resource == kinds.NAMESPACES and ref.name in self._keys:
            self._keys_to_put.add(ref.name)  # It has been recreated.
        elif self._may_lag(operation, ref):
            return None
        try:
            self._flush()
        except ItemError as error:
            self._give_up(str(error))

    def _may_lag(self, operation: str, ref: Ref) -> bool:
        """Tells whether a rollback could do without the entry, by a look at the live object."""
        if operation == "written" or (operation == "create" and not self._recreates):
            return ref in self._expected and self._expected[ref] <= self._sent
        return operation in ("refused", "undone") and self._sent > 0

    def save(self, file: Path, namespace: str, data: bytes) -> None:
        """Takes what was saved from a namespace. It goes with the next entry."""
        self._add(file.name, data, namespace or "default")

    def save_files(self, files: Collection[Path], namespace: str) -> bool:
        """Takes whole files that were saved from a volume, or returns False if they are too large."""
        if fits := sum(file.stat().st_size for file in files) <= LARGEST_FILES:
            for file in files:
                self.save(file, namespace, file.read_bytes())
        return fits

    def end(self, journal: Path, line: bytes) -> None:
        """Takes a journal's last line. If that is lost, the copy is like that of a run that was killed."""
        self._add(journal.name, line)
        if self._sent:
            with suppress(ItemError):
                self._flush()

    def check(self) -> None:
        """Raises ItemError if someone else has taken the restore over."""
        if self._lock:
            self._lock.check()

    def stop_sending(self) -> None:
        with self._state:
            self._closed.set()
            self._state.wait_for(lambda: not self._is_sending)

    def delete(self) -> None:
        """Deletes what this process has put into the cluster."""
        if self._stream:
            self._stream.delete()

    def close(self) -> None:
        self.stop_sending()
        if self.why_not:
            self._withdraw()
        if self._lock:
            self._lock.close()

    def _add(self, file: str, data: bytes, key_in: str = "") -> None:
        if self._journals and not self.why_not:
            with self._state:
                self._pending[file, key_in].append(data)
                self._added += 1

    def _keep_sending(self) -> None:
        while not self._closed.wait(INTERVAL):
            if self._sent:
                with suppress(ItemError):  # The next batch tries again.
                    self._flush()

    def _flush(self) -> None:
        """Returns once all that was added so far is in the cluster. One caller sends for all who wait."""
        with self._state:
            wanted = self._added
            self._state.wait_for(lambda: self._sent >= wanted or not self._is_sending)
            if self._sent >= wanted or self._closed.is_set() or (self._lock and self._lock.is_lost):
                return
            batch, added = self._pending, self._added
            self._pending, self._is_sending = defaultdict(list), True
        try:
            self._send(batch)
            self._sent = added
        finally:
            with self._state:
                self._is_sending = False
                self._state.notify_all()

    def _send(self, batch: dict[tuple[str, str], list[bytes]]) -> None:
        """Sends saved objects, their keys, and then the entries. So a kill leaves no entry without them."""
        stream = self._stream
        assert stream
        for (file, key_in), pieces in batch.items():
            if key_in:
                stream.unsent += Frame.of(file, b"".join(pieces), key_in, self._key_for(key_in)).packed()
                continue
            if not self._sent and file == self._journals[0].name:  # By this line, `--prune` finds the rest.
                stream.unsent += Frame.of(file, pieces.pop(0)).packed()
            self._held_back += Frame.of(file, b"".join(pieces)).packed()
        if not self._sent and self.home != SYSTEM:
            self._check_quota(self.home)
        for namespace in [*self._keys_to_put]:
            self._check_quota(namespace)
            stream.send()
            stream.put_key(namespace, self._keys[namespace])
            self._keys_to_put.remove(namespace)
        stream.unsent, self._held_back = stream.unsent + self._held_back, b""
        stream.send()

    def _key_for(self, namespace: str) -> bytes:
        if namespace not in self._keys:
            self._keys[namespace] = os.urandom(32)
            self._keys_to_put.add(namespace)
        return self._keys[namespace]

    def _check_quota(self, namespace: str) -> None:
        """Raises ItemError if a Secret of ours could take the place of one of the application's."""
        for quota in self._reader.readable("resourcequotas", [namespace]):
            for counted in ("secrets", "count/secrets"):
                hard, used = dig(quota, "spec", "hard", counted), dig(quota, "status", "used", counted) or "0"
                needed = self._secrets_to_come[namespace] + _SPARE_SECRETS
                if hard and parse_quantity(hard) - parse_quantity(used) < needed:
                    raise ItemError("journal-failed", f"the quota of {namespace} has no Secrets to spare")

    def _give_up(self, why: str) -> None:
        """Removes the copy, since a rollback from one that lacks a write would do harm."""
        with self._state:
            is_first, self.why_not = not self.why_not, self.why_not or why
        self.stop_sending()
        if is_first:
            self._withdraw()

    def _withdraw(self) -> None:
        if self._lock and self._lock.is_lost:  # Whoever has taken over is using it.
            return
        for journal in self._journals:
            note_home(journal, "")
        with suppress(ItemError):
            self.delete()
