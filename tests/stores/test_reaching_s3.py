import base64
import os
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, repeat

import pytest
import yaml
from botocore.session import Session

import restow
from restow.api.stores import NotFound, Store, StoreUnavailable
from restow.rehearsal.credentials import Credentials
from restow.stores import aws, bucket
from restow.stores.opening import default_location
from support.clusters import eventually
from support.minio import BUCKET, REGION, started_minio
from support.objects import obj
from support.runs import command
from support.stores import SETTINGS, write_stored


@pytest.fixture
def filled(minio, root, prefix):
    write_stored(root, "b")
    minio.upload(root, prefix)


@pytest.fixture
def no_retries(monkeypatch):
    monkeypatch.setitem(bucket.RETRIES, "max_retries", 0)


def names(location, **keywords):
    return [info.name for info in Store.open(location, **keywords).backups()]


def saved(path, *objects):
    path.write_text(yaml.safe_dump_all(objects))
    return path


def test_a_location_file_brings_its_own_secret(minio, filled, prefix, tmp_path):
    store = Store.open(saved(tmp_path / "bsl.yaml", *minio.location(f"/{prefix}/", provider="velero.io/aws")))
    assert (store.name, store.label, store.read_only) == ("default", f"s3://velero/{prefix}", False)
    assert store.backup("b").name == "b"


def test_a_location_and_its_secret_come_from_the_cluster(minio, filled, prefix, cluster, ns, monkeypatch):
    names_of_kind = {"kind": "BackupStorageLocation", "plural": "backupstoragelocations"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    definition = {
        "metadata": {"name": "backupstoragelocations.velero.io"},
        "spec": {"group": "velero.io", "names": names_of_kind, "scope": "Namespaced", "versions": [version]},
    }
    cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    location, secret = minio.location(prefix, ns)
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    with pytest.raises(NotFound, match=f"needs the Secret {ns}/minio"):
        Store.open(location, connection=connection)
    cluster.create(secret)
    assert names(location, connection=connection) == ["b"]
    with pytest.raises(NotFound, match=f"no BackupStorageLocation {ns}/default"):
        Store.open(f"bsl://{ns}/default", connection=connection)
    path = f"/apis/velero.io/v1/namespaces/{ns}/backupstoragelocations"
    eventually(lambda: cluster.call("POST", path, location)[0] == 201)
    assert names(f"bsl://{ns}/default", connection=connection) == ["b"]
    del location["spec"]["credential"]  # As after `velero install --secret-file`.
    cluster.call("POST", path, location | {"metadata": {"name": "stock"}})
    with pytest.raises(restow.RestowError, match="no credentials"):
        names(f"bsl://{ns}/stock", connection=connection)
    cluster.create(secret | {"metadata": {"name": "cloud-credentials", "namespace": ns}})
    assert names(f"bsl://{ns}/stock", connection=connection) == ["b"]
    assert default_location(connection, ns) == f"bsl://{ns}/default"  # By its name, as Velero takes it.
    cluster.call("PATCH", f"{path}/stock", {"spec": {"default": True}})
    flags = "--from-backup=b", f"--velero-namespace={ns}", f"--kubeconfig={cluster.kubeconfig}"
    done = command("restore", "--dry-run", *flags)
    assert (done.returncode, f"The store is bsl://{ns}/stock" in done.stderr) == (0, True), done.stderr
    with pytest.raises(NotFound, match=f"none in the namespace {ns}-other. It has .*bsl://{ns}/stock"):
        default_location(connection, f"{ns}-other")
    cluster.call("PATCH", f"{path}/default", {"spec": {"default": True}})
    with pytest.raises(NotFound, match="has several"):
        default_location(connection, ns)
    # A user who may read the location, but no Secret, goes on with their own credentials.
    rule = {"apiGroups": ["velero.io"], "resources": ["*"], "verbs": ["get"]}
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "User", "name": "reader"}],
    }
    cluster.create(obj("rbac.authorization.k8s.io/v1", "Role", "reader", namespace=ns, rules=[rule]))
    cluster.create(obj("rbac.authorization.k8s.io/v1", "RoleBinding", "reader", namespace=ns, **binding))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(minio.credentials_file))
    reader = restow.Connection(kubeconfig=cluster.kubeconfig, as_user="reader")

    def is_read():
        with suppress(StoreUnavailable):  # Until the API server has seen the binding.
            return names(f"bsl://{ns}/stock", connection=reader) == ["b"]

    eventually(is_read)


def test_two_profiles_work_in_one_process_whatever_the_environment_says(
    minio, filled, prefix, tmp_path, monkeypatch
):
    for name in (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_PROFILE",
        "AWS_REGION",
    ):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"{minio.endpoint}/elsewhere")
    file = tmp_path / "profiles"
    file.write_text(
        minio.credentials.replace("default", "profile right")
        + "[wrong]\naws_access_key_id = nobody\naws_secret_access_key = not-the-secret\n"
    )
    before = dict(os.environ)
    right, wrong = (
        Store.open(minio.url(prefix, credentialsFile=file, profile=p)) for p in ("right", "wrong")
    )
    with pytest.raises(StoreUnavailable, match="InvalidAccessKeyId") as refusal:
        wrong.backups()
    assert "not-the-secret" not in str(refusal.value)
    assert len(right.backups()) == 1
    assert os.environ == before


