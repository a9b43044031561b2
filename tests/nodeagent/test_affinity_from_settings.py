"""`restow placement` without a cluster."""

import json

import pytest
import yaml

from nodeagent.samples import (
    ZONE,
    affinity,
    agent_config,
    config_map,
    entry,
    need,
    node_agent,
    storage_class,
    volume,
)
from support.runs import command

POOLS = {"loadAffinity": [entry(pool="any"), entry("ssd", pool="fast"), entry("ssd", pool="late")]}


def pool(name):
    return affinity([need("pool", "In", name)])


@pytest.fixture
def placed(cli, config):
    """The affinity of each kind of mover, for one class or volume."""

    def run(files, *flags):
        said = cli("placement", *config(*files), *flags, "-o", "json")
        assert said.status == 0, said.stderr
        return {mover: each["affinity"] for each in said.json["placements"] for mover in each["movers"]}

    return run


def test_the_first_entry_for_a_class_wins_over_an_earlier_one_without(placed):
    assert placed([POOLS], "--storage-class=ssd") == {"download": pool("fast"), "upload": pool("fast")}


def test_another_class_gets_the_first_entry_without_one(placed):
    settings = {"loadAffinity": [entry("ssd", pool="fast"), entry(pool="any"), entry(pool="late")]}
    assert placed([settings], "--storage-class=hdd")["download"] == pool("any")


@pytest.mark.parametrize(
    "settings", [{}, {"loadAffinity": [entry("ssd", pool="fast")]}, {"loadAffinity": [entry()]}]
)
def test_without_a_requirement_there_is_no_affinity(placed, settings):
    assert placed([settings], "--storage-class=hdd") == {"download": None, "upload": None}


def test_labels_and_all_four_operators_go_into_one_term(placed):
    asked = [
        need("a", "In", "1", "2"),
        need("b", "NotIn", "3"),
        need("c", "Exists"),
        need("d", "DoesNotExist"),
    ]
    found = placed([{"loadAffinity": [entry("", *asked, pool="any")]}])
    assert found["upload"] == affinity([need("pool", "In", "any"), *asked])


def test_each_term_of_a_volumes_topology_gets_the_requirements(placed):
    east, west, fast = need(ZONE, "In", "east"), need(ZONE, "In", "west"), need("pool", "In", "fast")
    files = [POOLS, volume("disk", "ssd", [east], [west]), storage_class("ssd", "WaitForFirstConsumer")]
    assert placed(files, "--volume=disk") == {"upload": affinity([east, fast], [west, fast])}


def test_a_volume_whose_class_binds_at_once_adds_no_topology(placed):
    files = [POOLS, volume("disk", "ssd", [need(ZONE, "In", "east")]), storage_class("ssd")]
    assert placed(files, "--volume=d*") == {"upload": pool("fast")}


def test_an_upload_goes_by_the_class_that_backup_pvc_gives_it(placed):
    found = placed([POOLS | {"backupPVC": {"hdd": {"storageClass": "ssd"}}}], "--storage-class=hdd")
    assert found == {"download": pool("any"), "upload": pool("fast")}


@pytest.mark.parametrize(("ignores", "expected"), [(False, None), (True, pool("fast"))])
def test_a_download_follows_the_pod_of_a_claim_that_binds_late(placed, ignores, expected):
    files = [
        POOLS | {"restorePVC": {"ignoreDelayBinding": ignores}},
        storage_class("ssd", "WaitForFirstConsumer"),
    ]
    assert placed(files, "--storage-class=ssd")["download"] == expected


def test_velero_1_16_uses_the_first_entry_and_for_uploads_only(placed):
    files = [agent_config(*POOLS["loadAffinity"]), node_agent(version="v1.16.2")]
    assert placed(files, "--storage-class=ssd") == {"download": None, "upload": pool("any")}
    assert placed(files, "--storage-class=ssd", "--velero-version=1.17")["download"] == pool("fast")


def test_the_text_shows_each_class_once_and_warns_of_what_is_never_used(cli, config):
    said = cli("placement", *config(POOLS | {"loadAfinity": []}))
    _, ssd, others = said.stdout.split("\n\n")
    title, _, rest = ssd.partition("\n")
    assert title == "Storage class ssd, downloads and uploads: loadAffinity[1]"
    assert yaml.safe_load(rest) == {"affinity": pool("fast")}
    assert others.startswith("Any other class, downloads and uploads: loadAffinity[0]")
    assert "[affinity-ignored]: loadAffinity[2] is never used" in said.stderr
    assert "'loadAfinity'; did you mean 'loadAffinity'?" in said.stderr


