import gzip
import io
import json
import random
import socket
import string
import time
from base64 import b64decode, b64encode

import pytest
import yaml

import restow
from restow.backup.credentials import Scanner, hide_password_flags
from restow.kinds import LAST_APPLIED
from restow.report.html import render
from support import objects as o
from support.backups import read_tar
from support.runs import Run, run_restore

RANDOM = "".join(random.Random(7).sample(string.ascii_letters + string.digits, 36))


def b64(data):
    return b64encode(data if isinstance(data, bytes) else data.encode()).decode()


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("postgres://app:p@ss!w0rd@db:5432/x", "postgres://app:REDACTED@db:5432/x"),
        ("redis://:hunter2@cache", "redis://:REDACTED@cache"),
        ("app:hunter2@tcp(db:3306)/x", "app:REDACTED@tcp(db:3306)/x"),
        ("Server=db;Password=hunter2;", "Server=db;Password=REDACTED"),
        ("port=1\ndb.password = two words\nmode=x", "port=1\ndb.password = REDACTED\nmode=x"),
        ('{"apiKey": "a\\"b", "port": 1}', '{"apiKey": "REDACTED", "port": 1}'),
        ("- name: DB_PASS\n  value: hunter2", "- name: DB_PASS\n  value: REDACTED"),
        ("<password>hunter2</password>", "<password>REDACTED</password>"),
        ("requirepass hunter2", "requirepass REDACTED"),
        ("login --token hunter2", "login --token REDACTED"),
        ("password: |\n  hunter2\n", "REDACTED"),
        ("password:\n  hunter2\n", "REDACTED"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\n", "REDACTED"),
        ("kind: Secret\ndata: {a: b}", "REDACTED"),
        ("use ghp_" + "a" * 36 + " here", "use REDACTED here"),
        ("id AKIA" + "A" * 16, "id REDACTED"),
        (f"seed {RANDOM}", "seed REDACTED"),
        ("say correct horse twice", "say REDACTED twice"),
        ("STRIPE_KEY=hunter2\nsort_key=name", "STRIPE_KEY=REDACTED\nsort_key=name"),
        ("bindPW: hunter2", "bindPW: REDACTED"),
        ("AccountName=a;AccountKey=hunter2", "AccountName=a;AccountKey=REDACTED"),
        ("https://a1b2c3d4e5@errors.example/1", "https://REDACTED@errors.example/1"),
        ("https://blob.example/c?sv=1&sig=hunter2%3D&se=2", "https://blob.example/c?sv=1&sig=REDACTED&se=2"),
        ("jdbc:oracle:thin:app/hunter2@db:1521:x", "jdbc:oracle:thin:app/REDACTED@db:1521:x"),
        ("db:5432:*:app:hunter2\n", "db:5432:*:app:REDACTED\n"),
        ("machine a.example login me password hunter2", "machine a.example login me password REDACTED"),
        ("mysqldump -uroot -phunter2 shop", "mysqldump -uroot -pREDACTED shop"),
        ("redis-cli -h db -a 'two words' ping", "redis-cli -h db -a 'REDACTED' ping"),
        ("sshpass -p hunter2 ssh db", "sshpass -p REDACTED ssh db"),
        ("mysql -P3306 -phunter2", "mysql -P3306 -pREDACTED"),
        ("mysql -h db \\\n  -phunter2 shop", "mysql -h db \\\n  -pREDACTED shop"),
        ("mongosh -u app -p hunter2", "mongosh -u app -p REDACTED"),
        ("redis-server --requirepass hunter2", "redis-server --requirepass REDACTED"),
        ('["mysql", "-phunter2"]', '["mysql", "-pREDACTED"]'),
        ('cmd: [app, "--password", "hunter2", x]', 'cmd: [app, "--password", "REDACTED", x]'),
        ("- --token\n- hunter2\n- --no-auth\n- -v", "- --token\n- REDACTED\n- --no-auth\n- -v"),
        ("smtpPass: hunter2\njwtKey: hunter2", "smtpPass: REDACTED\njwtKey: REDACTED"),
        ("routing_key: hunter2\nVPN_PSK=hunter2", "routing_key: REDACTED\nVPN_PSK=REDACTED"),
        ("  Splunk_Token hunter2\n  Shared_Key hunter2", "  Splunk_Token REDACTED\n  Shared_Key REDACTED"),
        ('proxy_set_header X-Api-Key "hunter2";', "proxy_set_header X-Api-Key REDACTED"),
        ("stats auth admin:hunter2", "stats auth admin:REDACTED"),
        ("user admin insecure-password hunter2", "user admin insecure-password REDACTED"),
        ("user default on >hunter2 ~* +@all", "user default on >REDACTED ~* +@all"),
        ("proxy_pass http://web;\nserver_tokens off;\nbypass: all\nproxy_set_header Host $host;", None),
        ("proxy_set_header Authorization $http_authorization;", None),
        ("admin:$apr1$saltsalt$" + "a" * 22, "admin:REDACTED"),
        ('"app" "md5' + "0a" * 16 + '"', '"app" "REDACTED"'),
        ("mongosh --eval 'a; b' -p hunter2", "mongosh --eval 'a; b' -p REDACTED"),
        ("mongosh --host $(cat a | head) -p hunter2", "mongosh --host $(cat a | head) -p REDACTED"),
        ("mongodump --out /b && mkdir -p /data\nredis-cli ping; ls -a /data", None),
        ("mongo --version | tee -p log\nsshpass -e ssh -p 22 db", None),
        ("mysql -p shop\nmkdir -p /data\nssh://git@git.example/a", None),
        ("fd00:0:0:1:0:0:0:1\nfd00:0:0:1:0::/80\n02:42:AC:11:00:02", None),
        ("http://web:80/a@b", None),
        ("passwordFile: /etc/x\ntoken_ttl: 5\nauth: true\npassword: ${PASSWORD}", None),
        ("app@sha256:" + "0123456789abcdef" * 4, None),
    ],
)
def test_credentials_in_text_are_replaced_and_the_rest_stays(text, left):
    assert Scanner(["correct horse"]).redact(text) == (left or text)


