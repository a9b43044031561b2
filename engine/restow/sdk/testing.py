"""Runs actions and rules with no cluster, for tests."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

import restow
from restow import RestoreSpec, RestowError, Result, Summary
from restow.api.runs import DEFAULT_VERSION
from restow.backup import tar
from restow.backup.layout import FORMAT, pack_item
from restow.backup.opening import open_backup
from restow.kinds.catalog import Catalog, apis_defined_by
from restow.model.objects import Obj, Ref, dumps, shape_fault
from restow.sdk.action import Action
from restow.util.documents import Document
from restow.util.yaml_text import to_yaml

__all__ = ["ActionRun", "ChainRun", "check_golden", "run_action", "run_chain"]

REWRITE = "RESTOW_REWRITE_GOLDEN"


@dataclass(frozen=True)
class ActionRun:
    """What became of one object."""

    body: Obj | None  # None unless it was written.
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
    _check_actions([action])
    spec = spec or RestoreSpec()
    if action.effects and not spec.preview_plugins:
        raise RestowError(f"the action {action.name} has effects: run it with preview_plugins=True")
    others = [each.name for each in restow.actions() if each.name != action.name]
    alone = RestoreSpec(disabled_actions=tuple(others), enabled_actions=(action.name,))
    items = _items([obj, *backup])
    run = _to_yaml(_packed(items), alone.over(spec), [action], target_version)
    ref = next(iter(items))
    result = next(result for result in run.summary.results if result.ref == ref)
    identity = result.api_version, result.kind, *(result.destination or ref)[1:]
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
    _check_actions(actions)
    return _to_yaml(_packed(_items(source)), spec, actions, target_version)


def check_golden(
    folder: str | os.PathLike[str],
    *,
    actions: Sequence[Action] = (),
    rewrite: bool = False,
    target_version: str = DEFAULT_VERSION,
) -> None:
    """Raises AssertionError, with a diff, unless a case gives what its folder expects.

    The folder has `input.yaml`, and may have `options.yaml` and `rules.yaml`. The case is compared with
    `expected.yaml` and `results.yaml`, and goes from tarball to tarball if it has `expected-tarball.yaml`
    instead. If it has both, that tarball goes on to `expected.yaml`, without options.
    With `rewrite`, or with RESTOW_REWRITE_GOLDEN=1, those files are written.
    """
    __tracebackhide__ = True  # For pytest.
    _check_actions(actions)
    diff: list[str] = []
    for path, text in _outputs(Path(folder), actions, target_version).items():
        if rewrite or os.environ.get(REWRITE) == "1":
            path.write_text(text, "utf-8")
        before = Document.read(path).text if path.exists() else ""
        diff += unified_diff(before.splitlines(), text.splitlines(), str(path), "now", lineterm="")
    if diff:
        raise AssertionError("\n".join([*diff, f"If this change is right, run again with {REWRITE}=1."]))


def _outputs(case: Path, actions: Sequence[Action], version: str) -> dict[Path, str]:
    """The text that each of a case's expected files should have."""
    backup, spec = _packed(_items(case / "input.yaml")), _spec_of(case)
    as_tarball, as_yaml = case / "expected-tarball.yaml", case / "expected.yaml"
    runs = {}
    if as_tarball.exists():
        backup, runs[as_tarball] = _to_tarball(backup, spec, actions, version)
    if as_yaml.exists() or not runs:
        runs[as_yaml] = _to_yaml(backup, None if runs else spec, actions, version)
    texts = {
        path: b"".join(b"---\n" + to_yaml(o) for o in run.objects).decode() for path, run in runs.items()
    }
    results = [_described(run.summary) for run in runs.values()]
    return texts | {
        case / "results.yaml": yaml.safe_dump_all(results, sort_keys=False, allow_unicode=True, width=110)
    }


def _spec_of(case: Path) -> RestoreSpec:
    for misspelt in (case / "options.yml", case / "rules.yml"):
        if misspelt.exists():
            raise RestowError(f"{misspelt} would not be read: call it {misspelt.stem}.yaml")
    spec = restow.read_spec(case / "options.yaml") if (case / "options.yaml").exists() else RestoreSpec()
    rules = [*spec.rules, *map(Document.read, case.glob("rules.yaml"))]
    named = (Document(source=each.source.removeprefix(f"{case}{os.sep}"), text=each.text) for each in rules)
    return spec.model_copy(update={"rules": tuple(named)})  # So that messages are alike on every machine.


