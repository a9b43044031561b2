"""`get`, `diff` and `history` as people type them."""

import json
import shlex

import pytest
import yaml
from click.testing import CliRunner

import restow
from restow import RestowError
from restow.cli.entry import cli
from support import objects as o
from support.backups import files_of, write_tar
from support.stores import write_stored

OBJECTS = [
    o.namespace("shop"),
    o.workload(spec={"replicas": 2}, labels={"tier": "front"}, managedFields=[{"manager": "helm"}]),
    o.workload(name="worker", namespace="batch"),
    o.secret(annotations={"copy": "hunter2-hunter2"}),
    o.obj("v1", "Event", "oops"),
    o.crd("shop.example", shortNames=["wd"]),
    o.widget("shop.example"),
]


def typed(*words):
    done = CliRunner().invoke(cli, list(map(str, words)), standalone_mode=False, catch_exceptions=False)
    return done.return_value, done.stdout, done.stderr


@pytest.fixture
def backup(backup_of):
    return backup_of(OBJECTS)


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("deploy", "deployment.apps/worker deployment.apps/web"),
        ("Deployment.apps -n shop", "deployment.apps/web"),
        ("deploy w*r", "deployment.apps/worker"),
        ("deploy web worker", "deployment.apps/worker deployment.apps/web"),
        ("all -l tier=front", "deployment.apps/web"),
        ("wd,ns -n shop", "namespace/shop widget.shop.example/knob"),
        ("*/knob", "widget.shop.example/knob"),
        ("events", "event/oops"),
        ("* --include-resources events", "event/oops"),
        ("deploy --exclude-namespaces shop", "deployment.apps/worker"),
        ("cm", ""),
    ],
)
def test_get_takes_names_as_kubectl_does(backup, words, names):
    status, output, _ = typed("get", backup, *words.split(), "-o", "name")
    assert (status, output.split()) == (0, names.split())


def test_get_prints_a_table_an_object_or_a_list(backup):
    assert typed("get", backup, "deploy")[1].splitlines() == [
        "NAMESPACE  NAME    READY  IMAGES                  CREATED",
        "batch      worker  0/1    registry.example/app:1  <none>",
        "shop       web     0/2    registry.example/app:1  <none>",
    ]
    web = OBJECTS[1] | {"metadata": OBJECTS[1]["metadata"] | {"namespace": "shop"}}
    assert json.loads(typed("get", backup, "deploy/web", "-o", "json")[1]) == web
    listed = json.loads(typed("get", backup, "deploy", "-n", "shop", "-o", "json")[1])
    assert listed == {"apiVersion": "v1", "kind": "List", "items": [web]}
    del web["metadata"]["managedFields"]
    assert yaml.safe_load(typed("get", backup, "deploy", "web", "-o", "yaml")[1]) == web


def test_get_shows_a_secret_only_when_asked(backup):
    value = OBJECTS[3]["data"]["password"]
    for form in ("yaml", "json"):
        output = typed("get", backup, "*", "-o", form)[1]
        assert "password" in output and value not in output and "hunter2" not in output
    assert value in typed("get", backup, "secret/login", "-o", "yaml", "--show-secrets")[1]


def test_get_says_what_is_wrong(backup, tmp_path):
    status, _, said = typed("get", backup, "deploy/web", "-n", "shpo")
    assert status == 1 and "did you mean 'shop'" in said and "has no deploy 'web'" in said
    with pytest.raises(RestowError, match="has no resource 'deploymnets'; did you mean 'deployments'"):
        typed("get", backup, "deploymnets")
    with pytest.raises(RestowError, match="not a valid glob"):
        typed("get", backup, "deploy", "[")
    files = files_of([o.config_map()]) | {"resources/configmaps/namespaces/shop/torn.json": b"{"}
    status, output, said = typed("get", write_tar(tmp_path / "torn.tar.gz", files), "cm", "-o", "name")
    assert (status, output) == (1, "configmap/settings\n") and "configmaps/shop/torn" in said


@pytest.fixture
def store(tmp_path):
    """A day apart, the oldest first."""
    teal, red = o.config_map("a,b*"), o.config_map("a,b*", {"colour": "red"})
    days = [[], [teal], [teal], [teal], [red], "elsewhere", "torn", [red], [], []]
    for day, objects in enumerate(days):
        spec = {"includedNamespaces": ["other"]} if objects == "elsewhere" else {}
        held = [o.secret(value=f"s3cret-{day}"), *(objects if isinstance(objects, list) else [])]
        schedule = "weekly" if day in (1, 8) else "daily"
        folder = write_stored(
            tmp_path / "a store", f"day-{day}", held, spec=spec, age=300 - 24 * day, schedule=schedule
        )
        if objects == "torn":
            (folder / f"day-{day}.tar.gz").write_bytes(b"\x1f\x8b")
    return tmp_path / "a store"


