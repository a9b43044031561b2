"""Sends requests to the API server: plain JSON over kept-alive connections, retried where that can help."""

import logging
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count
from threading import Event, Lock
from time import monotonic, time
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3

from restow.kinds.apis import Api
from restow.kube.auth import Credential, credential_of, impersonated, impersonation_headers
from restow.kube.config import load_access
from restow.kube.errors import ApiError
from restow.kube.transport import cause_of, pools_for
from restow.kube.wire import NETWORK_ERRORS, ConnectionPool, in_utf8
from restow.model.errors import ItemError, RestowError
from restow.model.objects import Obj, Ref, dumps_like_go, loads
from restow.model.secrets import is_secret_object, may_hold_secret
from restow.model.spec import Connection

TRIES = 8  # For a server's errors: about six seconds in all.
OUTAGE = 60.0  # How long the server may be silent, as during a restart.
THROTTLED = 600.0  # How long it may keep answering 429.
# The longest silence on a connection, after none, one and two tries that timed out. The first is short, to
# get past a stalled connection. The others outlast the server's own limits, of 34 s for a write with all its
# webhooks and 60 s for a list. A reply that keeps coming is never cut off.
TIMEOUTS = (20.0, 40.0, 70.0)
RENEWAL_PAUSE = 1.0  # So that a credential which is always refused does not run its plugin for each request.
PAGE = 500
LIST_TRIES = 4  # A list expires when etcd compacts the revision that its pages are of.

requests = logging.getLogger("restow.requests")  # For `-vv`.
retries = logging.getLogger("restow.retries")  # The service counts its lines.

Query = Mapping[str, str | int]


class Reply(NamedTuple):
    """A response's body, and the texts of its Warning headers."""

    body: Obj
    warnings: list[str]


class _Login(NamedTuple):
    """A credential, and the connections that were made with its certificate."""

    credential: Credential
    pools: urllib3.PoolManager
    wire: ConnectionPool