def test_ambient_credentials_come_from_the_environment_or_awss_files(
    minio, filled, prefix, tmp_path, monkeypatch
):
    url = minio.url(prefix, credentialsFile=None, region=None)
    with pytest.raises(restow.RestowError, match="no credentials"):
        Store.open(url)
    (tmp_path / "aws-credentials").write_text(minio.credentials.replace("default", "dr"))
    (tmp_path / "aws-config").write_text(f"[profile dr]\nregion = {REGION}\n")
    monkeypatch.setenv("AWS_PROFILE", "dr")
    assert names(url) == ["b"]
    (tmp_path / "aws-credentials").unlink()
    for name, value in (
        ("ACCESS_KEY_ID", minio.key),
        ("SECRET_ACCESS_KEY", minio.secret),
        ("REGION", REGION),
    ):
        monkeypatch.setenv(f"AWS_{name}", value)
    assert names(url) == ["b"]


def test_a_buckets_region_is_looked_up(minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", minio.endpoint)
    assert aws._region_of(BUCKET, Session()) == REGION


def test_a_missing_bucket_is_not_a_missing_backup(minio):
    with pytest.raises(StoreUnavailable, match="NoSuchBucket"):
        Store.open(minio.url("").replace(f"//{BUCKET}", "//absent")).backup("b")


def test_a_listing_goes_past_its_first_page(minio, root, prefix):
    client = minio.client(prefix)
    with ThreadPoolExecutor(8) as pool:  # Loose files fill a page as folders do, and cost no reads.
        list(pool.map(lambda number: client.put(f"backups/a-{number}", b""), range(1001)))
    write_stored(root, "z-last", schedule="nightly")
    minio.upload(root, prefix)
    assert Store.open(minio.url(prefix)).latest("nightly").name == "z-last"


@pytest.fixture(scope="module")
def tls():
    made = Credentials.generate()
    for minio in started_minio((made.certificate, made.serving_key)):
        yield minio, made.certificate


def test_a_private_authority_is_trusted_only_when_named(tls, tmp_path, no_retries):
    minio, certificate = tls
    with pytest.raises(StoreUnavailable, match="certificate is not trusted"):
        names(minio.url(""))
    assert names(minio.url("p", insecureSkipTLSVerify="true")) == []
    (tmp_path / "ca.pem").write_text(certificate)
    assert names(minio.url("p", caCert=tmp_path / "ca.pem")) == []
    inline = {"caCert": base64.b64encode(certificate.encode()).decode()}
    for trust in (inline, {"caCertRef": {"name": "minio", "key": "ca"}}):
        location, secret = minio.location("p")
        location["spec"]["objectStorage"] |= trust
        secret["stringData"]["ca"] = certificate
        assert names(saved(tmp_path / "bsl.yaml", location, secret)) == []


def test_aws_ca_bundle_may_hold_several_authorities(tls, tmp_path, no_retries, monkeypatch):
    minio, certificate = tls
    monkeypatch.setenv("AWS_CA_BUNDLE", str(bundle := tmp_path / "bundle.pem"))
    with pytest.raises(restow.RestowError, match=r"cannot read .*bundle\.pem"):
        names(minio.url("p"))
    bundle.write_text(f"# Another\n{Credentials.generate().certificate}\n# Ours\n{certificate}")
    assert names(minio.url("p")) == []


def test_a_customers_key_encrypts_what_is_published(tls, tmp_path, backup_of):
    minio, _ = tls
    (tmp_path / "key").write_bytes(b"k" * 32)
    options = {"insecureSkipTLSVerify": "true", "tagging": "team=dr", "checksumAlgorithm": "SHA256"}
    store = Store.open(minio.url("sse", customerKeyEncryptionFile=tmp_path / "key", **options))
    store.publish(backup_of([SETTINGS]), "copy")
    assert restow.inspect(store.backup("copy")).resources == {"configmaps": 1}
    [without_key] = Store.open(minio.url("sse", **options)).backups()
    assert (without_key.phase, "Encryption" in without_key.fault) == ("Unreadable", True)


@contextmanager
def dropping_proxy(minio, limits):
    """Cuts each connection once it has carried the next of `limits` bytes."""

    def forward(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            left = next(limits)
            with socket.create_connection(("127.0.0.1", minio.port)) as upstream, suppress(OSError):
                threading.Thread(target=forward, args=(self.request, upstream), daemon=True).start()
                while left and (data := upstream.recv(min(left, 1 << 16))):
                    self.request.sendall(data)
                    left -= len(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.fixture
def large(minio, root, prefix):
    noise = [
        {**SETTINGS, "metadata": {"name": f"n{n}"}, "data": {"a": os.urandom(1 << 18).hex()}}
        for n in range(4)
    ]
    tarball = (write_stored(root, "b", noise) / "b.tar.gz").read_bytes()
    minio.upload(root, prefix)
    return tarball


def test_a_download_carries_on_where_its_connection_dropped(minio, large, prefix, no_retries):
    with dropping_proxy(minio, repeat(400_000)) as proxy:
        assert Store.open(minio.url(prefix, s3Url=proxy)).backup("b").open_file("b.tar.gz").read() == large


def test_a_download_that_cannot_go_on_says_so(minio, large, prefix, no_retries):
    with dropping_proxy(minio, chain([400_000], repeat(0))) as proxy:
        stored = Store.open(minio.url(prefix, s3Url=proxy)).backup("b")
        with pytest.raises(StoreUnavailable, match=f"broke off after [0-9,]+ of {len(large):,} bytes"):
            restow.inspect(stored)


def test_two_versions_of_a_file_are_never_spliced(minio, large, prefix, no_retries):
    with dropping_proxy(minio, repeat(400_000)) as proxy:
        stream = Store.open(minio.url(prefix, s3Url=proxy)).backup("b").open_file("b.tar.gz")
        minio.client(prefix).put("backups/b/b.tar.gz", large[::-1])
        with pytest.raises(restow.RestowError, match="was replaced while it was read"):
            stream.read()
