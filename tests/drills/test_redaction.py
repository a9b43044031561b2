import gzip
import io
import json
import socket
from base64 import b64decode, b64encode

import pytest
import yaml

import restow
from restow import kinds
from restow.kinds import LAST_APPLIED
from restow.report.html import render
from support import objects as o
from support.backups import files_of, read_tar, write_tar
from support.runs import EXAMPLES, ROOT, Run, run_restore


def b64(data):
    return b64encode(data if isinstance(data, bytes) else data.encode()).decode()


def redacted(backup, **spec):
    output = io.BytesIO()
    summary = restow.transform(backup, output, restow.RestoreSpec(**spec), redact=True)
    return Run(summary, list(yaml.safe_load_all(output.getvalue())))


def verdicts(run):
    return {
        (each.resource, each.name): (
            each.outcome,
            each.reason,
            {w.code for w in each.warnings} - {"redacted"},
        )
        for each in run.results
    }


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
    paths = "/binaryData/store, /data/api-key, /data/colour, /data/url"
    assert ("redacted", f"replaced {paths}") in run.result("settings").warnings

    restored = run_restore(copy, cluster)
    unwritten = {(each.resource, each.reason) for each in restored.results if each.outcome == "failed"}
    assert unwritten == {("secrets", "value-masked"), ("deployments.apps", "held-back")}
    assert {each.outcome for each in restored.results if each.resource == "secrets"} == {"failed"}
    assert run_restore(copy, cluster, allow=["value-masked"]).summary.exit_status == 0
    assert cluster.get("configmaps", ns, "settings")["data"] == {
        "url": f"REDACTED redacted.{ns}.svc",
        "api-key": "REDACTED",
        "colour": "REDACTED",
    }
    (main,) = cluster.get("deployments.apps", ns, "web")["spec"]["template"]["spec"]["containers"]
    assert main["args"] == ["REDACTED"] * 4
    assert [each.get("value") for each in main["env"]] == ["REDACTED", "REDACTED", "REDACTED", None]
    assert main["env"][3]["valueFrom"] == {"secretKeyRef": {"name": "login", "key": "password"}}


def test_rules_cannot_put_a_credential_back(backup_of, tmp_path):
    (tmp_path / "rules").write_text("version: v1")
    spec = restow.RestoreSpec(rules=[tmp_path / "rules"])
    with pytest.raises(restow.RestowError, match="transform first"):
        restow.transform(backup_of([o.secret()]), tmp_path / "out.tar", spec, redact=True)


@pytest.mark.parametrize(
    "text",
    [
        "leak",
        "app:leak@db.example:5432/shop",
        "scott/leak@db:1521/x",
        "-pleak",
        "--leak",
        "7351",
        "löök leak",
    ],
)
def test_free_text_is_replaced_whatever_it_looks_like(backup_of, text):
    probe = {"httpGet": {"port": 80, "path": f"/{text}", "httpHeaders": [{"name": "X", "value": text}]}}
    main = {"name": "main", "image": "app:1", "command": ["htpasswd", text], "args": [text]}
    main |= {"env": [{"name": "PIN", "value": text}], "livenessProbe": probe}
    main |= {"lifecycle": {"preStop": {"exec": {"command": [text]}}}}
    marks = {"name": text, "kubernetes.io/change-cause": text, "post.hook.restore.velero.io/command": text}
    pod = o.pod(spec={"containers": [main]}, annotations=marks)
    free = {"word": text, "list": [text], "data": {"name": text}, "values": {"type": text}, "pin": 7351}
    free |= {"env": [{"name": "A", "value": text}], "host": f"https://hooks.example/{text}", "template": pod}
    csi = {"driver": "a.example", "volumeHandle": "disk", "volumeAttributes": {"word": text}}
    objects = [
        pod,
        o.config_map(data={"name": text, "host": text}),
        o.storage_class(parameters={"word": text}, mountOptions=[text]),
        o.volume(spec={"csi": csi}),
        o.obj("apps/v1", "ControllerRevision", "old", data={"word": text}, revision=1),
        o.widget("a.example", spec=free, status={"note": text}),
    ]
    release = {"name": "app", "config": {"name": text}, "info": {"description": text}, "other": text}
    release["manifest"] = yaml.safe_dump_all(objects)
    run = redacted(backup_of([*objects, helm_record("record", release)]))
    assert run.outcome("record") == run.outcome("knob") == run.outcome("web-1") == "written"
    assert [word for word in (b"leak", b"7351") if word in unwrapped(run.objects)] == []


def test_a_helm_manifest_is_read_as_helm_reads_it(backup_of):
    manifest = "# Source: a\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {at: 12:30}}\n"
    release = {"name": "app", "version": 3, "info": {"status": "deployed"}}
    record = helm_record("record", release | {"manifest": manifest + "data: {80: web}"})
    copy = kinds.helm.decode(redacted(backup_of([record])).object("record"))
    config_map = yaml.safe_load(copy["manifest"])
    assert (config_map["metadata"]["labels"], config_map["data"]) == ({"at": "12:30"}, {"80": "REDACTED"})
    assert copy.items() >= release.items()


