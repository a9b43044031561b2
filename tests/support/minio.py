"""A real MinIO on loopback, from conda-forge, cached beside the control plane."""

import json
import secrets
import shutil
import socket
from pathlib import Path
from urllib.parse import urlencode

from botocore.session import Session

from restow.rehearsal.processes import Processes
from restow.util.downloads import Package, provide
from support.clusters import eventually

PACKAGE, VERSION = "minio-server", "2025.01.20.14.49.07"
BUCKET, REGION = "velero", "eu-test-1"


def from_conda_forge(package, version, name):
    (folder,) = provide(Package(package, (name,), version), remedy="The tests need it")
    return folder / name


def program():
    return from_conda_forge(PACKAGE, VERSION, "minio")


class Minio:
    """One bucket that all tests share, so each uses a prefix of its own."""

    def __init__(self, folder, port, scheme):
        self.port, self.endpoint = port, f"{scheme}://127.0.0.1:{port}"
        self.key, self.secret = f"key{secrets.token_hex(6)}", secrets.token_hex(16)
        self.credentials = f"[default]\naws_access_key_id={self.key}\naws_secret_access_key={self.secret}\n"
        self.credentials_file = folder / "credentials"
        self.credentials_file.write_text(self.credentials)

    def url(self, prefix, **options):
        """For --store. An option of None is left out."""
        query = {"s3Url": self.endpoint, "region": REGION, "credentialsFile": self.credentials_file} | options
        return f"s3://{BUCKET}/{prefix}?{urlencode({k: v for k, v in query.items() if v is not None})}"

    def location(self, prefix, namespace="velero", **spec):
        """A BackupStorageLocation called default, and its Secret."""
        config = {"region": REGION, "s3Url": self.endpoint, "s3ForcePathStyle": "true"}
        spec = {
            "provider": "aws",
            "objectStorage": {"bucket": BUCKET, "prefix": prefix},
            "config": config,
            "credential": {"name": "minio", "key": "cloud"},
        } | spec
        metadata = {"name": "default", "namespace": namespace}
        return (
            {
                "apiVersion": "velero.io/v1",
                "kind": "BackupStorageLocation",
                "metadata": metadata,
                "spec": spec,
            },
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": metadata | {"name": "minio"},
                "stringData": {"cloud": self.credentials},
            },
        )

    def read_only_keys(self):
        """Returns the variables with temporary keys that can only list and read."""
        keys = {"aws_access_key_id": self.key, "aws_secret_access_key": self.secret}
        sts = Session().create_client("sts", REGION, endpoint_url=self.endpoint, **keys)
        reading = {"Effect": "Allow", "Action": ["s3:Get*", "s3:List*"], "Resource": ["arn:aws:s3:::*"]}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [reading]})
        role = {"RoleArn": "arn:minio:iam:::role/reader", "RoleSessionName": "reader", "Policy": policy}
        given = sts.assume_role(**role)["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": given["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": given["SecretAccessKey"],
            "AWS_SESSION_TOKEN": given["SessionToken"],
        }

    def client(self, prefix=None, **config):
        """obstore's own, for a test to look into the bucket."""
        from obstore.store import S3Store

        keys = {"access_key_id": self.key, "secret_access_key": self.secret, "expires_at": None}
        return S3Store(
            BUCKET,
            prefix=prefix,
            config={"endpoint": self.endpoint, "aws_endpoint_url_s3": self.endpoint, "region": REGION}
            | config,
            client_options={"allow_http": True, "allow_invalid_certificates": True},
            credential_provider=lambda: keys,
        )

    def upload(self, folder, prefix, **config):
        client = self.client(prefix, **config)
        for path in Path(folder).rglob("*"):
            if path.is_file():
                client.put(str(path.relative_to(folder)), path.read_bytes())


def started_minio(tls=None):
    """For a fixture to yield from. `tls` is a certificate and its key, in PEM."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    processes = Processes()
    try:
        processes.open()
        minio = Minio(processes.folder, port, "https" if tls else "http")
        (processes.folder / "data" / BUCKET).mkdir(parents=True)
        (processes.folder / "certs").mkdir()
        for name, text in zip(("public.crt", "private.key"), tls or (), strict=False):
            processes.write(f"certs/{name}", text)
        environment = [
            f"HOME={processes.folder}", f"MINIO_ROOT_USER={minio.key}", f"MINIO_ROOT_PASSWORD={minio.secret}",
            f"MINIO_SITE_REGION={REGION}", "MINIO_UPDATE=off", "MINIO_BROWSER=off",
            "MINIO_CALLHOME_ENABLE=off",
        ]  # fmt: skip
        command = [str(program()), "server", "--certs-dir", "certs", "--address", f"127.0.0.1:{port}", "data"]
        processes.start("minio", Path(shutil.which("env")), ["-i", *environment, *command])
        eventually(lambda: processes.check() or "API: " in processes.tail("minio"))
        yield minio
    finally:
        processes.close()
