"""`restow maintenance show` and `render`, from files."""

import hashlib
import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from nodeagent.samples import RESOURCES, affinity, config_map, entry, location, need, repository, server

KEY = "shop-default-kopia"
WINDOWS = {"key": "os", "operator": "Equal", "value": "windows", "effect": "NoSchedule"}


def upkeep(common=None, own=None):
    return config_map("upkeep", {key: value for key, value in (("global", common), (KEY, own)) if value})


def ago(**span):
    return f"{datetime.now(UTC) - timedelta(**span):%Y-%m-%dT%H:%M:%SZ}"


@pytest.fixture
def shown(cli, config):
    return lambda *objects: cli("maintenance", "show", *config(*objects), "-ojson")


@pytest.fixture
def rendered(cli, config):
    return lambda *objects: cli("maintenance", "render", *config(*objects), "-ojson").json


def settings(said):
    [only] = said.json["repositories"] or said.json["keys"]
    return {name: (setting["value"], setting["source"]) for name, setting in only["settings"].items()}


def test_a_repositorys_own_key_wins_field_by_field(shown):
    common = {"podResources": RESOURCES | {"ephemeralStorageLimit": "1Gi"}, "loadAffinity": [entry(pool="a")]}
    own = {"podResources": RESOURCES, "loadAffinity": [], "keepLatestMaintenanceJobs": 0}
    said = shown(upkeep(common | {"keepLatestMaintenanceJobs": 9}, own), server(), repository())
    assert settings(said) == {
        "maintenanceFrequency": ("1h", "default"),
        "fullMaintenanceInterval": ("24h", "default"),
        "podResources": (RESOURCES, KEY),
        "loadAffinity": ([entry(pool="a")], "global"),
        "keepLatestMaintenanceJobs": (0, KEY),
        "priorityClassName": ("", "default"),
        "podLabels": ({}, "default"),
        "podAnnotations": ({}, "default"),
    }
    assert said.codes == []


def test_global_wins_for_priority_and_metadata_where_it_sets_them(shown):
    own = {"priorityClassName": "own", "podLabels": {"a": "own"}}
    said = shown(upkeep({"priorityClassName": "low"}, own), server(), repository())
    assert settings(said)["priorityClassName"] == ("low", "global")
    assert settings(said)["podLabels"] == ({"a": "own"}, KEY)
    assert said.codes == ["setting-ignored"]


def test_the_servers_flags_fill_in_what_the_config_map_leaves_out(shown):
    flags = ["--default-repo-maintain-frequency=6h", "--keep-latest-maintenance-jobs", "5"]
    old = server(*flags, "--maintenance-job-mem-limit=1Gi", version="v1.16.2")
    said = shown(upkeep({"keepLatestMaintenanceJobs": 1}), old, repository())
    assert settings(said)["maintenanceFrequency"] == ("6h", "--default-repo-maintain-frequency")
    assert settings(said)["keepLatestMaintenanceJobs"] == (5, "--keep-latest-maintenance-jobs")
    assert settings(said)["podResources"] == ({"memoryLimit": "1Gi"}, "--maintenance-job-*")
    assert "it needs Velero 1.17.0, and this is 1.16.2" in said.stderr
    overruled = shown(upkeep({"podResources": RESOURCES}), old, repository())
    assert settings(overruled)["podResources"] == (RESOURCES, "global")


@pytest.mark.parametrize(
    ("body", "due", "blocked"),
    [
        (repository(), True, None),
        (repository(lastMaintenanceTime=ago(hours=2)), True, None),
        (repository(lastMaintenanceTime=ago(hours=2), spec={"maintenanceFrequency": "24h0m0s"}), False, None),
        (repository(lastMaintenanceTime=ago(days=2), spec={"repositoryType": "restic"}), False, None),
        (repository(location="archive"), False, "read-only"),
        (repository(phase="NotReady"), False, "not-ready"),
    ],
    ids=["never maintained", "overdue", "own frequency", "restic", "read-only", "not ready"],
)
def test_a_repository_is_due_once_its_frequency_has_passed(shown, body, due, blocked):
    [found] = shown(server(), location("archive", accessMode="ReadOnly"), body).json["repositories"]
    assert (found["due"], found["blocked"] and found["blocked"]["code"]) == (due, blocked)


