import codecs
import json

import pytest
import yaml

import restow
from support import objects as o
from support.runs import invoke

SPEC = {"includedNamespaces": ["shop"], "namespaceMapping": {"shop": "stage"}, "restorePVs": False}
RESTORE = {
    "apiVersion": "velero.io/v1",
    "kind": "Restore",
    "metadata": {"name": "drill"},
    "spec": SPEC | {"backupName": "b"},
}
CLASSES = o.config_map(data={"gp2": "fast"}, labels={"velero.io/change-storage-class": "RestoreItemAction"})
IMAGES = o.config_map(
    data={"b": "x, y", "a": "old,new"}, labels={"velero.io/change-image-name": "RestoreItemAction"}
)
NODES = o.config_map(data={"n1": "n2"}, labels={"velero.io/change-pvc-node-selector": "RestoreItemAction"})
DOCUMENTS = [RESTORE, CLASSES, IMAGES, NODES]
TEXT = yaml.safe_dump_all(DOCUMENTS)


def read(tmp_path, data):
    (tmp_path / "spec.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return restow.read_spec(tmp_path / "spec.yaml")


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(TEXT, id="several documents"),
        pytest.param(f"---\n# Mine\n{TEXT}---\n", id="empty documents"),
        pytest.param(TEXT.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(codecs.BOM_UTF8 + TEXT.encode(), id="byte-order mark"),
        pytest.param(TEXT.encode("utf-16"), id="UTF-16"),
        pytest.param(json.dumps({"kind": "List", "items": DOCUMENTS}, indent="\t"), id="JSON with tabs"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, data):
    spec = read(tmp_path, data)
    assert (spec.name, spec.included_namespaces, spec.restore_volumes) == ("drill", ("shop",), False)
    assert (spec.namespace_mapping, spec.storage_class_mapping) == ({"shop": "stage"}, {"gp2": "fast"})
    assert (list(spec.image_substitutions.items()), spec.node_mapping) == (
        [("old", "new"), ("x", "y")],
        {"n1": "n2"},
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("namespaceMappings: {a: b}", "unknown key 'namespaceMappings'; did you mean 'namespaceMapping'"),
        (
            "kind: Restore\nspec: {labelSelector: {matchLabel: {}}}",
            "labelSelector.*did you mean 'matchLabels'",
        ),
        ("kind: Restor", "did you mean 'Restore'"),
        (
            "kind: ConfigMap\nmetadata: {labels: {velero.io/change-storageclass: x}}",
            "did you mean 'velero.io/change-storage-class'",
        ),
        ("paused: true\npaused: false", "line 2.*given twice"),
        ("namespaceMapping: {a: Not_Valid}", "not a valid namespace name"),
        ("includedNamespaces: [a]\nexcludedNamespaces: [a]", "both included and excluded"),
        ("resourceTimeout: soon", "resourceTimeout"),
        ("name: 0x_", "that YAML cannot read"),
        ("paused: !!bool maybe", "that YAML cannot read"),
        ("{kind: List, items: 5}", "not a list"),
        ("{kind: ConfigMap, metadata: 5}", "must be maps"),
        (f"includedNames: ['{'{' * 600}']", "nested 20 deep"),
        ("a: [", "not valid YAML or JSON"),
        ("", "holds no map of keys"),
    ],
)
def test_a_bad_file_is_an_error_that_names_it_and_the_cause(tmp_path, text, words):
    with pytest.raises(restow.RestowError, match=f"spec.yaml.*{words}"):
        read(tmp_path, text)


def test_flags_win_over_the_file_and_mappings_add_up(tmp_path, backup_of):
    (tmp_path / "spec.yaml").write_text("namespaceMapping: {a: file, b: file-b}\npaused: true")
    backup = backup_of([o.workload(namespace="a"), o.workload(namespace="b")])
    done = invoke(
        "transform",
        backup,
        "-o-",
        "-f",
        tmp_path / "spec.yaml",
        "--namespace-mappings=a:flag",
        "--paused=false",
    )
    written = [found for found in yaml.safe_load_all(done.stdout) if found["kind"] == "Deployment"]
    assert [(found["metadata"]["namespace"], found["spec"].get("replicas")) for found in written] == [
        ("flag", None),
        ("file-b", None),
    ]
