"""What is handed to obstore. Nothing here makes a request."""

import json
import sys

import pytest
import yaml

from restow import RestowError
from restow.api.stores import NotFound, Store
from restow.stores import aws

KEYS = "[default]\naws_access_key_id=AKIA1\naws_secret_access_key=hush-hush\n"
ACCOUNT = json.dumps({"type": "service_account", "private_key": "hush-hush"})


@pytest.fixture
def settings(tmp_path):
    def settings_of(provider="aws", credential=KEYS, spec=None, **config):
        fields = {"provider": provider, "objectStorage": {"bucket": "saves"}, "config": config}
        fields |= {"credential": {"name": "s", "key": "cloud"}} | (spec or {})
        location = {"kind": "BackupStorageLocation", "metadata": {"name": "default"}, "spec": fields}
        secret = {"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"cloud": credential}}
        (tmp_path / "bsl.yaml").write_text(yaml.safe_dump_all([secret, location]))
        return Store.open(tmp_path / "bsl.yaml").files.settings

    return settings_of


@pytest.mark.parametrize(
    ("config", "endpoint", "virtual"),
    [
        ({"region": "eu-west-1"}, "https://saves.s3.eu-west-1.amazonaws.com", True),
        ({"region": "cn-north-1"}, "https://saves.s3.cn-north-1.amazonaws.com.cn", True),
        (
            {"region": "cn-northwest-1", "s3ForcePathStyle": True},
            "https://s3.cn-northwest-1.amazonaws.com.cn",
            False,
        ),
        ({"region": "us-gov-west-1"}, "https://saves.s3.us-gov-west-1.amazonaws.com", True),
        ({"region": "us-iso-east-1"}, "https://saves.s3.us-iso-east-1.c2s.ic.gov", True),
        ({"region": "eusc-de-east-1"}, "https://saves.s3.eusc-de-east-1.amazonaws.eu", True),
        ({"credential": KEYS + "region=cn-north-1"}, "https://saves.s3.cn-north-1.amazonaws.com.cn", True),
        ({"credential": KEYS + "endpoint_url=https://s3.example"}, "https://s3.example", False),
        ({"s3Url": "https://s3.example/"}, "https://saves.s3.example", True),
        ({"s3Url": "https://s3.example", "s3ForcePathStyle": True}, "https://s3.example", False),
        ({"s3url": "http://127.0.0.1:9000"}, "http://127.0.0.1:9000", False),
    ],
)
def test_the_bucket_is_addressed_as_the_aws_plugin_would(settings, config, endpoint, virtual):
    found = settings(**config)
    assert (found.config.get("endpoint"), found.config["virtual_hosted_style_request"]) == (endpoint, virtual)
    assert found.look_up is dict


def test_the_endpoint_follows_the_region_that_is_looked_up(settings, monkeypatch):
    monkeypatch.setattr(aws, "_region_of", lambda bucket, session: "ap-east-1")
    assert settings().look_up()["endpoint"] == "https://saves.s3.ap-east-1.amazonaws.com"


@pytest.mark.parametrize(
    ("config", "sent"),
    [
        ({}, "SHA256"),
        ({"checksumAlgorithm": ""}, None),
        ({"s3Url": "https://s3.example"}, None),
        ({"s3Url": "https://s3.example", "checksumAlgorithm": "CRC32"}, None),
        ({"s3Url": "https://s3.example", "checksumAlgorithm": "CRC64NVME"}, "CRC64NVME"),
    ],
)
def test_only_aws_gets_a_checksum_that_the_location_did_not_name(settings, config, sent):
    assert settings(**config).config.get("checksum_algorithm") == sent


def test_credentials_are_read_as_leniently_as_velero_reads_them(settings):
    text = " [default]\r\n aws_access_key_id = 'AKIA1' # ours\r\n    aws_secret_access_key=\"a#b\"\r\n"
    keys = settings(credential=text + "[default]").credential()
    assert (keys["access_key_id"], keys["secret_access_key"], keys["expires_at"]) == ("AKIA1", "a#b", None)


def test_a_kms_key_is_passed_on(settings):
    assert settings(kmsKeyId="alias/k").config.items() >= {
        "server_side_encryption": "aws:kms", "sse_kms_key_id": "alias/k",
    }.items()  # fmt: skip


def test_googles_key_files_are_passed_on(settings):
    found = settings("gcp", ACCOUNT, storeEndpoint="https://gcs.example/storage/v1/", kmsKeyName="k")
    assert found.config == {"service_account_key": ACCOUNT, "base_url": "https://gcs.example"}
    assert found.write_headers == {"x-goog-encryption-kms-key-name": "k"}
    user = json.dumps({"type": "authorized_user"})
    assert settings("gcp", user).files == {"application_credentials": user}


def test_azures_key_or_principal_is_passed_on(settings):
    lines = '# ours\r\nexport MY_KEY="aHVzaA=="\r\nAZURE_CLOUD_NAME=AzureChinaCloud\r\n'
    found = settings("azure", lines, storageAccount="acct", storageAccountKeyEnvVar="MY_KEY")
    assert (found.credential()["access_key"], found.endpoint) == (
        "aHVzaA==",
        "https://acct.blob.core.chinacloudapi.cn",
    )
    lines = "AZURE_TENANT_ID=t\nAZURE_CLIENT_ID=c\nAZURE_CLIENT_SECRET=s#~.\n"
    assert settings("azure", lines, storageAccount="acct", resourceGroup="g").config.items() >= {
        "tenant_id": "t", "client_id": "c", "client_secret": "s#~.", "credential_type": "client_secret",
    }.items()  # fmt: skip


def test_a_newer_plugins_key_is_told_of_and_passed_over(settings, caplog):
    assert settings(region="r", dualStack="true").config["region"] == "r"
    assert "'dualStack'" in caplog.text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"provider": "alibabacloud"}, "not 'alibabacloud'"),
        ({"s3Uri": "http://127.0.0.1"}, "did you mean 's3Url'"),
        ({"s3Url": "https://user:hush-hush@127.0.0.1"}, "no user or query"),
        ({"s3ForcePathStyle": "maybe"}, "true or false"),
        ({"profile": "defualt"}, "no profile 'defualt'; did you mean 'default'"),
        ({"credential": ""}, "no profile 'default'"),
        ({"credential": "hush-hush"}, r"not \[PROFILE\] sections"),
        ({"credential": "[default]\naws_access_key_id=hush-hush"}, "missing: aws_secret_access_key"),
        ({"credential": "[default]\nregion=r"}, "no credentials"),
        ({"credential": "[default]\ncredential_process=false hush-hush"}, "cannot use the AWS profile"),
        ({"credential": "[default]\nrole_arn=arn:r\nsource_profile=gone"}, '"gone" .* does not exist'),
        ({"spec": {"credential": {"name": "s", "key": "clod"}}}, "did you mean 'cloud'"),
        ({"spec": {"accessMode": "readonly"}}, "accessMode"),
        ({"spec": {"objectStorage": {"bucket": "a/b"}}}, "Folders go in the prefix"),
        ({"spec": {"objectStorage": {"bucket": "a", "prefix": "../b"}}}, "the prefix"),
        ({"spec": {"objectStorage": {"bucket": "a", "caCert": "aGk="}}}, "no certificate"),
        (
            {
                "spec": {
                    "objectStorage": {"bucket": "a", "caCert": "aGk=", "caCertRef": {"name": "s", "key": "k"}}
                }
            },
            "both",
        ),
        ({"provider": "gcp", "credential": "hush-hush"}, "not a JSON key file"),
        ({"provider": "gcp", "credential": '{"type": "external_account"}'}, "must be service_account"),
        ({"provider": "azure"}, "give storageAccount"),
        ({"provider": "azure", "storageAccount": "a", "storageAccountKeyEnvVar": "K"}, "have no K"),
    ],
)
def test_a_bad_location_is_refused_without_showing_a_secret(settings, given, message):
    with pytest.raises(RestowError, match=message) as refusal:
        settings(**given)
    assert "hush-hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://key:hush-hush@saves", "no password"),
        ("s3://key:hush-hush/x@saves", "no password"),
        ("s3://saves?secret=hush-hush", "unknown option 'secret'"),
        ("https://saves", "starts with file, s3"),
        ("s3://", "not a plain name"),
        ("bsl://a/b/c", "bsl://NAMESPACE/NAME"),
        ("", "is empty"),
    ],
)
def test_a_bad_url_is_refused_without_showing_a_secret(url, message):
    with pytest.raises(RestowError, match=message) as refusal:
        Store.open(url)
    assert "hush-hush" not in str(refusal.value)


def test_a_folder_does_not_load_the_client_for_buckets(root, monkeypatch):
    monkeypatch.delitem(sys.modules, "restow.stores.bucket", raising=False)
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    assert Store.open(root).backups() == []
    with pytest.raises(NotFound, match="there is no store"):
        Store.open(root / "absent")