@pytest.mark.parametrize(
    ("command", "args"),
    [
        ("mysql -P3306 -p{} shop", ""),
        ("/usr/bin/mysqldump", "-uroot -p{}"),
        ("", "timeout 5 mariadb-admin ping -p{}"),
        ("kubectl exec db -- redis-cli -a {} ping", ""),
        ("sshpass -p {} ssh -p 22 db", ""),
        ("sqlcmd -U sa", "-P {}"),
        ("curl -u app:{} web", ""),
        ("redis-server --requirepass {} --port 1", ""),
        pytest.param("mysql -e " + "x" * 300, "-p{}", id="after a long argument"),
        ("mysql -p shop", ""),
        ("mysql -p$(PASSWORD)", ""),
        ("mysql-operator -port=80", ""),
        ("wait-for mysql -poll", ""),
        ("mkdir -p /data", ""),
        ("docker run -p 80:80 -u 1000:1000 web", ""),
    ],
)
def test_a_password_in_a_list_of_arguments_is_replaced_and_other_flags_stay(backup_of, command, args):
    def container(password):
        lists = {"command": command, "args": args}
        words = {key: [word.format(password) for word in text.split()] for key, text in lists.items() if text}
        return {"name": "main", "image": "app:1", **words}

    backup, output = backup_of([o.pod(spec={"containers": [container("two words")]})]), io.BytesIO()
    restow.transform(backup, output, redact=True)
    assert [*yaml.safe_load_all(output.getvalue())][-1]["spec"]["containers"] == [container("REDACTED")]


@pytest.mark.parametrize("words", [["a/" * 100_000], ["--"] * 30_000], ids=["slashes", "dashes"])
def test_a_long_list_or_word_takes_little_time(words):
    started = time.process_time()
    assert hide_password_flags(words) == words
    assert time.process_time() - started < 2


def helm_record(name, release):
    data = {"release": b64(b64(gzip.compress(json.dumps(release).encode())))}
    return o.obj("v1", "Secret", name, type="helm.sh/release.v1", labels={"owner": "helm"}, data=data)