def test_the_full_interval_is_the_one_that_a_repository_was_made_with(shown):
    around = server("--backup-repository-configmap=kopia"), upkeep({"podLabels": {"a": "b"}})
    around += (config_map("kopia", {"kopia": {"fullMaintenanceInterval": "eagerGC"}}),)
    made = shown(*around, repository(spec={"repositoryConfig": {"fullMaintenanceInterval": "fastGC"}}))
    assert settings(made)["fullMaintenanceInterval"] == ("12h", "repository")
    assert made.codes == ["setting-ignored"]
    assert settings(shown(*around, repository(phase="New")))["fullMaintenanceInterval"] == (
        "6h",
        "ConfigMap kopia",
    )


def test_keys_and_entries_that_have_no_effect_are_warnings(shown):
    values = {
        "global": {"loadAffinity": [entry(a="1"), entry(b="2")]},
        "shops-default-kopia": {"podResources": {}},
    }
    said = shown(config_map("upkeep", values), server(), repository())
    assert said.codes == ["affinity-ignored", "key-unmatched", "resources-incomplete"]
    assert f"shops-default-kopia matches no repository; did you mean '{KEY}'?" in said.stderr
    assert said.status == 0


def test_the_text_has_the_standing_the_sources_and_the_history(cli, config):
    failure = {"result": "Failed", "startTimestamp": "2026-01-02T03:04:05Z", "message": "no\x1b[2J room"}
    files = config(
        upkeep({"keepLatestMaintenanceJobs": 2}), server(), repository(recentMaintenance=[failure])
    )
    text = cli("maintenance", "show", *files).stdout
    assert f"shop-repo (key {KEY}): due\n  Last maintained: never" in text
    assert re.search(r"keepLatestMaintenanceJobs +global +2", text)
    assert r"2026-01-02T03:04:05Z  Failed  no\x1b[2J room" in text


@pytest.mark.parametrize("bare", [{"global": {"podResources": RESOURCES}}, {"podResources": RESOURCES}])
def test_bare_json_shows_what_each_key_would_give(shown, bare):
    assert settings(shown(bare))["podResources"] == (RESOURCES, "global")


def test_a_backup_holds_all_that_a_job_is_built_from(cli, backup_of):
    backup = backup_of([upkeep({"priorityClassName": "low"}), server(), repository()], "backups")
    job = yaml.safe_load(cli("maintenance", "render", KEY, "--backup", backup).stdout)
    assert job["metadata"]["namespace"] == "backups"
    assert job["spec"]["template"]["spec"]["priorityClassName"] == "low"


@pytest.mark.parametrize(
    ("own", "complaint"),
    [
        (
            {"podResources": RESOURCES | {"cpuLimit": "lots"}},
            "podResources.cpuLimit: 'lots' is not a quantity",
        ),
        ({"keepLatestMaintenanceJobs": "2"}, "keepLatestMaintenanceJobs: Input should be a valid integer"),
        ({"keepLatestMaintenanceJobs": -1}, "keepLatestMaintenanceJobs: Input should be greater"),
        (
            {"loadAffinity": [entry("", need("a", "in", "b"))]},
            "loadAffinity[0].nodeSelector.matchExpressions[0].operator",
        ),
        ([1], "it must be a JSON object"),
    ],
)
def test_a_bad_value_is_an_error_that_names_the_key_and_the_field(shown, own, complaint):
    said = shown(upkeep(own=own))
    assert said.status == 2
    assert f"key {KEY}: {complaint}" in said.stderr


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (server(tolerations=[{"key": []}]), "velero: spec.template.spec.tolerations[].key must be a string"),
        (repository(recentMaintenance=["ok"]), "shop-repo: status.recentMaintenance[] must be a map"),
        (
            repository(lastMaintenanceTime=ago(hours=1), spec={"maintenanceFrequency": "99999999999h"}),
            "shop-repo: spec.maintenanceFrequency: '99999999999h' is longer than",
        ),
        (repository(lastMaintenanceTime="9999-12-31T23:59:59Z"), "its lastMaintenanceTime is too far off"),
    ],
)
def test_an_object_that_no_cluster_would_hold_is_an_error_that_names_the_field(shown, body, complaint):
    said = shown(body)
    assert said.status == 2
    assert complaint in said.stderr


def test_a_job_needs_a_server_and_a_repository(cli, config):
    assert "has no Deployment velero" in cli("maintenance", "render", *config(repository())).stderr
    missing = cli("maintenance", "render", "shop-rep", *config(server(), repository()))
    assert missing.status == 2
    assert "no BackupRepository 'shop-rep'; did you mean 'shop-repo'?" in missing.stderr


