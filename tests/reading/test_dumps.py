"""YAML and JSON objects are read wherever a backup is, and nothing in them is lost without a word."""

import gzip
import io
import json
import lzma
import zipfile
from base64 import b64encode

import pytest
import yaml

import restow
from restow.backup import dumps, layout, manifest_files, sources
from restow.backup.opening import open_backup
from support.backups import files_of, write_tar
from support.objects import config_map, crd, namespace, obj, secret, widget, workload
from support.runs import EXAMPLES, Run, run_restore

MAPS = [config_map(name, {"greeting": "grüß dich\n---\n"}, namespace="shop") for name in ("a", "b")]
OBJECTS = [namespace("shop"), *MAPS]
TEXT = yaml.safe_dump_all(OBJECTS, allow_unicode=True)
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: bad, namespace: shop}\n"


def as_list(items, kind="List"):
    return {"apiVersion": "v1", "items": items, "kind": kind, "metadata": {"resourceVersion": ""}}


def untyped(each):
    return {key: value for key, value in each.items() if key not in ("apiVersion", "kind")}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return buffer.getvalue()


def stream(content):
    content = yaml.safe_dump_all(content) if isinstance(content, list) else content
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(source, jobs=1):
    """The objects by their places, and the warnings."""
    with open_backup(source, jobs) as backup:
        return {str(ref): backup.find(ref) for ref in backup.entries}, backup.warnings


def transform(source, **spec):
    summary = restow.transform(source, output := io.BytesIO(), restow.RestoreSpec(**spec))
    return Run(summary, list(yaml.safe_load_all(output.getvalue())))


