"""A store in a bucket, through obstore."""

import html
import io
import os
import re
import ssl
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import IO, Any

import obstore.store
from obstore.exceptions import (
    AlreadyExistsError,
    BaseError,
    NotFoundError,
    PermissionDeniedError,
    PreconditionError,
)

from restow.model.errors import RestowError
from restow.model.secrets import without_credentials
from restow.stores import aws, azure, gcp
from restow.stores.backend import AccessDenied, Listing, StoreUnavailable
from restow.stores.location import Location, read_bytes, with_known_keys

RETRIES = {
    "max_retries": 5,
    "retry_timeout": timedelta(minutes=2),
    "backoff": {"init_backoff": timedelta(seconds=0.2), "max_backoff": timedelta(seconds=5), "base": 2},
}
_DOWNLOAD_TRIES = 3  # In a row, without a byte gained. Each has obstore's own retries within it.
# A large tarball takes as long as it takes. What is limited is silence.
_TIMEOUTS = {"connect_timeout": "10s", "read_timeout": "60s", "timeout": "24h"}
_PROVIDERS = {"aws": aws, "gcp": gcp, "azure": azure}
_FAULTS = (BaseError, OSError, ValueError)


class Bucket:
    """The Backend for S3, Google Cloud Storage and Azure Blob Storage."""

    writable = True

    def __init__(self, location: Location) -> None:
        """Checks the settings. The first request comes with the first use."""
        provider = _PROVIDERS[location.provider]
        self._location = with_known_keys(location, provider.KEYS)
        self.settings = provider.settings(self._location)
        self._options: dict[str, Any] = _TIMEOUTS | {
            "user_agent": "restow",
            "allow_http": self.settings.endpoint.startswith("http:"),
            "allow_invalid_certificates": self._location.switch("insecureSkipTLSVerify"),
        }
        if location.ca_cert:
            self._options["root_certificate"] = _checked_pem(location.ca_cert, f"{location.label}: caCert")
        elif path := self.settings.ca_bundle:
            self._options["root_certificate"] = _checked_pem(read_bytes(path), f"the CA bundle {path}")

    def portable(self) -> Location:
        """Returns the location for a Pod, with all that came from this machine's files and environment."""
        location: Location = _PROVIDERS[self._location.provider].portable(self._location, self.settings)
        config = location.config | {"insecureSkipTLSVerify": str(self._options["allow_invalid_certificates"])}
        ca_cert, trusted = self._options.get("root_certificate", b""), os.environ.get("SSL_CERT_FILE")
        if trusted and not ca_cert and self.settings.endpoint.startswith("https:"):
            ca_cert = read_bytes(trusted)
        return replace(location, config=config, ca_cert=ca_cert)

    def list(self, folder: str) -> Listing:
        with self._trying("list", folder):
            found = self._reader.list_with_delimiter(folder or None)  # It fetches every page.
        paths = found["common_prefixes"], [file["path"] for file in found["objects"]]
        # Consoles make an empty object to stand for a folder.
        return Listing(
            *(sorted(p.rpartition("/")[2] for p in group if p.strip("/") != folder) for group in paths)
        )

    def sizes(self, folder: str) -> dict[str, int]:
        with self._trying("list", folder):
            files = (file for page in self._reader.list(folder, chunk_size=1000) for file in page)
            return {file["path"].removeprefix(f"{folder}/"): file["size"] for file in files}

    def read(self, key: str, start: int, end: int) -> memoryview | None:
        with self._trying("read", key):
            try:
                return memoryview(self._repository_reader.get_range(key, start=start, end=end))
            except (FileNotFoundError, NotFoundError):
                return None

    def open(self, key: str) -> IO[bytes] | None:
        with self._trying("read", key):
            try:
                reply = self._reader.get(key)
            except (FileNotFoundError, NotFoundError):
                return None
        version = {"if_match": tag} if (tag := reply.meta["e_tag"]) else {}

        def rest(offset: int) -> Iterator[bytes]:
            with self._trying("read", key):
                try:
                    options = {"range": {"offset": offset}, **version}
                    download = first.pop() if first else self._reader.get(key, options=options)
                    yield from download.stream(1 << 18)
                except PreconditionError:
                    raise RestowError(f"{self._url(key)} was replaced while it was read. Try again") from None

        first = [reply]
        return io.BufferedReader(_ResumingDownload(rest, reply.meta["size"]), 1 << 20)

    def put(self, key: str, content: IO[bytes]) -> None:
        with self._trying("write", key):
            self._writer.put(key, content, tags=self.settings.tags, max_concurrency=4)

    def create(self, key: str, content: bytes) -> bool:
        with self._trying("write", key):
            try:
                self._writer.put(key, content, tags=self.settings.tags, mode="create", use_multipart=False)
            except AlreadyExistsError:
                return False
        return True

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            with self._trying("delete", key), suppress(FileNotFoundError, NotFoundError):
                self._reader.delete(key)

    @cached_property
    def _reader(self) -> Any:
        return self._client(self._options)

    @cached_property
    def _repository_reader(self) -> Any:
        """Returns a client without the SSE-C key. Velero gives that neither to kopia nor to restic."""
        if "sse_customer_key_base64" not in self.settings.config:
            return self._reader
        return self._client(self._options, without=("server_side_encryption", "sse_customer_key_base64"))

    @cached_property
    def _writer(self) -> Any:
        headers = self.settings.write_headers
        return self._client(self._options | {"default_headers": headers}) if headers else self._reader

    def _client(self, options: dict[str, Any], without: Sequence[str] = ()) -> Any:
        config = {k: v for k, v in self.settings.config.items() if k not in without} | self.settings.look_up()
        with ExitStack() as stack:
            for key, text in self.settings.files.items():
                file = stack.enter_context(tempfile.NamedTemporaryFile("w"))
                print(text, file=file, flush=True)
                config[key] = file.name
            return getattr(obstore.store, self.settings.store)(
                self._location.bucket,
                prefix=self._location.prefix or None,
                config=config,
                client_options=options,
                retry_config=RETRIES,
                credential_provider=self.settings.credential,
            )

    def _url(self, key: str) -> str:
        server = f" at {self.settings.endpoint}" if self.settings.endpoint else ""
        return f"{self._location.label}/{key}".rstrip("/") + server

    @contextmanager
    def _trying(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            cause = without_credentials(_cause(str(error)), filter(None, self.settings.secrets))
            kind = AccessDenied if isinstance(error, PermissionDeniedError) else StoreUnavailable
            raise kind(f"cannot {verb} {self._url(key)}: {cause}") from None


def _checked_pem(data: bytes, source: str) -> bytes:
    pem = data.decode("ascii", "ignore")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise RestowError(f"{source} holds no certificate in PEM form") from None
    return data


def _cause(text: str) -> str:
    """Returns the cause in an error of obstore's, whose page-long message may echo a session token."""
    summary, _, details = text.partition("\n\nDebug source:")
    if ours := re.search(r"StoreUnavailable: (.*)", summary, re.DOTALL):  # From the credential callback.
        return ours[1].strip()
    if code := re.search(r"<Code>(.*?)</Code>", summary):
        message = re.search(r"<Message>([^<\n]*)", summary)
        return f"{code[1]}: {html.unescape(message[1])}" if message else code[1]
    if "InvalidCertificate" in details:
        return "its TLS certificate is not trusted, or is for another name. See caCert"
    if re.search(r"169\.254\.169\.254|metadata\.google\.internal", summary):
        return "no credentials were given, and this machine has no identity of its own"
    if status := re.search(r"status code: (\d{3}[ \w]*)", summary):
        return f"HTTP {status[1]}"
    if reasons := re.findall(r'(?:message|error): "([^"\n]+)"', details) or re.findall("TimedOut", details):
        return f"no answer ({reasons[-1]})"
    return re.sub(r"\?\S+", "", summary.partition("\n")[0])[:300]


class _ResumingDownload(io.RawIOBase):
    """A download that resumes where its connection dropped. `rest` yields the chunks from an offset on."""

    def __init__(self, rest: Callable[[int], Iterator[bytes]], size: int) -> None:
        self._chunks = _resuming(rest, size)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count


def _resuming(rest: Callable[[int], Iterator[bytes]], size: int) -> Iterator[bytes]:
    offset, tries = 0, 0
    while offset < size:
        tries += 1
        try:
            for chunk in filter(len, rest(offset)):
                offset, tries = offset + len(chunk), 0
                yield chunk
            fault = "the store ended its reply early"
        except StoreUnavailable as error:
            fault = str(error)
        if tries == _DOWNLOAD_TRIES:
            raise StoreUnavailable(f"{fault}. The download broke off after {offset:,} of {size:,} bytes")
