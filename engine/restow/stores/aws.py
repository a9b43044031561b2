"""S3 and its compatibles, configured as for Velero's AWS plugin."""

import base64
import configparser
import os
import re
import urllib.request
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from restow.model.errors import RestowError, suggestion
from restow.stores.backend import StoreUnavailable
from restow.stores.location import ClientSettings, Location, read_bytes, read_text

KEYS = (
    "region", "s3Url", "s3ForcePathStyle", "profile", "kmsKeyId", "serverSideEncryption",
    "customerKeyEncryptionFile", "customerKeyEncryptionSecret", "tagging", "checksumAlgorithm",
    "publicUrl", "signatureVersion", "enableSharedConfig",
)  # fmt: skip
GLOBAL_ENDPOINT = "https://s3.amazonaws.com"

_SHARED_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
_WORKLOAD_IDENTITY = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_UNSUPPORTED = ("role_arn", "credential_process", "sso_session", "sso_start_url", "login_session")

Profile = dict[str, str]


def settings(location: Location) -> ClientSettings:
    profile = _profile(location)
    endpoint = location.url("s3Url") or _env("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    endpoint = endpoint or profile.get("endpoint_url", "")
    region = location.config.get("region") or _env("AWS_REGION", "AWS_DEFAULT_REGION")
    config = _addressing(location, endpoint) | _encryption(location)
    config["region"] = region or profile.get("region") or "us-east-1"
    if location.config.get("checksumAlgorithm"):  # Buckets with Object Lock want one, and take any.
        config["checksum_algorithm"] = "SHA256"
    found = ClientSettings(
        "S3Store", config, endpoint, tags=dict(parse_qsl(location.config.get("tagging", "")))
    )
    if (
        not endpoint
        and not location.config.get("region")
        and not config["region"].startswith(("cn-", "us-gov-"))
    ):
        found.look_up = partial(_region_of, location.bucket)
    _add_identity(found, profile, location.label)
    return found


def _env(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def _addressing(location: Location, endpoint: str) -> dict[str, Any]:
    """As in AWS's SDKs, the bucket goes in the path wherever it cannot be part of a host's name."""
    in_path = (
        location.switch("s3ForcePathStyle")
        or not re.fullmatch(r"[a-z0-9][-a-z0-9]*", location.bucket)
        or (endpoint and not location.config.get("s3Url"))
        or re.match(r"https?://([\d.]+|\[.*\])(:|/|$)", endpoint)
    )
    config: dict[str, Any] = {"virtual_hosted_style_request": not in_path, "disable_bulk_delete": True}
    if endpoint:
        url = endpoint if in_path else endpoint.replace("://", f"://{location.bucket}.", 1)
        config |= {"endpoint": url, "aws_endpoint_url_s3": url}  # Or the environment's would win.
    return config


def _encryption(location: Location) -> dict[str, str]:
    config, key = location.config, location.customer_key
    if path := config.get("customerKeyEncryptionFile"):
        key = read_bytes(path)[:32]
    if key or config.get("customerKeyEncryptionSecret"):
        if len(key) != 32:
            raise RestowError(f"{location.label}: the customer's encryption key must be 32 bytes")
        return {"server_side_encryption": "sse-c", "sse_customer_key_base64": base64.b64encode(key).decode()}
    if config.get("kmsKeyId"):
        return {"server_side_encryption": "aws:kms", "sse_kms_key_id": config["kmsKeyId"]}
    return {"server_side_encryption": method} if (method := config.get("serverSideEncryption")) else {}


def _profile(location: Location) -> Profile:
    """The location's own credentials and profile come before anything in the environment."""
    own, name = location.credentials(), location.config.get("profile")
    if own is None and not name and _env("AWS_ACCESS_KEY_ID"):
        keys = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
        return {key: _env(key.upper()) for key in keys}
    if own is None and not name and _env("AWS_WEB_IDENTITY_TOKEN_FILE"):
        return {}
    where = "the location's credentials" if own is not None else "AWS's credentials and config files"
    profiles = _parse([own] if own is not None else _shared_files(), f"{location.label}: {where}")
    name = name or (_env("AWS_PROFILE") if own is None else "")
    if (name or own is not None) and not {"aws_access_key_id", *_UNSUPPORTED} & {
        *profiles.get(name or "default", ())
    }:
        name = name or "default"
        hint = suggestion(name, {*profiles} - {name})
        raise RestowError(f"{location.label}: {where} have no profile {name!r} with keys{hint}")
    return profiles.get(name or "default", {})


def _shared_files() -> list[str]:
    paths = (Path(_env(variable) or default).expanduser() for variable, default in _SHARED_FILES.items())
    return [read_text(path) for path in paths if path.is_file()]


def _parse(texts: list[str], where: str) -> dict[str, Profile]:
    profiles: dict[str, Profile] = {}
    for text in texts:
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
        try:
            parser.read_string("\n".join(line.strip() for line in text.splitlines()))
        except configparser.Error:  # Its message quotes the line.
            raise RestowError(f"{where} are not [PROFILE] sections of KEY=VALUE lines") from None
        for section in parser.sections():
            values = {key: value.strip("\"'") for key, value in parser[section].items()}
            profiles.setdefault(section.strip().removeprefix("profile ").strip(), {}).update(values)
    return profiles


def _add_identity(found: ClientSettings, profile: Profile, label: str) -> None:
    """With none, obstore goes on to the pod's identity, and then the machine's."""
    if profile.get("role_arn") and profile.get("web_identity_token_file"):
        if _env("AWS_ACCESS_KEY_ID"):
            raise RestowError(f"{label}: unset AWS_ACCESS_KEY_ID, which would override the profile's role")
        found.config |= {key: profile[key] for key in ("role_arn", "web_identity_token_file")}
    elif way := next((key for key in _UNSUPPORTED if key in profile), ""):
        raise RestowError(
            f"{label}: restow cannot follow the profile's {way}. "
            "`aws configure export-credentials --format env` gives keys that it can use"
        )
    elif "aws_access_key_id" in profile:
        key, secret = profile["aws_access_key_id"], profile.get("aws_secret_access_key", "")
        token = profile.get("aws_session_token", "")
        if not key or not secret or not re.fullmatch(r"[!-~]+", key + token):
            raise RestowError(f"{label}: aws_access_key_id or aws_secret_access_key is missing or malformed")
        found.credential = {"access_key_id": key, "secret_access_key": secret, "token": token or None}
        found.secrets += [key, secret, token]
    elif _env("AWS_EC2_METADATA_DISABLED").lower() == "true" and not _env(*_WORKLOAD_IDENTITY):
        raise RestowError(f"{label}: no credentials. Set AWS_ACCESS_KEY_ID, a profile or credentialsFile")


def _region_of(bucket: str) -> dict[str, str]:
    """S3 tells anyone, even as it refuses the request. So redirects and errors need no handler."""
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
        opener.add_handler(handler())
    try:
        with opener.open(
            urllib.request.Request(f"{GLOBAL_ENDPOINT}/{bucket}", method="HEAD"), timeout=20
        ) as reply:
            region = reply.headers.get("x-amz-bucket-region")
    except OSError as error:
        raise StoreUnavailable(
            f"cannot look up the region of s3://{bucket}: {error}. Give `region`"
        ) from error
    if not region:
        raise StoreUnavailable(f"AWS has no bucket {bucket}. If it is on another server, give `s3Url`")
    return {"region": region}