EXPECTED = {"namespaces/shop": OBJECTS[0], "configmaps/shop/a": MAPS[0], "configmaps/shop/b": MAPS[1]}


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for path, content in files.items():
            (file := tmp_path / "dump" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(stream(content).read())
        return tmp_path / "dump"

    return write


FORMS = {
    "documents": TEXT,
    "empty documents and a directive": f"# hello\n%YAML 1.1\n---\n{TEXT}---\n# nothing\n---\n",
    "PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "List": yaml.safe_dump(as_list(OBJECTS)),
    "JSON List": json.dumps(as_list(OBJECTS), indent="\t"),
    "typed List": json.dumps([OBJECTS[0], as_list([*map(untyped, MAPS)], "ConfigMapList")]),
    "JSON lines": "\n".join(map(json.dumps, OBJECTS)),
    "jq": "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
    "JSON documents": "\n---\n".join(map(json.dumps, OBJECTS)),
    "gzip": gzip.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zip": zipped({"my dump\\all.YML": TEXT, "__MACOSX/._all.yml": b"\x00\x05\x16\x07"}),
    "zip of Velero's layout": zipped(files_of(OBJECTS)),
    "Rancher": zipped(
        {f"configmaps.#v1/shop/{n}.json": json.dumps(each) for n, each in enumerate(OBJECTS)}
        | {"filters/filters.json": json.dumps(obj("resources.cattle.io/v1", "ResourceSet", "all"))}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_objects(form):
    assert read(stream(FORMS[form])) == (EXPECTED, [])


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
@pytest.mark.parametrize("files", [files_of(OBJECTS), {"./resources/ns/all.yaml": TEXT.encode()}])
def test_a_tarball_may_hold_either_layout(tmp_path, mode, files):
    assert read(write_tar(tmp_path / "download", files, mode)) == (EXPECTED, [])


def test_two_processes_read_what_one_does(folder, monkeypatch):
    monkeypatch.setattr(dumps, "WORTH_FORKING", 0)
    path = folder({f"{number}.yaml": [each] for number, each in enumerate(OBJECTS)})
    assert read(path, jobs=2) == (EXPECTED, [])


@pytest.mark.parametrize(("name", "layout"), [("out.yaml", None), ("out", None), ("git", "kustomize")])
def test_restows_own_output_reads_back_as_it_was(tmp_path, name, layout):
    restow.transform(EXAMPLES / "shop", output := tmp_path / name, layout=layout, with_secrets=bool(layout))
    written, warnings = read(output)
    restow.transform(output, tmp_path / "again.yaml")
    assert len(written) > 5 and not warnings
    assert read(tmp_path / "again.yaml") == (written, [])


def test_get_and_diff_take_a_dump(backup_of):
    assert restow.get(stream(TEXT), "cm", "a") == [MAPS[0]]
    found = restow.diff(backup_of(OBJECTS), stream(OBJECTS[:2]))
    assert [(each.ref.name, each.change) for each in found.differences] == [("b", "removed")]


def test_a_kind_that_go_left_out_comes_from_the_link_or_the_shape():
    linked = {"metadata": {"name": "a", "namespace": "b", "selfLink": "/api/v1/namespaces/b/services/a"}}
    definition = crd("a.example")
    objects, _ = read(stream(json.dumps({"metadata": {}, "items": [linked, untyped(definition)]})))
    assert [*objects.values()] == [definition, {"apiVersion": "v1", "kind": "Service", **linked}]


def test_numbers_and_dates_are_read_as_kubernetes_reads_them():
    objects, _ = read(stream(HEAD + "x: [0644, 0o644, 1e+06, 12:30, 2026-01-01, 1234e56]"))
    assert objects["configmaps/shop/bad"]["x"] == [420, 420, 1_000_000, "12:30", "2026-01-01", "1234e56"]


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_long_list_is_parsed_in_parts_and_its_errors_keep_their_lines(indent):
    entry = f"{indent}- metadata: {{name: m%d, namespace: shop}}\n{indent}  data: {{a: '{',' * 400_000}'}}\n"
    text = f"apiVersion: v1\nitems:\n{''.join(entry % n for n in range(9))}kind: ConfigMapList\n"
    assert len(read(stream(text))[0]) == 9
    with pytest.raises(restow.RestowError, match="line 19: not valid YAML"):
        read(stream(text.replace("name: m8", "name: m8, name: again")))


BROKEN = {
    "line 5: not valid YAML": "a: b\n---\n" + HEAD.replace("{name", "}name"),
    "line 2: not valid JSON": json.dumps(config_map("bad")) + '\n{"apiVersion": "v1", "ki',
    "is given twice": HEAD + HEAD,
    "render it first": HEAD + "data: {{ .Values.data }}",
    "cut short": yaml.safe_dump(as_list([config_map("bad")])).partition("\nkind: List")[0],
    "it is not an object": yaml.safe_dump(secret()).partition("kind:")[0],
    "is not an object with": "apiVersion: cert-manager.io/v1\nkind: Certificate\n",
    "an error of kubectl": "Error from server (Forbidden): secrets is forbidden\n",
    "in place of objects": "error: You must be logged in to the server (Unauthorized)\n",
    "only one page": [as_list([config_map("bad")]) | {"metadata": {"continue": "token"}}],
    "no valid apiVersion": HEAD.replace("apiVersion", "apiversion"),
    "no valid metadata.name": HEAD.replace("{name", "{generateName"),
    "not an object with metadata": "kind: Secret",
    "namespace is not a name": HEAD.replace("shop", "../../etc"),
    "no valid kind": HEAD.replace("ConfigMap", "../Up"),
    "did you mean 'ConfigMap'": HEAD.replace("ConfigMap", "configmap"),
    "not at metadata.namespace": HEAD.replace("namespace", "namepsace"),
    "JSON cannot hold": HEAD + "x: .inf",
    "not UTF-8": HEAD.encode() + b"# gr\xfc\xdf",
    "it is encrypted": json.dumps(b64encode(b"k8s:enc:aescbc:v1:key1:\x00\x01").decode()),
    "aliases expand": HEAD
    + "a0: &a0 [x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
    "levels deep": HEAD + "x: " + "[" * 600 + "]" * 600,
    "512 levels": '{"x":' + "[" * 100_000 + "]" * 100_000 + "}",
}


@pytest.mark.parametrize("words", BROKEN)
def test_a_file_that_cannot_be_read_is_not_an_empty_one(folder, words):
    path = folder({"good.yaml": TEXT, "bad.yaml": BROKEN[words]})
    objects, [(code, message)] = read(path)
    assert (objects, code) == (EXPECTED, "file-unread")
    assert message.startswith("bad.yaml") and words in message
    with pytest.raises(restow.RestowError, match=words):
        read(path / "bad.yaml")


def test_what_was_not_read_makes_a_run_incomplete(folder, tmp_path):
    path = folder({"all.yaml": TEXT + "---\nError from server: forbidden\n"})
    (tmp_path / "private.yaml").write_text(HEAD)
    (path / "link.yaml").symlink_to(tmp_path / "private.yaml")
    run = transform(path)
    assert (len(run.objects), run.summary.exit_status) == (3, 1)
    assert [each.code for each in run.summary.shortfalls] == ["file-unread"] * 2
    assert transform(path, allow=["file-unread"]).summary.exit_status == 0


def test_objects_behind_a_link_or_in_a_compressed_file_are_missed(folder, tmp_path):
    path = folder({"own/all.yaml": TEXT, "more.yaml.gz": gzip.compress(HEAD.encode())})
    (path / "inside").symlink_to("own")
    (path / "outside").symlink_to(tmp_path)
    missed = [each.message.partition(":")[0] for each in transform(path).summary.shortfalls]
    assert missed == ["more.yaml.gz", "outside"]


def test_files_without_objects_are_only_reported(folder):
    files = {
        "b/cluster-resources/all.yaml": TEXT,
        "b/cluster-resources/resources.json": "[]",
        "b/run/pod.json": json.dumps(untyped(MAPS[0])),
        "kubeconfig.yaml": "apiVersion: v1\nkind: Config\nclusters: []",
        "pod.log": HEAD,
        ".git/old.yaml": HEAD,
    }
    objects, warnings = read(folder(files))
    assert (objects, {code for code, _ in warnings}) == (EXPECTED, {"no-objects"})
    assert [message for _, message in warnings] == [
        "3 file(s) hold no objects: b/cluster-resources/resources.json, b/run/pod.json, kubeconfig.yaml",
        "1 file(s) are not named as YAML or JSON: pod.log",
    ]


def revised(version, colour):
    found = config_map("a", {"colour": colour}, namespace="shop")
    found["metadata"]["resourceVersion"] = version
    return found


@pytest.mark.parametrize("versions", [("10", "9"), ("9", "10"), ("10", "10")])
def test_of_two_copies_of_a_live_object_the_newer_counts(versions):
    objects, warnings = read(stream([revised(each, each) for each in versions]))
    assert (objects, warnings[0].code) == ({"configmaps/shop/a": revised("10", "10")}, "given-twice")


@pytest.mark.parametrize("change", [{}, {"uid": "another", "resourceVersion": "2"}])
def test_two_different_objects_of_one_name_fail(folder, change):
    other = revised("1", "blue")
    other["metadata"] |= change
    run = transform(folder({"one.yaml": [revised("1", "red")], "two.yaml": [other]}))
    assert (run.outcome("a"), run.summary.exit_status) == ("failed: copies-differ", 1)
    assert "one.yaml" in run.result("a").message and "two.yaml" in run.result("a").message


def test_scopes_come_from_the_table_and_the_crds():
    definition = crd("a.example")
    definition["spec"]["names"]["plural"] = "widgetry"
    role = obj("rbac.authorization.k8s.io/v1", "ClusterRole", "reader", namespace="shop")
    objects, warnings = read(stream([widget("a.example"), widget("b.example"), role, definition]))
    assert {
        place: each["metadata"].get("namespace") for place, each in objects.items() if each != definition
    } == {
        "clusterroles.rbac.authorization.k8s.io/reader": None,
        "widgetry.a.example/default/knob": "default",
        "widgets.b.example/knob": None,
    }
    assert [code for code, _ in warnings] == ["namespace-assumed", "kind-unknown"]


def test_the_target_knows_the_kinds_that_the_dump_does_not(cluster, ns):
    definition = crd(group := f"{ns}.example")
    definition["metadata"]["name"], definition["spec"]["names"]["plural"] = f"widgetry.{group}", "widgetry"
    assert run_restore(stream([definition]), cluster).summary.exit_status == 0
    run = run_restore(stream([widget(group)]), cluster, namespace_mapping={"default": ns})
    assert (run.outcome("knob"), str(run.result("knob").destination)) == (
        "created",
        f"widgetry.{group}/{ns}/knob",
    )
    assert [each.code for each in run.summary.warnings] == ["namespace-assumed"]


def test_a_context_with_a_namespace_of_its_own_needs_a_choice(cluster, ns, tmp_path):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = ns
    (path := tmp_path / "config").write_text(yaml.safe_dump(config))
    connection, spec = (
        restow.Connection(kubeconfig=path),
        restow.RestoreSpec(namespace_mapping={"default": ns}),
    )
    with pytest.raises(restow.RestowError, match=f"Give --namespace-mappings default:{ns}"):
        restow.restore(stream([config_map(ns)]), connection=connection)
    assert restow.restore(stream([config_map(ns)]), spec, connection=connection).exit_status == 0
    assert cluster.get("configmaps", ns, ns) and not cluster.get("configmaps", "default", ns)


def test_a_bound_claim_does_not_come_back_empty_but_a_new_one_is_made(cluster, ns):
    def claim(name, **spec):
        spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return obj("v1", "PersistentVolumeClaim", name, namespace=ns, spec=spec)

    run = run_restore(stream([claim("used", volumeName="pvc-1"), claim("new")]), cluster)
    assert (run.outcome("used"), run.outcome("new")) == ("failed: claim-empty", "created")
    assert not run.summary.warnings


@pytest.mark.parametrize(("metadata", "port"), [({}, 30080), ({"uid": "1"}, None)])
def test_a_node_port_that_someone_wrote_stays(metadata, port):
    spec = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", **metadata}, "spec": spec}
    assert transform(stream([service])).object("web")["spec"]["ports"][0].get("nodePort") == port


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"Chart.yaml": "name: x", "templates/a.yaml": HEAD}, "helm template"),
        ({"kustomization.yaml": "namespace: other\nresources: [all.yaml]"}, "kubectl kustomize"),
        ({"Kustomization": "resources: [all.yaml, ../base]"}, "kubectl kustomize"),
    ],
)
def test_what_must_be_rendered_first_is_refused(folder, files, command):
    path = folder(files | {"all.yaml": TEXT})
    with pytest.raises(restow.RestowError, match=command):
        transform(path)
    assert len(transform(path, allow=["not-rendered"]).objects) == len(OBJECTS)