OF_THE_CONTAINER = {
    "env": [{"name": "A", "value": "1"}],
    "envFrom": [{"secretRef": {"name": "keys"}}],
    "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    "securityContext": {"runAsNonRoot": True},
}
OF_THE_POD = {
    "serviceAccountName": "backups",
    "volumes": [{"name": "scratch", "emptyDir": {}}],
    "securityContext": {"fsGroup": 7},
    "imagePullSecrets": [{"name": "pull"}],
}
TOLERATIONS = [{"key": "db"}, {"key": "CriticalAddonsOnly", "value": "1"}, {"key": "CriticalAddonsOnly"}]


def furnished(version):
    own = {"tolerations": TOLERATIONS, "nodeSelector": {"pool": "system"}, "priorityClassName": "high"}
    deployment = server("--log-level", "DEBUG", version=version, **OF_THE_POD, **own)
    template = deployment["spec"]["template"]
    template["spec"]["containers"][0] |= OF_THE_CONTAINER | {"resources": {"limits": {"cpu": "9"}}}
    template["metadata"]["labels"] = {"deploy": "velero", "azure.workload.identity/use": "true"}
    template["metadata"]["annotations"] = {"scrape": "yes", "iam.amazonaws.com/role": "backups"}
    return deployment


def test_a_job_has_its_settings_and_what_it_may_inherit(rendered):
    common = {"podResources": RESOURCES, "loadAffinity": [entry(pool="a"), entry(pool="b")]}
    job = rendered(upkeep(common), furnished("v1.18.1"), repository())
    assert re.fullmatch(r"shop-repo-maintain-job-\d{13}", job["metadata"].pop("name"))
    assert job["metadata"] == {"namespace": "velero", "labels": {"velero.io/repo-name": "shop-repo"}}
    assert job["spec"]["backoffLimit"] == 0
    assert job["spec"]["template"]["metadata"] == {
        "name": "velero-repo-maintenance-pod",
        "labels": {"velero.io/repo-name": "shop-repo", "azure.workload.identity/use": "true"},
        "annotations": {"iam.amazonaws.com/role": "backups"},
    }
    container = OF_THE_CONTAINER | {
        "name": "velero-repo-maintenance-container",
        "image": "registry.example/velero:v1.18.1",
        "imagePullPolicy": "IfNotPresent",
        "command": ["/velero"],
        "args": [
            "repo-maintenance",
            "--repo-name=shop",
            "--repo-type=kopia",
            "--backup-storage-location=default",
            "--log-level=debug",
            "--log-format=text",
        ],
        "resources": {"requests": {"cpu": "250m", "memory": "64Mi"}, "limits": {"cpu": "1"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    assert job["spec"]["template"]["spec"] == OF_THE_POD | {
        "containers": [container],
        "restartPolicy": "Never",
        "affinity": affinity([need("pool", "In", "a")]),
        "tolerations": [WINDOWS, TOLERATIONS[1]],
    }


def test_configured_labels_take_the_place_of_inherited_ones(rendered):
    job = rendered(upkeep({"podLabels": {"team": "db"}}), furnished("v1.18.1"), repository())
    metadata = job["spec"]["template"]["metadata"]
    assert metadata["labels"] == {"velero.io/repo-name": "shop-repo", "team": "db"}
    assert metadata["annotations"] == {"iam.amazonaws.com/role": "backups"}


def test_velero_1_15_takes_entries_as_alternatives_and_inherits_without_an_allow_list(rendered):
    common = {"loadAffinity": [entry(pool="a"), entry(pool="b")]}
    template = rendered(upkeep(common), furnished("v1.15.2"), repository())["spec"]["template"]
    assert template["spec"]["affinity"] == affinity([need("pool", "In", "a")], [need("pool", "In", "b")])
    assert (template["spec"]["tolerations"], template["spec"]["nodeSelector"]) == (
        TOLERATIONS,
        {"pool": "system"},
    )
    assert template["metadata"]["annotations"]["scrape"] == "yes"
    assert "securityContext" not in template["spec"]


def test_a_long_name_is_hashed_for_the_label_and_left_out_of_the_jobs_name(rendered):
    name = "n" * 64
    long, _ = rendered(server(), repository(name=name), repository("web"))["items"]
    assert long["metadata"]["name"].startswith("repo-maintain-job-")
    assert long["metadata"]["labels"] == {"velero.io/repo-name": hashlib.sha3_224(name.encode()).hexdigest()}
