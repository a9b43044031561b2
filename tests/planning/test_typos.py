"""A typo never widens or redirects a restore."""

import pytest

import restow
from restow.cli.commands.volumes import RepositoryOptions
from restow.cli.store_options import StoreOptions
from restow.util.typos import near_miss
from support import objects as o
from support.runs import invoke
from support.stores import write_stored

POD = {
    "containers": [{"name": "main", "image": "old.example/shop/web:1"}],
    "nodeSelector": {"topology.kubernetes.io/zone": "east-1a", "kubernetes.io/hostname": "worker-1"},
}
BACKUP = [
    o.config_map("settings", labels={"tier": "backend"}, annotations={"corp.example/owner": "me"}),
    o.config_map("prices", namespace="billing-eu"),
    o.secret("login"),
    o.workload(pod=POD),
    o.claim("data", {"storageClassName": "standard"}),
    o.obj("route.openshift.io/v1", "Route", "front"),
    o.obj("networking.k8s.io/v1", "Ingress", "door", spec={"ingressClassName": "nginx"}),
]
ROUTES = "routes.route.openshift.io"


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        ({"namespace_mapping": "shpo:stage"}, "shop"),
        ({"namespace_mapping": "billing-en:stage"}, "billing-eu"),
        ({"included_namespaces": "shop,biling-eu"}, "billing-eu"),
        ({"excluded_namespaces": "shpo"}, "shop"),
        ({"excluded_namespaces": "Shop"}, "shop"),
        ({"excluded_namespaces": "billing_eu"}, "billing-eu"),
        ({"excluded_namespaces": "biling-*"}, "billing-*"),
        ({"excluded_namespaces": "{shpo,billing-eu}"}, "{shop,billing-eu}"),
        ({"excluded_resources": "route"}, ROUTES),
        ({"excluded_resources": "secerts"}, "secrets"),
        ({"excluded_resources": "secrets.v1"}, "secrets"),
        ({"excluded_resources": "ingresses.networking"}, "ingresses.networking.k8s.io"),
        ({"included_resources": "cm,deploymnts"}, "deployments.apps"),
        ({"existing_resource_policies": "secrts:none"}, "secrets"),
        ({"excluded_names": "logn"}, "login"),
        ({"excluded_names": "secrts/login"}, "secrets"),
        ({"included_names": "web,cm/setings"}, "settings"),
        ({"label_selector": "tier!=backedn"}, "tier=backend"),
        ({"storage_class_mapping": "standrad:fast"}, "standard"),
        ({"zone_mapping": "east1a:west-1a"}, "east-1a"),
        ({"node_mapping": "wroker-1:other"}, "worker-1"),
        ({"ingress_class_mapping": "ngnix:alb"}, "nginx"),
        ({"image_mapping": "old.exmaple=new.example"}, "old.example"),
        ({"label_mapping": "teir:layer"}, "tier"),
        ({"annotation_mapping": "corp.example/onwer=me:-"}, "corp.example/owner"),
        ({"annotation_mapping": "crop.example/*:-"}, "corp.example/*"),
    ],
    ids=str,
)
def test_a_near_miss_is_refused_with_the_right_name(transformed, options, meant):
    with pytest.raises(restow.RestowError, match="Nothing was written") as refusal:
        transformed(BACKUP, **options)
    assert f"did you mean {meant!r}?" in str(refusal.value)
    assert transformed(BACKUP, **options, allow="near-miss,namespace-absent").objects


def test_an_absent_namespace_is_refused_unless_it_is_a_glob(transformed):
    with pytest.raises(restow.RestowError, match="--allow namespace-absent"):
        transformed(BACKUP, included_namespaces="shop,warehouse")
    assert transformed(BACKUP, included_namespaces="shop,warehouse*").summary.exit_status == 0


def test_stock_excludes_and_unrelated_entries_are_quiet(transformed):
    stock = "nodes,events,events.events.k8s.io,backups.velero.io,restores.velero.io,csinodes.storage.k8s.io"
    run = transformed(
        BACKUP,
        excluded_resources=f"{stock},roles,pods,routes.serving.knative.dev,certificates",
        excluded_namespaces="kube-system,velero,openshift-*,billing-us",
        excluded_names="kube-root-ca.crt,secrets/*-token-*",
    )
    assert run.summary.warnings == []
    run = transformed(BACKUP, namespace_mapping="shop:stage,shops:x,billing-us:y", zone_mapping="east-1b:z")
    assert run.object("settings")["metadata"]["namespace"] == "stage"