def test_diff_prints_a_summary_and_then_a_unified_diff(store):
    words = "diff", "--store", store, "day-1", "day-4", "--include-resources", "cm"
    status, output, said = typed(*words)
    assert (status, said) == (1, "1 changed among 1 object.\n")
    assert output.splitlines() == [
        f"From {store}/backups/day-1 to {store}/backups/day-4: 1 changed",
        "  changed  configmaps/shop/a,b*",
        "",
        "--- a/configmaps/shop/a,b*",
        "+++ b/configmaps/shop/a,b*",
        "@@ -1,6 +1,6 @@",
        " apiVersion: v1",
        " data:",
        "-  colour: teal",
        "+  colour: red",
        " kind: ConfigMap",
        " metadata:",
        "   name: a,b*",
    ]
    assert "\x1b[32m+  colour: red" in typed(*words, "--color", "always")[1]
    [line] = map(json.loads, typed(*words, "-o", "json")[1].splitlines())
    assert line["patch"] == [{"op": "replace", "path": "/data/colour", "value": "red"}]
    assert typed("diff", "--store", store, "--from-schedule", "weekly", "day-8")[:2] == (0, "")


def test_text_stays_text_on_a_terminal_and_in_the_report(backup_of, tmp_path):
    odd = o.config_map("<i>\x1b[2J", {"page": "<script>alert(1)</script>\u202e"})
    report = tmp_path / "diff.html"
    output = typed("diff", backup_of([o.secret()]), backup_of([odd]), "--report", report)[1]
    page = report.read_text()
    assert "1 removed, 1 added" in page and "&lt;script&gt;alert(1)" in page and "<i>" not in page
    for text in (output, page):
        assert not {"\x1b", "\u202e"} & {*text} and o.secret()["data"]["password"] not in text


def test_history_tells_when_an_object_came_changed_and_went(store):
    progress = []
    found = restow.history(store, "cm", "a*", on_progress=lambda *counts: progress.append(counts))
    assert " ".join(each.change for each in found.revisions) == (
        "absent added unchanged unchanged changed not-covered unreadable unchanged removed absent"
    )
    assert (found.last_backup, progress[-1]) == ("day-7", (10, 10))
    assert restow.history(store, "cm", "a*", schedule="weekly").last_backup == "day-1"


def test_history_ends_with_the_command_that_brings_the_object_back(store):
    status, output, _ = typed("history", "--store", store, "cm/a*", "-n", "shop")
    assert status == 0 and "    +  colour: red" in output and "2 backups, day-2 to day-3" in output
    program, _, *words = shlex.split(output.splitlines()[-1])
    words.remove("--with-dependencies")
    selected = json.loads(typed("inspect", *words, "-o", "json")[1])["resources"]
    assert (
        program == "restow" and "day-7" in words and selected["configmaps"] == 1 and "secrets" not in selected
    )


def test_history_hides_secrets_and_says_what_it_cannot_find(store):
    for form in ("text", "json"):
        output = typed("history", "--store", store, "secret", "login", "-o", form)[1]
        assert "(hidden, changed)" in output and "czNjcmV0" not in output
    status, _, said = typed("history", "--store", store, "cm/never")
    assert status == 1 and "no backup that could be read has" in said
    assert "did you mean 'login'?" in typed("history", "--store", store, "secret/logni")[2]
    assert (
        "did you mean 'login'?" in typed("get", "--store", store, "--from-schedule=weekly", "secret/logni")[2]
    )
    with pytest.raises(RestowError, match="matches several objects"):
        restow.history(store, "*", "*")
    with pytest.raises(RestowError, match="did you mean 'weekly'"):
        restow.history(store, "cm", "a", schedule="weakly")


def test_history_follows_what_the_filters_select_in_any_backup(tmp_path):
    for day, tier in enumerate(("front", "back")):
        objects = [o.workload(labels={"tier": tier}), o.workload(namespace="batch")]
        folder = write_stored(tmp_path, f"day-{day}", age=24 * (2 - day))
        write_tar(folder / f"day-{day}.tar.gz", files_of(objects))

    def followed(*filters):
        output = typed("history", "--store", tmp_path, "deploy/web", "-o", "json", *filters)[1]
        return [(line["namespace"], line["change"]) for line in map(json.loads, output.splitlines())]

    assert followed("-l", "tier=front") == [("shop", "added"), ("shop", "changed")]
    assert followed("--exclude-namespaces", "shop") == [("batch", "added"), ("batch", "unchanged")]
    with pytest.raises(RestowError, match="the filters leave it out of every backup"):
        followed("-l", "tier=none")


def test_history_ignores_a_crds_new_default_as_diff_does(tmp_path):
    crd = o.crd("shop.example", {"properties": {"spec": {"properties": {"unit": {"default": "mm"}}}}})
    for day, spec in enumerate(({}, {"unit": "mm"}, {"unit": "cm"})):
        objects = [crd if day else o.crd("shop.example"), o.widget("shop.example", spec=spec)]
        write_stored(tmp_path, f"day-{day}", objects, age=24 * (3 - day))
    revisions = restow.history(tmp_path, "widgets", "knob").revisions
    assert [each.change for each in revisions] == ["added", "unchanged", "changed"]


def test_history_offers_no_command_for_what_is_never_restored(tmp_path):
    write_stored(tmp_path, "monday", [o.obj("v1", "Event", "oops")])
    status, output, _ = typed("history", "--store", tmp_path, "event/oops")
    assert status == 0 and output.endswith("is monday. A restore never brings events back.\n")


def test_allow_makes_a_code_a_note(store):
    write_stored(store, "partial", phase="PartiallyFailed")
    for words, code in (
        (("get", "partial", "deploy/none"), "not-in-backup"),
        (("history", "deploy/none"), "not-in-backup"),
        (("diff", "partial", "partial"), "backup-incomplete"),
    ):
        assert [typed(*words, "--store", store, *more)[0] for more in ((), ("--allow", code))] == [1, 0]
