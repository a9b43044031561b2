"""Gathers what a command was given: files, a backup, a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from restow.backup import opening
from restow.backup.archive import Backup
from restow.kinds import PRIORITY_CLASSES
from restow.model.errors import RestowError
from restow.model.objects import Obj, Ref
from restow.model.result import Notice
from restow.model.spec import Connection
from restow.nodeagent.cluster import ClusterSource, open_cluster
from restow.nodeagent.config_files import ConfigFiles
from restow.nodeagent.installation import (
    Component,
    VeleroRole,
    component,
    components,
    config_map_of,
    format_version,
    parse_version,
)
from restow.nodeagent.settings import Config
from restow.nodeagent.sources import CONFIG_MAPS, REPOSITORIES, Forbidden, OfflineSource, Source, namespace_of


@dataclass
class Inputs:
    """Settings come from a file, else a backup, else the cluster. All else comes from the cluster first."""

    saved: OfflineSource
    cluster: ClusterSource | None
    owner: Component
    on_warning: Callable[[Notice], None]
    config: Config | None = None
    warnings: list[Notice] = field(default_factory=list)

    @property
    def source(self) -> Source:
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
            "veleroVersion": format_version(self.owner.version),
            **parts,
            "warnings": [warning._asdict() for warning in self.warnings],
        }


@contextmanager
def open_inputs(
    role: VeleroRole,
    on_warning: Callable[[Notice], None],
    *,
    paths: Sequence[Path] = (),
    backup: opening.Source | None = None,
    connection: Connection | None = None,
    namespace: str = "velero",
    version: str = "",
) -> Iterator[Inputs]:
    stated = parse_version(version) if version else None
    files = ConfigFiles(paths, namespace)
    with ExitStack() as stack:
        archive = stack.enter_context(opening.open_backup(backup) if backup else closing(Backup("", "")))
        saved = _saved(files, archive, ", ".join(filter(None, (*map(str, paths), archive.label))), namespace)
        saved.namespace = _velero_namespace(saved, role)
        cluster = stack.enter_context(open_cluster(connection, namespace)) if connection else None
        in_saved = replace(component(saved, role), stated=stated)
        owner = replace(component(cluster, role), stated=stated) if cluster else in_saved
        inputs = Inputs(saved, cluster, owner, on_warning)
        inputs.config = files.config(in_saved)
        if not inputs.config:
            from_cluster = cluster and not backup and not files.has_settings
            inputs.config = _find(inputs, *((inputs.source, owner) if from_cluster else (saved, in_saved)))
        _warn_about_component(inputs)
        yield inputs


def _saved(files: ConfigFiles, archive: Backup, label: str, namespace: str) -> OfflineSource:
    def refs(resource: str) -> list[Ref]:
        in_files = (ref for ref in files.objects if ref.resource == resource)
        return sorted({*archive.by_resource.get(resource, ()), *in_files})

    return OfflineSource(label, namespace, refs, lambda ref: files.objects.get(ref) or archive.find(ref))


def _velero_namespace(saved: OfflineSource, role: VeleroRole) -> str:
    """Velero's namespace need not be the same there as in the cluster."""
    signs = [each.workload for each in components(saved, role, "")] or saved.list(REPOSITORIES)
    namespaces = sorted(set(map(namespace_of, signs or filter(role.fits, saved.list(CONFIG_MAPS)))))
    if saved.namespace in namespaces or not namespaces:
        return saved.namespace
    if len(namespaces) > 1:
        raise RestowError(
            f"{saved.label} has Velero in {', '.join(namespaces)}: name one with --velero-namespace"
        )
    return namespaces[0]


def _find(inputs: Inputs, source: Source, owner: Component) -> Config | None:
    if config_map := config_map_of(source, owner, inputs.warn):
        return Config.of(config_map, source.label)
    if source is inputs.saved and not owner.workload and not source.list(REPOSITORIES):
        raise RestowError(f"{source.label} holds no {owner.role.title} ConfigMap")
    return None


def _warn_about_component(inputs: Inputs) -> None:
    owner, source = inputs.owner, inputs.source
    if inputs.cluster and not owner.workload:
        absent = f"{owner.role.resource}/{source.namespace}/{owner.role.name}"
        inputs.warn("velero-missing", f"{source.label} has no {absent} (see --velero-namespace)")
    elif owner.workload and not owner.known_version:
        assumed = f"{format_version(owner.version)} is assumed (see --velero-version)"
        inputs.warn("version-unknown", f"the image of {owner} names no release of Velero, so {assumed}")