@pytest.mark.parametrize(
    "file",
    [
        yaml.safe_dump(config_map("any-name", {"any-key": POOLS})),
        yaml.safe_dump([config_map("any-name", {"any-key": POOLS})]),
        yaml.safe_dump(POOLS),
        json.dumps(POOLS, indent="\t").replace("\n", "\r\n").encode("utf-16"),
        json.dumps(POOLS).encode("utf-8-sig"),
        json.dumps(POOLS).replace("loadAffinity", "LoadAffinity"),
    ],
    ids=["ConfigMap", "list", "bare YAML", "UTF-16", "BOM", "another case"],
)
def test_settings_are_read_however_they_were_saved(placed, file):
    assert placed([file], "--storage-class=ssd")["upload"] == pool("fast")


def test_a_backup_gives_the_config_map_that_its_node_agent_names(cli, backup_of):
    other = config_map("draft", {"x": {"loadAffinity": [entry(pool="other")]}})
    backup = backup_of([other, agent_config(entry(pool="any")), node_agent()], "backups")
    report = cli("placement", "--backup", backup, "-o", "json").json
    assert report["config"].endswith("ConfigMap backups/movers")
    assert [each["affinity"] for each in report["placements"]] == [pool("any")]


SELECTOR = "loadAffinity[0].nodeSelector"


def selecting(*expressions, **labels):
    return json.dumps({"loadAffinity": [entry("", *expressions, **labels)]})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"loadAffinity": [}', "not valid JSON at line 1, column 19"),
        ('{"loadAffinity": {}}', "loadAffinity: Input should be a valid list"),
        ('{"podResources": {"cpuLimit": "2 cores"}}', "podResources.cpuLimit: '2 cores' is not a quantity"),
        ('{"podResources": {"cpuLimit": 2}}', "podResources.cpuLimit: Input should be a valid string"),
        ('{"podResources": {"cpuRequest": "1Gi", "cpuLimit": "1G"}}', "podResources: cpuRequest 1Gi is"),
        (selecting(need("a", "Equals", "b")), f"{SELECTOR}.matchExpressions[0].operator: Input should be"),
        (selecting(need("a", "In")), f"{SELECTOR}.matchExpressions[0]: In needs values"),
        (selecting(pool="a b"), f"{SELECTOR}.matchLabels.pool: 'a b' is not a valid label value"),
        ('{"loadAffinity": [{"storageClass": "ssd "}]}', "loadAffinity[0].storageClass: 'ssd ' is not"),
    ],
)
def test_a_bad_value_is_an_error_that_names_the_key_and_the_field(cli, config, text, complaint):
    said = cli("placement", *config(agent_config() | {"data": {"agent.json": text}}))
    assert (said.status, said.stdout) == (2, "")
    assert f"ConfigMap movers: key agent.json: {complaint}" in said.stderr


@pytest.mark.parametrize(
    ("file", "flag", "complaint"),
    [
        ("", "-otext", "is empty"),
        ("[1]", "-otext", "holds neither a ConfigMap nor a JSON object"),
        ('{"loadAffinity": [],}', "-otext", "not valid JSON"),
        (config_map("two", {"a": POOLS, "b": POOLS}), "-otext", "one key for the node agent; it has a, b"),
        ({"global": POOLS}, "-otext", "settings for maintenance, not for the node agent"),
        (storage_class("ssd"), "-otext", "holds no node-agent ConfigMap"),
        (volume("disk", "ssd", ["east"]), "--volume=disk", "matchExpressions[] must be a map"),
        (POOLS, "--volume=disk", "no PersistentVolume is called 'disk'"),
        (POOLS, "--velero-version=new", "'new' is not a release of Velero"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(cli, config, file, flag, complaint):
    said = cli("placement", *config(file), flag)
    assert said.status == 2
    assert complaint in said.stderr


def test_a_name_that_the_terminal_cannot_spell_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (path := tmp_path / "zo\xeb.json").write_text(json.dumps(POOLS))
    assert r"zo\xeb.json" in command("placement", "--config", path).stdout


def test_the_fields_that_came_after_velero_1_18_are_known(cli, config):
    copied = {"secretNames": ["kms-token"], "configMapNames": ["kms"]}
    settings = {
        "backupPVC": {"ssd": copied},
        "restorePVC": copied,
        "csiSnapshotMetadataServiceConfigs": {"saName": "metadata"},
    }
    assert cli("placement", *config(settings), "-ojson").codes == []
    assert cli("placement", *config({"restorePVC": {"secretName": ["a"]}}), "-ojson").codes == [
        "field-unknown"
    ]
