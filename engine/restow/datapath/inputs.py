"""Gathers what a command was given: files, a backup, a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from restow.backup import opening
from restow.backup.archive import Backup
from restow.datapath import releases
from restow.datapath.files import Files
from restow.datapath.installation import Component, Role, component, components, config_map_of
from restow.datapath.live import Live, connected
from restow.datapath.settings import Config
from restow.datapath.sources import CONFIG_MAPS, REPOSITORIES, Forbidden, Saved, Source, namespace_of
from restow.kinds import PRIORITY_CLASSES
from restow.model.errors import RestowError
from restow.model.objects import Obj
from restow.model.result import Notice
from restow.model.spec import Connection


@dataclass
class Inputs:
    """Settings come from a file, else a backup, else the cluster. All else comes from the cluster first."""

    saved: Saved
    cluster: Live | None
    owner: Component
    on_warning: Callable[[Notice], None]
    config: Config | None = None
    warnings: list[Notice] = field(default_factory=list)

    @property
    def world(self) -> Source:
        return self.cluster or self.saved

    def warn(self, code: str, message: str) -> None:
        if (notice := Notice(code, message)) not in self.warnings:
            self.warnings.append(notice)
            self.on_warning(notice)

    def check_priority_class(self, name: str) -> None:
        with suppress(Forbidden):
            if name and self.cluster and not self.cluster.get(PRIORITY_CLASSES, "", name):
                self.warn(
                    "priority-class-missing", f"there is no PriorityClass {name}, so no pod can be made"
                )

    def report(self, **parts: object) -> Obj:
        return {
            "config": self.config and self.config.source,
            "veleroVersion": releases.spell(self.owner.version),
            **parts,
            "warnings": [warning._asdict() for warning in self.warnings],
        }


@contextmanager
def gathered(
    role: Role,
    on_warning: Callable[[Notice], None],
    *,
    paths: Sequence[Path] = (),
    backup: opening.Source | None = None,
    connection: Connection | None = None,
    namespace: str = "velero",
    version: str = "",
) -> Iterator[Inputs]:
    stated, files = releases.parse(version) if version else None, Files()
    files.read(paths, namespace)
    with ExitStack() as stack:
        archive = stack.enter_context(opening.open_backup(backup) if backup else closing(Backup("", "")))
        saved = _saved(files, archive, ", ".join(filter(None, (*map(str, paths), archive.label))), namespace)
        saved.namespace = _home(saved, role)
        cluster = stack.enter_context(connected(connection, namespace)) if connection else None
        in_saved = replace(component(saved, role), stated=stated)
        owner = replace(component(cluster, role), stated=stated) if cluster else in_saved
        inputs = Inputs(saved, cluster, owner, on_warning)
        inputs.config = files.config(in_saved)
        if not inputs.config:
            from_cluster = cluster and not backup and not files.has_settings
            inputs.config = _find(inputs, *((inputs.world, owner) if from_cluster else (saved, in_saved)))
        _tell_of_owner(inputs)
        yield inputs


def _saved(files: Files, archive: Backup, label: str, namespace: str) -> Saved:
    return Saved(
        label,
        namespace,
        lambda resource: sorted(
            {
                *archive.by_resource.get(resource, ()),
                *(ref for ref in files.objects if ref.resource == resource),
            }
        ),
        lambda ref: files.objects.get(ref) or archive.find(ref),
    )


def _home(saved: Saved, role: Role) -> str:
    """Velero's namespace need not be the same there as in the cluster."""
    signs = [each.workload for each in components(saved, role, "")] or saved.list(REPOSITORIES)
    homes = sorted(set(map(namespace_of, signs or filter(role.fits, saved.list(CONFIG_MAPS)))))
    if saved.namespace in homes or not homes:
        return saved.namespace
    if len(homes) > 1:
        raise RestowError(f"{saved.label} has Velero in {', '.join(homes)}: name one with --velero-namespace")
    return homes[0]


def _find(inputs: Inputs, source: Source, owner: Component) -> Config | None:
    if config_map := config_map_of(source, owner, inputs.warn):
        return Config.of(config_map, source.label)
    if source is inputs.saved and not owner.workload and not source.list(REPOSITORIES):
        raise RestowError(f"{source.label} holds no {owner.role.title} ConfigMap")
    return None


def _tell_of_owner(inputs: Inputs) -> None:
    owner, world = inputs.owner, inputs.world
    if inputs.cluster and not owner.workload:
        absent = f"{owner.role.resource}/{world.namespace}/{owner.role.name}"
        inputs.warn("velero-missing", f"{world.label} has no {absent} (see --velero-namespace)")
    elif owner.workload and not owner.known_version:
        assumed = f"{releases.spell(owner.version)} is assumed (see --velero-version)"
        inputs.warn("version-unknown", f"the image of {owner} names no release of Velero, so {assumed}")