@pytest.mark.parametrize(
    "pair",
    ["gp2 gp3", "team-12 team-13", "shop shop-2", "gcr.io ghcr.io", "ap-northeast-1 ap-southeast-1", "a b"],
)
def test_names_that_are_alike_on_purpose_are_no_near_miss(pair):
    one, other = pair.split()
    assert near_miss(one, [other]) == near_miss(other, [one]) == ""


@pytest.mark.parametrize("words", [["get", "{}", "cm"], ["diff", "{}", "{}"], ["inspect", "{}"]])
@pytest.mark.slow
def test_commands_that_only_read_refuse_it_too(backup_of, words):
    words = [word.format(backup_of(BACKUP)) for word in words] + ["--exclude-namespaces", "shpo"]
    refused = invoke(*words)
    assert (refused.returncode, "did you mean 'shop'" in refused.stderr) == (2, True)
    assert invoke(*words, "--allow", "near-miss").returncode == 0


def read(tmp_path, text):
    (path := tmp_path / "options.yaml").write_text(text, "utf-8")
    return restow.read_spec(path)


@pytest.mark.parametrize(
    "text",
    [
        "excludedResources:\n- secrets, configmaps",
        "excludedResources:\n- secrets\n  configmaps",
        "excludedResources: secrets; configmaps",
        "excludedResources: [\u201csecrets\u201d, \u2018configmaps\u2019]",
        "excludedResources: \u201csecrets, configmaps\u201d",
        "excludedResources:\n- secrets\xa0\n- \u200bconfigmaps",
        "excludedResources:\xa0\n\xa0\xa0-\xa0secrets\n\xa0\xa0-\xa0configmaps",
    ],
)
def test_a_list_is_read_as_it_was_meant(tmp_path, text):
    assert read(tmp_path, text).excluded_resources == ("secrets", "configmaps")


@pytest.mark.parametrize(
    "given", ["\u201cgp-2:fast\u201d", "gp\u20112:fast\xa0", {"\u201cgp-2\u201d": "\u201cfast\u201d\xa0"}]
)
def test_a_mapping_is_read_as_it_was_meant(given):
    assert restow.RestoreSpec(storage_class_mapping=given).storage_class_mapping == {"gp-2": "fast"}


def test_text_stays_text_and_a_blank_filter_does_not_select_everything():
    value = "note=a\u2013b \u201cc\u201d"
    assert restow.RestoreSpec(annotation_mapping={"old": value}).annotation_mapping == {"old": value}
    assert restow.RestoreSpec(excluded_names=["my role"]).excluded_names == ("my role",)
    assert restow.RestoreSpec(included_namespaces=["\u201c\u201d"]).included_namespaces


@pytest.mark.parametrize(
    "text",
    [
        "kind: Restore\nmetadata:\n  namespaceMapping: {shop: stage}",
        "kind: Restore\nmetadata:\n  labels:\n    namespaceMapping: {shop: stage}",
        "kind: Restore\nstatus:\n  namespaceMapping: {shop: stage}",
        "kind: ConfigMap\nmetadata: {labels: {velero.io/change-storage-class: x}}\nnamespaceMapping: {a: b}",
        "zoneMapping:\n  a: b\n  namespaceMapping: shop:stage",
    ],
)
def test_a_misplaced_option_is_refused(tmp_path, text):
    with pytest.raises(restow.RestowError, match="'namespaceMapping'"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_file_may_have_a_byte_order_mark(tmp_path, encoding):
    (path := tmp_path / "password").write_text("s\xe9same", encoding)
    repository = RepositoryOptions(password_file=path, restic=None)
    no_store = StoreOptions(store=None, from_backup=None, from_schedule=None)
    assert repository.keywords(no_store, None)["password"] == "s\xe9same"


def test_history_refuses_it_too(tmp_path):
    write_stored(tmp_path, "monday", BACKUP)
    with pytest.raises(restow.RestowError, match="did you mean 'shop'"):
        restow.history(tmp_path, "cm", "settings", spec=restow.RestoreSpec(excluded_namespaces="shpo"))


def test_resume_refuses_a_namespace_that_the_cluster_lacks(cluster):
    connection = restow.Connection(kubeconfig=cluster.kubeconfig)
    with pytest.raises(restow.RestowError, match="did you mean 'default'"):
        restow.resume(namespaces=["defualt"], connection=connection)
