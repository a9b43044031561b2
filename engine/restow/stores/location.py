"""Where a store is and how to reach it, from a URL or from a BackupStorageLocation."""

import base64
import logging
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, Field

from restow.kinds.paths import dig
from restow.model.errors import RestowError, suggestion
from restow.model.objects import Obj
from restow.util.documents import Document, Model, validate

KIND = "BackupStorageLocation"
_PROVIDERS = {"s3": "aws", "gs": "gcp", "az": "azure"}  # By scheme.
_SCHEMES = {provider: scheme for scheme, provider in _PROVIDERS.items()}
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False, "": False}
_COMMON_KEYS = ("credentialsFile", "insecureSkipTLSVerify", "bucket", "prefix", "resticRepoPrefix")
_PLAIN_URL = r"https?://([-\w.]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/[-\w./~%]*)?"

log = logging.getLogger("restow")

SecretReader = Callable[[str, str], bytes]  # The value under a Secret's name and key.


@dataclass(frozen=True)
class Location:
    """A bucket and its prefix, with the settings and Secret values of its BackupStorageLocation."""

    provider: str
    bucket: str
    prefix: str
    config: dict[str, str] = field(repr=False)  # Under the keys of Velero's plugins.
    name: str = ""
    read_only: bool = False
    credential: bytes | None = field(default=None, repr=False)
    credential_from_cluster: bool = False  # Whether others than the user may have written it.
    ca_cert: bytes = field(default=b"", repr=False)
    customer_key: bytes = field(default=b"", repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[-\w.]+", self.bucket, re.ASCII):
            raise RestowError(
                "the store's bucket is not a plain name. Folders go in the prefix, "
                "and an access point goes by its alias"
            )
        if self.prefix and {"", ".", ".."} & {*self.prefix.split("/")}:
            raise RestowError(f"the prefix {self.prefix!r} has an empty step, '.' or '..'")

    @property
    def label(self) -> str:
        return f"{_SCHEMES[self.provider]}://{self.bucket}/{self.prefix}".rstrip("/")

    def switch(self, key: str) -> bool:
        if (value := _BOOLEANS.get(self.config.get(key, "").lower())) is None:
            raise RestowError(f"{self.label}: {key} should be true or false")
        return value

    def url(self, key: str, default_scheme: str = "") -> str:
        """Returns an endpoint. Messages show it, so one with a password or a signature is refused."""
        url = self.config.get(key, "").rstrip("/")
        if url and default_scheme and "://" not in url:
            url = f"{default_scheme}://{url}"
        if url and not re.fullmatch(_PLAIN_URL, url, re.ASCII):
            raise RestowError(f"{self.label}: {key} should be like https://HOST:PORT, with no user or query")
        return url

    def credentials(self, variable: str = "") -> str | None:
        """Returns the location's own credentials, or else the file that an environment variable names."""
        if self.credential is None:
            path = self.config.get("credentialsFile") or os.environ.get(variable)
            return Document.read(Path(path).expanduser()).text if path else None
        return self.credential.decode("utf-8-sig", errors="replace")


def read_bytes(path: str) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise RestowError(f"cannot read {path}: {error.strerror}") from error


def from_url(url: str) -> Location:
    """Parses a store's URL, whose query has the keys of `config`, `accessMode` and `caCert` (a file)."""
    scheme, _, rest = url.partition("://")
    if not (provider := _PROVIDERS.get(scheme.lower())):
        raise RestowError(f"a store's URL starts with file, s3, gs, az or bsl, not {scheme!r}")
    path, _, query = rest.partition("?")
    bucket, _, prefix = path.partition("/")
    if "@" in bucket or ":" in bucket:
        raise RestowError(
            "a store's URL names a bucket, with no password or port: "
            "s3://BUCKET/PREFIX?s3Url=https://HOST:PORT&credentialsFile=FILE"
        )
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    config = {key: unquote(value) if equals else "true" for key, equals, value in pairs}
    mode, ca_file = config.pop("accessMode", "ReadWrite"), config.pop("caCert", "")
    read_only = validate(_AccessMode, {"accessMode": mode}, "the store's URL").access_mode == "ReadOnly"
    if "s3Url" in config:  # Few servers of one's own have a DNS name for each bucket.
        config.setdefault("s3ForcePathStyle", "true")
    ca_cert = read_bytes(ca_file) if ca_file else b""
    prefix = unquote(prefix).strip("/")
    return Location(provider, bucket, prefix, config, read_only=read_only, ca_cert=ca_cert)


def folder_of(url: str) -> Path:
    parts = urlsplit(url)
    if parts.query:
        raise RestowError("a file:// store takes no options")
    return Path(unquote(parts.path if parts.netloc in ("", "localhost") else parts.netloc + parts.path))


def _as_text(value: Any) -> Any:
    """Returns a scalar as text. YAML makes a Boolean of true, and a number of a bucket called 2024."""
    if isinstance(value, int):
        return str(value).lower()
    return value.strip() if isinstance(value, str) else "" if value is None else value


_Text = Annotated[str, BeforeValidator(_as_text)]


class _SecretKeySelector(Model):
    name: _Text
    key: _Text
    optional: bool = False


class _ObjectStorage(Model):
    bucket: _Text
    prefix: _Text = ""
    ca_cert: str = ""
    ca_cert_ref: _SecretKeySelector | None = None


class _AccessMode(Model):
    access_mode: Literal["ReadWrite", "ReadOnly", ""] = ""


class _LocationSpec(_AccessMode):
    provider: _Text
    object_storage: _ObjectStorage
    config: dict[str, _Text] = Field(default_factory=dict)
    credential: _SecretKeySelector | None = None


_IGNORED_FIELDS = ("default", "backupSyncPeriod", "validationFrequency")


def from_object(obj: Obj, secret: SecretReader, source: str) -> Location:
    if not isinstance(fields := obj.get("spec"), dict):
        raise RestowError(f"{source} has no spec")
    wanted = {key: value for key, value in fields.items() if key not in _IGNORED_FIELDS}
    spec = validate(_LocationSpec, wanted, f"{source}: spec")
    provider, storage = spec.provider.removeprefix("velero.io/"), spec.object_storage
    if provider not in _SCHEMES:
        hint = suggestion(provider, _SCHEMES)
        raise RestowError(f"{source}: restow reads the providers aws, gcp and azure, not {provider!r}{hint}")
    key_secret, _, key = spec.config.get("customerKeyEncryptionSecret", "").partition("/")
    return Location(
        provider,
        storage.bucket.strip("/"),
        storage.prefix.strip("/"),
        spec.config,
        name=str(dig(obj, "metadata", "name") or ""),
        read_only=spec.access_mode == "ReadOnly",
        ca_cert=_ca_cert(storage, secret, source),
        credential=secret(spec.credential.name, spec.credential.key) if spec.credential else None,
        customer_key=secret(key_secret, key) if key_secret else b"",
    )


def _ca_cert(storage: _ObjectStorage, secret: SecretReader, source: str) -> bytes:
    if storage.ca_cert and storage.ca_cert_ref:
        raise RestowError(f"{source} has both caCert and caCertRef; keep one")
    if storage.ca_cert_ref:
        return secret(storage.ca_cert_ref.name, storage.ca_cert_ref.key)
    if "-----BEGIN" in storage.ca_cert:
        return storage.ca_cert.encode()
    return from_base64(storage.ca_cert, f"{source}: caCert")


def from_base64(text: object, what: str) -> bytes:
    try:
        return base64.b64decode("".join(str(text).split()), validate=True)
    except ValueError:
        raise RestowError(f"{what} is not base64") from None


@dataclass(repr=False)
class ClientSettings:
    """What a provider's module hands to obstore."""

    store: str  # The class in obstore.store.
    config: dict[str, Any]
    endpoint: str = ""  # Empty for the provider's own.
    # obstore mixes the environment into `config`, so keys go by a callback, which it takes as they are.
    credential: Callable[[], dict[str, Any]] | None = None
    secrets: list[str] = field(default_factory=list)  # Kept out of messages.
    files: dict[str, str] = field(default_factory=dict)  # Config that it only reads from a file, by key.
    tags: dict[str, str] = field(default_factory=dict)
    ca_bundle: str = ""  # A file of certificates to trust, unless the location has its own.
    write_headers: dict[str, str] = field(default_factory=dict)
    by_identity: bool = False  # It has no key, and signs in as the Pod or the machine that it runs in.
    look_up: Callable[[], dict[str, Any]] = dict  # More config, which takes a request to learn.


def with_known_keys(location: Location, keys: Collection[str]) -> Location:
    """Returns the location with its config keys spelt as the provider spells them.

    A misspelt key is refused, since requests could go elsewhere. A newer plugin's key only gets a warning.
    """
    spellings = {key.lower(): key for key in (*keys, *_COMMON_KEYS)}
    for key in location.config:
        if key.lower() in spellings:
            continue
        if (near := suggestion(key, spellings.values(), cutoff=0.75)) or not location.name:
            hint = near or f"; it takes {', '.join(keys)}"
            raise RestowError(f"{location.label}: unknown option {key!r}{hint}")
        log.warning("%s: restow does not know the config key %r, and goes on without it", location.name, key)
    return replace(location, config={spellings.get(k.lower(), k): v for k, v in location.config.items()})