def text_field(**checks):
    return {"type": "string", **checks}


def rule(text):
    return {"x-kubernetes-validations": [{"rule": text}]}


STRICT_FIELDS = {
    "choice": (text_field(enum=["on", "off"]), "on"),
    "hex": (text_field(pattern="^[0-9a-f]{12}$"), "7351deadbeef"),
    "strong": (text_field(pattern="^[A-Z][a-z]+[0-9]+!$"), "Aleak7351!"),
    "address": (text_field(pattern="^amqps://.+@.+$"), "amqps://app:leak@queue"),
    "short": (text_field(maxLength=4), "leak"),
    "long": (text_field(minLength=300), "leak" * 80),
    "bytes": (text_field(format="byte"), b64("leak")),
    "link": (text_field(format="uri"), "https://hooks.example/leak"),
    "ip": (text_field(format="ipv6"), "2001:db8::7"),
    "prefixed": (text_field(**rule("self.startsWith('vault:')")), "vault:leak"),
    "matched": (text_field(**rule(r"self.matches('^\\d{4}$')")), "7351"),
    "distinct": (
        {"type": "array", "items": text_field(), "x-kubernetes-list-type": "set"},
        ["leak1", "leak2"],
    ),
    "pin": ({"type": "integer", "minimum": 1000, **rule("self == oldSelf")}, 7351),
    "first": (text_field(), "leak3"),
    "again": (text_field(), "leak3"),
}


def test_an_api_server_judges_redacted_custom_resources_like_the_originals(backup_of, tmp_path, cluster, ns):
    group, good = f"{ns}.example", {key: value for key, (_, value) in STRICT_FIELDS.items()}
    fields = {key: schema for key, (schema, _) in STRICT_FIELDS.items()}
    spec = {"type": "object", "properties": fields, **rule("self.first == self.again")}
    faults = {
        "choice": "leak",
        "hex": "leak",
        "short": "leak-leak",
        "prefixed": "leak",
        "pin": 7,
        "again": "leak",
    }
    widgets = [o.widget(group, f"bad-{key}", spec=good | {key: value}) for key, value in faults.items()]
    crd = o.crd(group, {"type": "object", "properties": {"spec": spec}})
    backup, copy = backup_of([crd, o.widget(group, spec=good), *widgets], ns), tmp_path / "copy.tar"
    restow.transform(backup, copy, redact=True)
    left = unwrapped([json.loads(data) for path, data in read_tar(copy).items() if "/namespaces/" in path])
    assert [word for word in (b"leak", b"7351", b"dead") if word in left] == []
    run = run_restore(copy, cluster)
    assert run.outcome("knob") == "created", run.result("knob").message
    assert {run.outcome(f"bad-{key}") for key in faults} == {"failed: refused"}


@pytest.mark.parametrize(
    "case", sorted(ROOT.glob("testdata/*/input.yaml")), ids=lambda path: path.parent.name
)
def test_redaction_changes_no_outcome_and_no_warning_of_a_golden_case(backup_of, case):
    backup = backup_of(filter(None, yaml.safe_load_all(case.read_text())))
    assert verdicts(redacted(backup)) == verdicts(Run(restow.transform(backup, io.BytesIO())))


def test_the_example_keeps_its_outcomes_and_warnings_under_a_mapping():
    spec = {"namespace_mapping": {"shop": "copy"}}
    plain = Run(restow.transform(EXAMPLES / "shop", io.BytesIO(), restow.RestoreSpec(**spec)))
    assert verdicts(redacted(EXAMPLES / "shop", **spec)) == verdicts(plain)


def test_a_node_port_that_someone_chose_stays_chosen(backup_of):
    spec = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}
    applied = json.dumps({"metadata": {"annotations": {"a": "leak"}}, "spec": spec})
    copy = redacted(backup_of([o.service(spec=spec, annotations={LAST_APPLIED: applied})])).object("web")
    assert copy["spec"]["ports"][0]["nodePort"] == 30080 and b"leak" not in unwrapped(copy)


def test_the_notes_of_a_transformed_tarball_are_redacted(tmp_path):
    data = {"method": "files", "fault": "it failed: leak", "details": {"repository": "rest:https://a:leak@b"}}
    item = {"resource": "persistentvolumeclaims", "namespace": "shop", "name": "data"}
    carried = {
        "formatVersion": 1,
        "options": {},
        "items": [item | {"notes": {"volumeData": data, "x": "leak"}}],
    }
    files = files_of([o.claim()]) | {"metadata/restow.json": json.dumps(carried).encode()}
    write_tar(tmp_path / "in.tar.gz", files)
    restow.transform(tmp_path / "in.tar.gz", tmp_path / "out.tar", redact=True)
    notes = read_tar(tmp_path / "out.tar")["metadata/restow.json"]
    assert b"it failed" in notes and b"leak" not in notes