def test_a_file_that_its_kustomization_does_not_list_is_left_out(folder):
    path = folder({"kustomization.yaml": "resources: [./all.yaml]", "all.yaml": TEXT, "old.yaml": HEAD})
    assert read(path) == (EXPECTED, [("file-unread", "old.yaml: no kustomization lists it")])


def test_what_lies_beside_a_backup_does_not_pass_for_it(folder):
    path = folder({"velero-backup.json": json.dumps(obj("velero.io/v1", "Backup", "nightly"))})
    with pytest.raises(restow.RestowError, match="record of a backup, but not its items"):
        read(path / "velero-backup.json")
    (path / "velero-backup.json").rename(path / "other.json")
    write_tar(path / "old.tar.gz", files_of(OBJECTS))
    with pytest.raises(restow.RestowError, match=r"both old\.tar\.gz and other\.json"):
        read(path)


def test_masked_values_are_never_restored_as_a_secrets():
    masks = ["***HIDDEN***", "pg://a:***TOKEN_PASSWORD_A1***@db", "16 bytes long", "(hidden)", "<redacted>"]
    masks += ["ENC[AES256_GCM,data:AA==,type:str]", "++++++++", "**REDACTED**", "db.domain0000000001"]
    secrets = [secret("real", "it is 16 bytes long")]
    for number, mask in enumerate(masks):
        secrets += [
            obj("v1", "Secret", f"{at.lower()}{number}", **{at: {"k": mask}}) for at in ("data", "stringData")
        ]
        secrets.append(secret(f"encoded{number}", mask))
    for allow, outcome, status in ([], "failed", 1), (["value-masked"], "skipped", 0):
        run = transform(stream(secrets), allow=allow)
        assert [each["metadata"]["name"] for each in run.objects if each["kind"] == "Secret"] == ["real"]
        assert {str(each.outcome) for each in run.results if each.reason == "value-masked"} == {outcome}
        assert run.summary.exit_status == status