def leaky(ns):
    """Every credential has `leak` in it."""
    env = [
        {"name": "DB_PASSWORD", "value": "leak1"},
        {"name": "INNOCENT", "value": "leak-of-a-secret"},
        {"name": "MODE", "value": "fast"},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}},
    ]
    main = {"name": "main", "image": "app:1", "env": env, "args": ["--password", "leak2", "--port", "80"]}
    needs = {"dependencies": [{"name": "db", "repository": "https://app:leak19@charts.example"}]}
    release = {
        "name": "app",
        "config": {"db": {"word": "leak3"}},
        "chart": {
            "metadata": needs,
            "lock": needs,
            "values": {"word": "leak4"},
            "files": [{"name": "f", "data": "leak5"}],
        },
        "info": {"notes": "log in with leak6"},
        "manifest": "---\n" + json.dumps(o.obj("v1", "Secret", "s", stringData={"a": "leak7"})),
        "hooks": [
            {"manifest": json.dumps(o.pod(spec={"containers": [main]}))},
            {"manifest": "{apiVersion: v1, kind: SecretList, items: [{stringData: {a: leak20}}]}"},
        ],
    }
    git = {"name": "code", "gitRepo": {"repository": "https://app:leak18@git.example/a"}}
    pull = {".dockerconfigjson": b64('{"auths": {"r": {"auth": "leak8"}}}')}
    data = {"url": f"pg://app:leak9@db.{ns}.svc/x", "api-key": "leak10", "colour": "teal"}
    return [
        o.secret("login", "leak-of-a-secret", annotations={LAST_APPLIED: "leak11", "copy": "leak12"}),
        o.obj("v1", "Secret", "pull", type="kubernetes.io/dockerconfigjson", data=pull),
        o.obj("v1", "Secret", "binary", data={"key": b64(b"\xff\0leak13")}),
        o.config_map(data=data, binaryData={"store": b64(b"\xffleak14")}),
        o.workload(pod={"containers": [main], "volumes": [git]}, annotations={LAST_APPLIED: "leak15"}),
        helm_record("record", release),
        helm_record("damaged", release | {"manifest": "a: [leak16"}),
        o.crd(f"{ns}.example"),
        o.widget(f"{ns}.example", spec={"auth": {"password": "leak17", "secretName": "login"}}),
    ]


def unwrapped(value):
    """All text in a value, through any layers of base64 and gzip."""
    if isinstance(value, dict | list):
        return b" ".join(map(unwrapped, value.values() if isinstance(value, dict) else value))
    data = value if isinstance(value, bytes) else str(value).encode()
    try:
        inner = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else b64decode(data, validate=True)
    except ValueError:
        return data
    return data + (inner and unwrapped(inner))


def test_the_copy_and_its_report_hold_no_credential_and_it_restores(
    backup_of, tmp_path, cluster, ns, monkeypatch
):
    copy, spec = (
        tmp_path / "copy.tar.gz",
        restow.RestoreSpec(namespace_mapping={"old": ns}, rewrite_service_names=True),
    )
    assert b"leak7" in unwrapped(leaky("old"))
    with monkeypatch.context() as offline:
        offline.setattr(socket, "socket", None)
        run = Run(restow.transform(backup_of(leaky("old"), "old"), copy, spec, redact=True, diff=True))
    files = {path: json.loads(data) for path, data in read_tar(copy).items() if path.endswith(".json")}
    assert b"leak" not in unwrapped([files, [each.to_json() for each in run.results], render(run.summary)])
    assert run.outcome("damaged") == "failed: undecodable" and not any("damaged" in path for path in files)
    assert ("redacted", "replaced /binaryData/store, /data/api-key, /data/url") in run.result(
        "settings"
    ).warnings

    assert run_restore(copy, cluster).summary.exit_status == 0
    assert cluster.get("configmaps", ns, "settings")["data"] == {
        "url": f"pg://app:REDACTED@db.{ns}.svc/x",
        "api-key": "REDACTED",
        "colour": "teal",
    }
    (main,) = cluster.get("deployments.apps", ns, "web")["spec"]["template"]["spec"]["containers"]
    assert main["args"] == ["--password", "REDACTED", "--port", "80"]
    assert [each.get("value") for each in main["env"]] == ["REDACTED", "REDACTED", "fast", None]
    assert main["env"][3]["valueFrom"] == {"secretKeyRef": {"name": "login", "key": "password"}}


def test_rules_cannot_put_a_credential_back(backup_of, tmp_path):
    (tmp_path / "rules").write_text("version: v1")
    spec = restow.RestoreSpec(rules=[tmp_path / "rules"])
    with pytest.raises(restow.RestowError, match="transform first"):
        restow.transform(backup_of([o.secret()]), tmp_path / "out.tar", spec, redact=True)
