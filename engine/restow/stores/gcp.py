"""Google Cloud Storage, configured as for Velero's GCP plugin."""

import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from restow.kinds.paths import dig
from restow.model.errors import RestowError
from restow.model.objects import Obj, loads
from restow.stores.location import ClientSettings, Location, read_bytes

KEYS = ("storeEndpoint", "universeDomain", "kmsKeyName", "serviceAccount")


def settings(location: Location) -> ClientSettings:
    """Returns obstore's settings. With no credentials, it uses gcloud's, the Pod's or the machine's."""
    found = ClientSettings("GCSStore", {}, _endpoint(location))
    if found.endpoint:
        found.config["base_url"] = found.endpoint
    if key := location.config.get("kmsKeyName"):
        found.write_headers["x-goog-encryption-kms-key-name"] = key
    if (text := location.credentials("GOOGLE_APPLICATION_CREDENTIALS")) is not None:
        account = _parse(text, location.label)
        found.secrets += [
            str(account.get(key, "")) for key in ("private_key", "client_secret", "refresh_token")
        ]
        if account["type"] == "service_account":
            found.config["service_account_key"] = text
        else:
            found.files["application_credentials"] = text
    found.by_identity = text is None and not _gcloud_file().is_file()
    return found


def portable(location: Location, found: ClientSettings) -> Location:
    """Returns the location with its endpoint and the key file in use, which may be gcloud's."""
    text = found.config.get("service_account_key") or found.files.get("application_credentials")
    key = None if found.by_identity else text.encode() if text else read_bytes(str(_gcloud_file()))
    return replace(location, config={"storeEndpoint": found.endpoint}, credential=key)


def _gcloud_file() -> Path:
    return Path(os.environ.get("HOME", "/"), ".config/gcloud/application_default_credentials.json")


def _endpoint(location: Location) -> str:
    """Returns the endpoint without the JSON API's path, since obstore speaks the XML API at the root."""
    if url := location.url("storeEndpoint", default_scheme="https"):  # The plugin's manual gives a bare host.
        return urlsplit(url)._replace(path="").geturl()
    return f"https://storage.{domain}" if (domain := location.config.get("universeDomain")) else ""


def _parse(text: str, label: str) -> Obj:
    try:
        account: Obj = loads(text.encode())
    except ValueError:
        raise RestowError(f"{label}: the credentials are not a JSON key file") from None
    if dig(account, "type") not in ("service_account", "authorized_user"):
        raise RestowError(
            f"{label}: the credentials' type must be service_account or authorized_user. "
            "For workload identity on GKE, give no credentials"
        )
    return account