def test_a_mask_counts_in_a_key_a_description_and_a_secrets_metadata():
    objects = [
        config_map("key", {"x-ipv4-0000000001-x": "a"}),
        config_map("description", {"description": "***HIDDEN***"}),
        obj("v1", "Secret", "annotated", annotations={"host": "***HIDDEN***"}),
    ]
    run = transform(stream(objects))
    assert {run.outcome(name) for name in ("key", "description", "annotated")} == {"failed: value-masked"}


def test_a_mask_fails_any_object_until_a_rule_replaces_it(tmp_path):
    masked = workload()
    masked["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": "***HIDDEN***"}]
    objects = [masked, config_map(data={"help": "dot files (hidden) are skipped"})]
    run = transform(stream(objects))
    assert (run.outcome("web"), run.outcome("settings")) == ("failed: value-masked", "written")
    patch = {"operation": "replace", "path": "/spec/template/spec/containers/0/env/0/value", "value": "real"}
    rule = {"conditions": {"groupResource": "deployments.apps"}, "patches": [patch]}
    (rules := tmp_path / "rules.yaml").write_text(
        json.dumps({"version": "v1", "resourceModifierRules": [rule]})
    )
    assert transform(stream(objects), rules=[rules]).outcome("web") == "written"


def test_a_redacted_copy_never_overwrites_a_live_secret(cluster, ns, tmp_path, backup_of):
    data = {".dockerconfigjson": b64encode(b'{"auths":{"a.example":{}}}').decode()}
    secrets = [secret(), obj("v1", "Secret", "pull", type="kubernetes.io/dockerconfigjson", data=data)]
    run_restore(backup := backup_of(secrets, ns), cluster)
    restow.transform(backup, copy := tmp_path / "copy.yaml", redact=True)
    assert run_restore(copy, cluster).outcome("login") == "skipped: exists"
    run = run_restore(copy, cluster, existing_resource_policy="update")
    for each in secrets:
        assert run.outcome(name := each["metadata"]["name"]) == "failed: value-masked"
        assert cluster.get("secrets", ns, name)["data"] == each["data"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (FORMS["zip"][:-30], "truncated or corrupt"),
        (zipped({"a.yaml": TEXT}, zipfile.ZIP_STORED).replace(b"shop", b"shoe"), "truncated or corrupt"),
        (FORMS["xz"][:-30], "truncated or corrupt"),
        (zipped({"a.yaml": TEXT}, zipfile.ZIP_BZIP2), "unusual compression"),
        (zipped({"a.log": bytes(9000)}), "inflates to more than"),
        (zipped({"a.yaml": TEXT + "#" * 4000}), "a.yaml: it is larger than"),
        (lzma.compress(TEXT.encode() + b"#" * 4000), "it is larger than"),
        (HEAD + f"a: &a {'x' * 1000}\nb: [{'*a,' * 9}]", "aliases expand"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_damaged_or_swollen_dump_is_refused(monkeypatch, content, words):
    monkeypatch.setattr(sources, "MAX_INFLATED_SIZE", 8000)
    for module in (layout, manifest_files, sources):
        monkeypatch.setattr(module, "MAX_MANIFEST_SIZE", 4000)
    with pytest.raises(restow.RestowError, match=words):
        read(stream(content))
