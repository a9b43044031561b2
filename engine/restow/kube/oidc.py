"""The kubeconfig's `oidc` auth-provider. A refresh token may work only once, so the next one is saved."""

import json
import os
from base64 import urlsafe_b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, sleep, time
from urllib.parse import quote_plus

import urllib3
import yaml

from restow.kube.config import Entry, Trust, entries, parsed, read_kubeconfig
from restow.kube.transport import cause_of, pools_for
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.util.cancellation import uninterrupted

EARLY = 10.0  # A token is given up this long before it expires, for clocks that differ.
LOCK_WAIT = 30.0
_ROOM = 1 << 15  # For tokens that are longer than those they replace.


def id_token(config: Obj, user: Entry) -> tuple[str, float]:
    """A valid ID token, and the time until which to use it."""
    if _expiry(config) <= time():
        try:
            with _locked(user.file):
                config = _refresh(user)
        except OSError as error:
            raise RestowError(f"cannot refresh the OIDC token, as it could not be saved: {error}") from None
        except urllib3.exceptions.HTTPError as error:
            raise RestowError(f"cannot reach the OIDC issuer: {cause_of(error)}") from None
        except (LookupError, TypeError, ValueError):
            raise RestowError("cannot refresh the OIDC token: the issuer's answer is not valid") from None
    return str(config["id-token"]), _expiry(config)


def _expiry(config: Obj) -> float:
    try:
        return float(json.loads(urlsafe_b64decode(config["id-token"].split(".")[1] + "=="))["exp"]) - EARLY
    except (LookupError, TypeError, ValueError, AttributeError):
        return 0


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Takes the lock that kubectl takes to write a kubeconfig."""
    lock, deadline = Path(f"{path}.lock"), monotonic() + LOCK_WAIT
    while True:
        try:
            lock.touch(exist_ok=False)
            break
        except FileExistsError:
            if monotonic() > deadline:
                raise RestowError(f"the kubeconfig is locked. If nothing writes it, remove {lock}") from None
            sleep(0.1)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _refresh(user: Entry) -> Obj:
    whole = read_kubeconfig(user.file)
    config: Obj = entries("user", {user.file: whole})[user.name].fields["auth-provider"].get("config") or {}
    if _expiry(config) > time():  # Another process has just done it.
        return config
    if missing := [key for key in ("refresh-token", "idp-issuer-url", "client-id") if not config.get(key)]:
        raise RestowError(f"the user {user.name!r} has no valid id-token, and no {missing[0]}: log in again")
    # In place, which keeps the file's owner, links and mounts. Room is taken before the token is spent.
    with uninterrupted(), user.file.open("r+b", buffering=0) as file:
        text = file.read()
        try:
            if file.write(b"\n" * _ROOM) != _ROOM:
                raise OSError("the disk is full")
            granted = _grant(config)
            config |= {k: v for k in ("id-token", "refresh-token") if (v := granted.get(k.replace("-", "_")))}
            text = yaml.safe_dump(whole, sort_keys=False, encoding="utf-8")
            os.pwrite(file.fileno(), text.ljust(file.tell(), b"\n"), 0)
        finally:
            file.truncate(len(text))
            os.fsync(file.fileno())
    if not granted.get("id_token"):
        raise RestowError("the OIDC issuer gave no id_token: log in again, with the scope openid")
    return config


def _grant(config: Obj) -> Obj:
    issuer, client, secret = (
        str(config.get(k) or "") for k in ("idp-issuer-url", "client-id", "client-secret")
    )
    trust = parsed(Trust, {k.removeprefix("idp-"): v for k, v in config.items()}, "the oidc auth-provider")
    with pools_for(issuer, trust) as pools:
        found = pools.request("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration", timeout=10)
    endpoint = found.json()["token_endpoint"]
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    basic = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}")
    in_form = {"client_id": client} | ({"client_secret": secret} if secret else {})
    with pools_for(endpoint, trust, timeout=30, retries=False) as pools:
        for headers, fields in ((basic, form), ({}, form | in_form)):  # An issuer takes one or the other.
            reply = pools.request_encode_body("POST", endpoint, fields, headers, encode_multipart=False)
            if reply.status == 200:
                return dict(reply.json())
    raise RestowError(f"{issuer} refused the OIDC refresh token with HTTP {reply.status}: log in again")
