"""Runs actions and rules with no cluster, for tests."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

import restow
from restow import RestoreSpec, Result, Summary
from restow.api.runs import DEFAULT_VERSION
from restow.backup import tar
from restow.backup.layout import FORMAT, pack_item
from restow.backup.opening import open_backup
from restow.kinds.catalog import Catalog, apis_defined_by
from restow.model.objects import Obj, Ref
from restow.sdk.action import Action
from restow.util.documents import Document
from restow.util.yaml_text import to_yaml

__all__ = ["ActionRun", "ChainRun", "check_golden", "run_action", "run_chain"]

REWRITE = "RESTOW_REWRITE_GOLDEN"


@dataclass(frozen=True)
class ActionRun:
    """What became of one object."""

    body: Obj | None  # None if it was skipped or has failed.
    result: Result

    @property
    def warnings(self) -> list[str]:
        """Their codes. The result has the messages too."""
        return [warning.code for warning in self.result.warnings]


@dataclass(frozen=True)
class ChainRun:
    """What became of many objects."""

    objects: list[Obj]  # In the order of a restore.
    summary: Summary


def run_action(
    action: Action,
    obj: Obj,
    spec: RestoreSpec | None = None,
    *,
    backup: Iterable[Obj] = (),
    target_version: str = DEFAULT_VERSION,
) -> ActionRun:
    """Runs this action alone, whatever its providers are. `backup` is other objects for it to look at."""
    others = [each.name for each in restow.actions() if each.name != action.name]
    alone = RestoreSpec(disabled_actions=tuple(others), enabled_actions=(action.name,))
    objects = [obj, *backup]
    run = run_chain(
        objects, alone.over(spec or RestoreSpec()), actions=[action], target_version=target_version
    )
    ref = _refs(objects)[0]
    result = next(result for result in run.summary.results if result.ref == ref)
    identity = result.kind, *(result.destination or ref)[1:]
    written = (each for each in run.objects if _identity(each) == identity)
    return ActionRun(next(written) if result.outcome == restow.Outcome.WRITTEN else None, result)


def run_chain(
    source: str | os.PathLike[str] | Iterable[Obj],
    spec: RestoreSpec | None = None,
    *,
    actions: Sequence[Action] = (),
    target_version: str = DEFAULT_VERSION,
) -> ChainRun:
    """Runs every installed action, and `actions`, on some objects or on a YAML file or a folder of them."""
    backup, output = io.BytesIO(_packed(_objects(source))), io.BytesIO()
    summary = restow.transform(backup, output, spec, target_version=target_version, actions=actions)
    return ChainRun(list(yaml.safe_load_all(output.getvalue())), summary)


def check_golden(
    folder: str | os.PathLike[str], *, actions: Sequence[Action] = (), rewrite: bool = False
) -> None:
    """Raises AssertionError, with a diff, unless a case gives what its folder expects.

    The folder has `input.yaml`, and may have `options.yaml` and `rules.yaml`. The case is compared with
    `expected.yaml` and `results.yaml`, and goes from tarball to tarball if it has `expected-tarball.yaml`
    instead. With `rewrite`, or with RESTOW_REWRITE_GOLDEN=1, those files are written.
    """
    case = Path(folder)
    spec = restow.read_spec(case / "options.yaml") if (case / "options.yaml").exists() else RestoreSpec()
    rules = [*spec.rules, *map(Document.read, case.glob("rules.yaml"))]
    named = (Document(source=each.source.removeprefix(f"{case}{os.sep}"), text=each.text) for each in rules)
    spec = spec.model_copy(update={"rules": tuple(named)})  # So that messages are alike on every machine.
    if (expected := case / "expected-tarball.yaml").exists():
        run = _to_tarball(case / "input.yaml", spec, actions)
    else:
        expected, run = case / "expected.yaml", run_chain(case / "input.yaml", spec, actions=actions)
    results = [
        *map(_described, run.summary.results),
        *({"warning": w._asdict()} for w in run.summary.warnings),
    ]
    texts = {
        expected: b"".join(b"---\n" + to_yaml(obj) for obj in run.objects).decode(),
        case / "results.yaml": yaml.safe_dump(results, sort_keys=False, default_flow_style=None, width=120),
    }
    for path, text in texts.items():
        if rewrite or os.environ.get(REWRITE) == "1":
            path.write_text(text, "utf-8")
        before = path.read_text("utf-8-sig") if path.exists() else ""
        if diff := "".join(unified_diff(before.splitlines(True), text.splitlines(True), str(path), "now")):
            raise AssertionError(f"{diff}\nIf this change is right, run again with {REWRITE}=1.")


def _to_tarball(source: Path, spec: RestoreSpec, actions: Sequence[Action]) -> ChainRun:
    """Each object is shown with the notes that travel with it."""
    with TemporaryDirectory(prefix="restow-") as scratch:
        output = Path(scratch, "output.tar")
        summary = restow.transform(io.BytesIO(_packed(_objects(source))), output, spec, actions=actions)
        with open_backup(output) as backup:
            notes = {ref: {"notes": notes} for ref, notes in backup.notes.items()}
            objects = [backup.load(ref) | notes.get(ref, {}) for ref in backup.entries]
            return ChainRun(objects + [{"options": backup.options}] * bool(backup.options), summary)


def _objects(source: str | os.PathLike[str] | Iterable[Obj]) -> list[Obj]:
    if not isinstance(source, str | os.PathLike):
        return list(source)
    path = Path(source)
    files = [file for file in sorted(path.rglob("*")) if file.suffix in (".yaml", ".yml", ".json")]
    return [obj for file in (files if path.is_dir() else [path]) for obj in Document.read(file).values()]


def _refs(objects: list[Obj]) -> list[Ref]:
    """An object of a namespaced or unknown kind that names no namespace is in `default`."""
    catalog = Catalog((), (1, 0))
    catalog.define(
        api for obj in objects if obj["kind"] == "CustomResourceDefinition" for api in apis_defined_by(obj)
    )
    refs = []
    for obj in objects:
        api, (_, namespace, name) = catalog.known(obj["apiVersion"], obj["kind"]), _identity(obj)
        home = "" if api and not api.namespaced else namespace or "default"
        refs.append(Ref(catalog.guess_resource(obj["apiVersion"], obj["kind"]), home, name))
    return refs


def _packed(objects: list[Obj]) -> bytes:
    return FORMAT + b"".join(map(pack_item, _refs(objects), objects)) + tar.END


def _identity(obj: Obj) -> tuple[str, str, str]:
    return obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _described(result: Result) -> dict[str, Any]:
    implied = ("apiVersion", "kind", *Ref._fields)
    return {"item": str(result.ref)} | {k: v for k, v in result.to_json().items() if v and k not in implied}