def _to_yaml(backup: bytes, spec: RestoreSpec | None, actions: Sequence[Action], version: str) -> ChainRun:
    output = io.BytesIO()
    summary = restow.transform(io.BytesIO(backup), output, spec, target_version=version, actions=actions)
    return ChainRun(list(yaml.safe_load_all(output.getvalue())), summary)


def _to_tarball(
    backup: bytes, spec: RestoreSpec, actions: Sequence[Action], version: str
) -> tuple[bytes, ChainRun]:
    """The tarball, and what is in it: each object with its notes, and then the options that it carries."""
    with TemporaryDirectory(prefix="restow-") as scratch:
        output = Path(scratch, "output.tar")
        summary = restow.transform(io.BytesIO(backup), output, spec, target_version=version, actions=actions)
        with open_backup(output) as written:
            notes = {ref: {"notes": notes} for ref, notes in written.notes.items()}
            in_order = sorted(written.entries, key=written.entries.__getitem__)
            objects = [written.load(ref) | notes.get(ref, {}) for ref in in_order]
            options = [{"options": written.options}] if written.options else []
            return output.read_bytes(), ChainRun(objects + options, summary)


def _check_actions(actions: Sequence[Action]) -> None:
    for action in actions:
        if not isinstance(action, Action) or not hasattr(action, "name") or not action.name:
            raise RestowError(f"{action!r} is not an instance of an Action that has a name")


def _items(source: str | os.PathLike[str] | Iterable[Obj]) -> dict[Ref, Obj]:
    """An object that names no namespace is in `default` if its kind is known to be namespaced."""
    found, catalog = list(_objects(source)), Catalog((), (1, 0))
    if not found:
        raise RestowError(f"there are no objects in {source}")
    for where, obj in found:
        if fault := shape_fault(obj) or _json_fault(obj):
            raise RestowError(f"{where}: {fault}")
        if obj["kind"] == "CustomResourceDefinition":
            catalog.define(apis_defined_by(obj))
    items: dict[Ref, Obj] = {}
    for where, obj in found:
        if (ref := catalog.place_of(*_identity(obj))) in items:
            raise RestowError(f"{where}: {ref} is given twice")
        items[ref] = obj
    return items


def _objects(source: str | os.PathLike[str] | Iterable[Obj]) -> Iterator[tuple[str, Any]]:
    """Each with the words by which an error points to it."""
    if isinstance(source, dict):
        raise RestowError("give a list of objects, even if there is only one")
    if not isinstance(source, str | os.PathLike):
        yield from ((f"object {number}", obj) for number, obj in enumerate(source, 1))
    elif Path(source).is_dir():
        for file in sorted(Path(source).rglob("*")):
            if file.suffix in (".yaml", ".yml", ".json") and file.is_file():
                yield from _objects(file)
    else:
        yield from ((f"{source}, {where}", obj) for where, obj in _objects(Document.read(source).values()))


def _json_fault(obj: Obj) -> str:
    try:
        dumps(obj)
    except (TypeError, ValueError) as error:
        return f"JSON cannot hold it: {error}"
    return ""


def _packed(items: dict[Ref, Obj]) -> bytes:
    return FORMAT + b"".join(pack_item(ref, obj) for ref, obj in items.items()) + tar.END


def _identity(obj: Obj) -> tuple[str, str, str, str]:
    return obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace") or "", obj["metadata"]["name"]


def _described(summary: Summary) -> list[Obj]:
    """The results, without what is empty, and then the warnings of the run as a whole."""
    entries: list[Obj] = [
        {
            "item": str(result.ref),
            "outcome": result.outcome.value,
            "reason": result.reason,
            "message": result.message,
            "destination": result.destination and str(result.destination),
            "made": [*map(str, result.made)],
            "actions": [*result.actions],
            "warnings": [warning._asdict() for warning in result.warnings],
        }
        for result in summary.results
    ]
    entries.append({"warnings": [warning._asdict() for warning in summary.warnings]})
    return list(filter(None, ({key: value for key, value in each.items() if value} for each in entries)))
