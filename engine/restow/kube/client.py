"""Requests to the API server: plain JSON over kept-alive connections, retried where that can help."""

import http.client
import logging
import random
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import count
from threading import Event, Lock
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3

from restow.kube.config import load_access
from restow.kube.errors import ApiError
from restow.kube.wire import Wire
from restow.model.connection import Connection
from restow.model.errors import RestowError
from restow.model.objects import Obj, dumps_like_go, loads
from restow.sdk.apis import Api

TRIES = 8  # For a server's errors: about six seconds in all.
OUTAGE = 60.0  # How long the server may be silent, as during a restart.
THROTTLED = 600.0  # How long it may keep answering 429.
REQUEST_TIMEOUT = 70.0  # The server gives up on a request after 60 s.
FRESH = 1.0  # How long a token is used before the library is asked again, which is slow.
PAGE = 500

retries = logging.getLogger("restow.retries")  # The service counts its lines.

Query = Mapping[str, str | int]


class Reply(NamedTuple):
    body: Obj
    warnings: list[str]


class _Repeated(str):
    """A header's name that a dict can hold more than once. The server does not split a value at commas."""

    __hash__ = object.__hash__


class Client:
    def __init__(self, connection: Connection, cancel: Event | None = None) -> None:
        if connection.concurrency < 1 or connection.qps < 0:
            raise RestowError("the concurrency must be at least 1, and the rate of requests not negative")
        access = load_access(connection)

        from kubernetes.client.rest import RESTClientObject

        self.context, self.server = access.context, str(access.settings.host).rstrip("/")
        self.concurrency = connection.concurrency
        self._connection, self._settings = connection, access.settings
        user, groups = connection.as_user, connection.as_groups
        if user == "" or (groups and not user):
            raise RestowError("name the user to impersonate with --as")
        self.acting_as = (user or "") + (f" (groups: {', '.join(groups)})" if groups else "")
        self._impersonation = {"Impersonate-User": user} if user else {}
        self._impersonation |= {_Repeated("Impersonate-Group"): group for group in groups}
        self._pool: urllib3.PoolManager = RESTClientObject(access.settings).pool_manager
        try:
            self._wire = Wire(self._pool, self.server)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise RestowError(f"the server of the context {self.context} is not a URL: {error}") from None
        self._authorization: dict[str, str] = {}
        self._authorized = -FRESH
        self._cancel = cancel or Event()
        self._lock = Lock()
        self._next_turn = self._reloaded = 0.0
        self._silent_since: float | None = None
        if not access.settings.verify_ssl:  # The kubeconfig asks for this; once per request helps nobody.
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    def close(self) -> None:
        self._wire.close()
        self._pool.clear()

    def credentials(self) -> tuple[Any, dict[str, str]]:
        """The library's settings and a request's headers, for a connection that is not of the pool."""
        return self._settings, self._headers("application/json")

    def get(self, path: str, query: Query | None = None) -> Obj | None:
        try:
            return self.request("GET", path, query=query).body
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, api: Api, namespace: str = "", selector: str = "", page: int = PAGE) -> Iterator[Obj]:
        """Fetches a page at a time, as the iterator is used."""
        query: dict[str, str | int] = {"limit": page, "labelSelector": selector}
        while True:
            found = self.request("GET", api.path(namespace), query=query).body
            for item in found.get("items") or []:
                yield {"apiVersion": api.api_version, "kind": api.kind, **item}
            if not (token := found["metadata"].get("continue")):
                return
            query["continue"] = token

    def request(self, method: str, path: str, body: Any = None, query: Query | None = None) -> Reply:
        """A PATCH is a merge patch."""
        started, maybe_applied, faults = monotonic(), False, 0
        for attempt in count():
            try:
                return self.request_once(method, path, body, query)
            except ApiError as error:
                error.maybe_applied = maybe_applied
                maybe_applied |= error.status == 0 or error.status >= 500
                faults += error.status not in (0, 429)
                pause = min(0.05 * 2 ** min(attempt, 6), 2.0) * random.uniform(0.75, 1.25)
                if not self._worth_retrying(error, faults, monotonic() - started):
                    raise
                if self._cancel.wait(max(pause, min(error.retry_after or 0, 60))):
                    error.reason = "interrupted"
                    raise
                retries.debug("%s %s again, after %s", method, path, error.status)
        raise AssertionError

    def request_once(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Query | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Reply:
        target = f"{path}?{_encoded(*query.items())}" if query else path
        data = b"" if body is None else dumps_like_go(body)
        headers = self._headers("application/merge-patch+json" if method == "PATCH" else "application/json")
        self._wait_for_turn()
        try:
            answer = self._wire.exchange(method, target, headers, data, timeout)
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            self._silent_since = self._silent_since or monotonic()
            self._wire.close()  # The others have most likely broken too.
            raise ApiError(0, f"no answer from {self.server}: {_cause(error)}") from error
        self._silent_since = None
        if answer.status >= 300:
            raise ApiError.from_reply(answer.status, answer.data, "".join(answer.texts(b"retry-after")))
        try:
            return Reply(loads(answer.data), [_warning_text(text) for text in answer.texts(b"warning")])
        except ValueError:
            raise ApiError(502, f"{self.server} does not answer in JSON: is it an API server?") from None

    def stream(self, path: str, query: Query, timeout: float) -> Iterator[bytes]:
        """The lines of a reply as they come, with no retry. `timeout` is the longest silence."""
        url, headers = f"{self.server}{path}?{urlencode(query)}", self._headers("application/json")
        limit = urllib3.Timeout(connect=10, read=timeout)
        try:
            with self._pool.urlopen(
                "GET", url, headers=headers, timeout=limit, retries=False, preload_content=False
            ) as reply:
                if reply.status >= 300:
                    raise ApiError.from_reply(reply.status, reply.data, reply.headers.get("Retry-After"))
                yield from reply
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ApiError(0, f"no answer from {self.server}: {_cause(error)}") from error

    def _worth_retrying(self, error: ApiError, faults: int, waited: float) -> bool:
        if error.status == 0:
            # One clock for all requests, so that once the server is gone the rest fail without waiting.
            return max(waited, monotonic() - (self._silent_since or monotonic())) < OUTAGE
        if error.status == 429:
            return waited < THROTTLED
        if error.status == 401:
            self._reload_credentials()
            return faults < 3
        return error.transient and faults < TRIES

    def _headers(self, content_type: str) -> dict[str, str]:
        with self._lock:  # Or each thread would run the credential plugin when a token expires.
            if monotonic() - self._authorized > FRESH:
                settings = self._settings.auth_settings().values()
                self._authorization = {s["key"]: " ".join(s["value"].split()) for s in settings if s["value"]}
                self._authorized = monotonic()
        fixed = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "restow"}
        return fixed | self._authorization | self._impersonation

    def _reload_credentials(self) -> None:
        """A token may be revoked or rotated before the time that it gave."""
        with self._lock:
            if monotonic() - self._reloaded > 1:
                try:
                    access = load_access(self._connection)
                except RestowError:
                    return
                if str(access.settings.host).rstrip("/") == self.server:  # Else the context was switched.
                    self._settings, self._authorized = access.settings, -FRESH
                self._reloaded = monotonic()

    def _wait_for_turn(self) -> None:
        if self._connection.qps:
            with self._lock:
                turn = max(self._next_turn, monotonic())
                self._next_turn = turn + 1 / self._connection.qps
            self._cancel.wait(max(0, turn - monotonic()))


@lru_cache(maxsize=64)
def _encoded(*query: tuple[str, str | int]) -> str:
    return urlencode(query)


def _cause(error: Exception) -> str:
    """urllib3's messages begin with the address of a Python object."""
    return re.sub(r"^(<[^>]*>|HTTPS?Connection\w*\([^)]*\)): ", "", str(error))


def _warning_text(header: str) -> str:
    return re.sub(r"\\(.)", r"\1", header.removeprefix('299 - "').removesuffix('"'))
