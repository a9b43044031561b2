import os

import pytest

from restow.api.stores import Store
from support.minio import started_minio


@pytest.fixture(autouse=True)
def no_ambient_cloud(monkeypatch, tmp_path):
    """Neither the developer's credentials nor a machine's identity may be found."""
    for name in os.environ:
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("BOTO_CONFIG", str(tmp_path / "boto"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws-credentials"))


@pytest.fixture(scope="session")
def minio():
    yield from started_minio()


@pytest.fixture
def root(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


@pytest.fixture
def prefix(ns):
    return f"{ns}/prod"


@pytest.fixture(params=["folder", "s3"])
def opened(request, root, prefix):
    """Opens what the test wrote under `root`: as it is, and from a bucket."""

    def open_store():
        if request.param == "folder":
            return Store.open(root.as_uri())
        minio = request.getfixturevalue("minio")
        minio.upload(root, prefix)
        return Store.open(minio.url(prefix))

    return open_store