class Client:
    """A client of one API server, which several threads may share."""

    def __init__(self, connection: Connection, cancel: Event | None = None) -> None:
        if connection.concurrency < 1 or connection.qps < 0:
            raise RestowError("the concurrency must be at least 1, and the rate of requests not negative")
        self._connection, self._access = connection, load_access(connection)
        self.context, self.server = self._access.context, self._access.server
        self.namespace = self._access.namespace
        self.concurrency, self.acting_as = connection.concurrency, impersonated(self._access.user)
        self._impersonation = impersonation_headers(self._access.user)
        self._cancel = cancel or Event()
        self._lock, self._login_lock = Lock(), Lock()
        self._next_turn = self._renewed = 0.0
        self._silent_since: float | None = None
        self._refused: Credential | None = None
        self._login_error, self._closed = "", False
        self._login = self._log_in(None)

    def close(self) -> None:
        """Closes the connections, so that a worker that outlives its run can send nothing more."""
        self._closed = True
        self._login.wire.close()
        self._login.pools.clear()

    def get(self, path: str, query: Query | None = None) -> Obj | None:
        try:
            return self.request("GET", path, query=query).body
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, api: Api, namespace: str = "", selector: str = "", page: int = PAGE) -> Iterator[Obj]:
        """Yields a resource's objects, fetching a page at a time. If the list expires, it starts again."""
        seen: set[Ref] = set()
        for restarts_left in reversed(range(LIST_TRIES)):
            try:
                for found in self.pages(api.path(namespace), selector, page):
                    for item in found.get("items") or []:
                        if (ref := api.ref_of(item)) not in seen:
                            seen.add(ref)
                            yield {"apiVersion": api.api_version, "kind": api.kind, **item}
                return
            except ApiError as error:
                if error.status != 410 or not restarts_left:
                    raise

    def pages(self, path: str, selector: str = "", size: int = PAGE) -> Iterator[Obj]:
        query: dict[str, str | int] = {"limit": size, "labelSelector": selector}
        while True:
            yield (found := self.request("GET", path, query=query).body)
            if not (token := found["metadata"].get("continue")):
                return
            query["continue"] = token

    def request(self, method: str, path: str, body: Any = None, query: Query | None = None) -> Reply:
        """Sends a request, and retries it while that can help. A PATCH is a merge patch."""
        first_failure, maybe_applied, failures, timeouts = 0.0, False, 0, 0
        for attempt in count():
            try:
                return self.request_once(
                    method, path, body, query, TIMEOUTS[min(timeouts, len(TIMEOUTS) - 1)]
                )
            except ApiError as error:
                first_failure = first_failure or monotonic()
                timeouts += isinstance(error.__cause__, TimeoutError)
                error.maybe_applied = maybe_applied
                maybe_applied |= error.status == 0 or error.status >= 500
                failures += error.status not in (0, 429)
                pause = min(0.05 * 2 ** min(attempt, 6), 2.0) * random.uniform(0.75, 1.25)
                if not self._worth_retrying(error, failures, monotonic() - first_failure):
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
        timeout: float = TIMEOUTS[-1],
    ) -> Reply:
        target = f"{path}?{_encoded(*query.items())}" if query else path
        data = b"" if body is None else dumps_like_go(body)
        self._wait_for_turn()
        login = self._current_login()
        headers = self._headers(login, method)
        try:
            answer = login.wire.exchange(method, target, headers, data, timeout)
        except NETWORK_ERRORS as error:
            log_request(method, target, "no answer", data)
            self._silent_since = self._silent_since or monotonic()
            login.wire.close()  # The others have most likely broken too.
            if "CERTIFICATE_EXPIRED" in str(error):  # A proxy's way to say 401.
                self._refused = login.credential
            raise self._unreachable(error) from error
        self._silent_since = None
        log_request(method, target, answer.status, data)
        if answer.status == 401:
            self._refused = login.credential
        if answer.status >= 300:
            raise ApiError.from_reply(answer.status, answer.data, "".join(answer.texts(b"retry-after")))
        try:
            return Reply(loads(answer.data), [_warning_text(text) for text in answer.texts(b"warning")])
        except ValueError:
            raise ApiError(502, f"{self.server} does not answer in JSON: is it an API server?") from None

    def dial(self) -> tuple[Any, dict[str, str]]:
        """Returns a new connection for the caller alone, and the headers that its request needs."""
        login = self._current_login()
        headers = self._headers(login)
        try:
            connection, reader = login.wire.dial(TIMEOUTS[0])
        except NETWORK_ERRORS as error:
            raise self._unreachable(error) from None
        reader.close()
        return connection, headers

    def open(
        self,
        method: str,
        target: str,
        timeout: urllib3.Timeout,
        body: str | bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> urllib3.BaseHTTPResponse:
        """Sends a request once, and returns urllib3's response unread, whatever its status."""
        self._wait_for_turn()
        login = self._current_login()
        extra = {name.title(): value for name, value in (headers or {}).items()}
        options: dict[str, Any] = {"retries": False, "redirect": False, "preload_content": False}
        fields = in_utf8(self._headers(login) | extra)
        try:
            response = login.pools.urlopen(
                method, self.server + target, body=body, headers=fields, timeout=timeout, **options
            )
        except NETWORK_ERRORS as error:
            raise self._unreachable(error) from error
        log_request(method, target, response.status)
        if response.status == 401:
            self._refused = login.credential
        return response

    def stream(self, path: str, query: Query, timeout: float) -> Iterator[bytes]:
        """Yields the lines of a response as they come, with no retry. `timeout` is the longest silence."""
        limit = urllib3.Timeout(connect=10, read=timeout)
        try:
            with self.open("GET", f"{path}?{urlencode(query)}", limit) as reply:
                if reply.status >= 300:
                    raise ApiError.from_reply(reply.status, reply.data, reply.headers.get("Retry-After"))
                yield from reply
        except NETWORK_ERRORS as error:
            raise self._unreachable(error) from error

    def _unreachable(self, error: Exception) -> ApiError:
        return ApiError(0, f"no answer from {self.server}: {cause_of(error)}")

    def _worth_retrying(self, error: ApiError, failures: int, waited: float) -> bool:
        if error.status == 0:
            # One clock for all requests, so that once the server is gone the rest fail without waiting.
            return max(waited, monotonic() - (self._silent_since or monotonic())) < OUTAGE
        if error.status == 429:
            return waited < THROTTLED
        if error.status == 401:
            return failures < 3
        return error.transient and failures < TRIES

    def _headers(self, login: _Login, method: str = "GET") -> dict[str, str]:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "restow"}
        if login.credential.authorization:
            headers["Authorization"] = login.credential.authorization
        return headers | login.credential.headers() | self._impersonation

    def _current_login(self) -> _Login:
        """Returns the login, after renewing a credential that has expired or that the server refused."""
        with self._login_lock:  # Or each thread would run the credential plugin.
            credential = self._login.credential
            if credential is not self._refused and time() < credential.expires:
                return self._login
            if monotonic() - self._renewed > RENEWAL_PAUSE:
                try:
                    self._reread_kubeconfig()
                    self._login, self._login_error = self._log_in(self._login), ""
                except RestowError as error:
                    self._login_error = str(error)
                self._renewed = monotonic()
            if self._login_error:
                raise ApiError(401, self._login_error)
            return self._login

    def _reread_kubeconfig(self) -> None:
        """Looks for a newer credential. The server and the impersonation stay as the preview showed them."""
        pinned = replace(self._connection, context=self.context if self._access.user_entry else None)
        with suppress(RestowError):
            if (access := load_access(pinned)).server == self.server:
                self._access = access

    def _log_in(self, previous: _Login | None) -> _Login:
        try:
            credential = credential_of(self._access)
            if previous and previous.credential.certificate == credential.certificate:
                return previous._replace(credential=credential)
            pools = self._new_pools(credential)
            return _Login(credential, pools, ConnectionPool(pools, self.server))
        except OSError as error:
            raise RestowError(f"cannot use the context {self.context}: {error}") from None
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise RestowError(f"the server of the context {self.context} is not a URL: {error}") from None

    def _new_pools(self, credential: Credential) -> urllib3.PoolManager:
        cluster, size = self._access.cluster, self.concurrency + 1
        if self._access.user_client:
            return self._access.user_client.pools(size)
        options = {"maxsize": size, "server_hostname": cluster.tls_server_name}
        return pools_for(self.server, cluster, credential.certificate, cluster.proxy_url, **options)

    def _wait_for_turn(self) -> None:
        """Keeps to the rate limit, and raises ItemError once the client has been closed."""
        if self._connection.qps:
            with self._lock:
                turn = max(self._next_turn, monotonic())
                self._next_turn = turn + 1 / self._connection.qps
            self._cancel.wait(max(0, turn - monotonic()))
        if self._closed:
            raise ItemError("interrupted", "the run has ended")


def log_request(method: str, target: str, outcome: int | str, body: bytes = b"") -> None:
    """Logs a request for `-vv`, without the body of a Secret or of an object that may embed one."""
    if requests.isEnabledFor(logging.DEBUG):
        secret = body and ("/secrets" in target or may_hold_secret(body) or is_secret_object(loads(body)))
        shown = "(the body is hidden: it may hold a Secret)" if secret else body.decode()
        requests.debug("%s", f"{method} {target} {outcome} {shown}".rstrip())


@lru_cache(maxsize=64)
def _encoded(*query: tuple[str, str | int]) -> str:
    return urlencode(query)


def _warning_text(header: str) -> str:
    return re.sub(r"\\(.)", r"\1", header.removeprefix('299 - "').removesuffix('"'))
