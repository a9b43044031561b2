"""Fits items to a target whose namespaces, classes, registries, zones or nodes have other names."""

from restow.sdk import Action
from restow_actions.mappings.classes import StorageClassMapping
from restow_actions.mappings.dns import StaleServiceNames
from restow_actions.mappings.images import ImageMapping
from restow_actions.mappings.namespaces import NamespaceMapping
from restow_actions.mappings.sharing import SharedObject
from restow_actions.mappings.topology import NodeMapping, ZoneMapping

ACTIONS: list[type[Action]] = [
    NamespaceMapping,
    SharedObject,
    StaleServiceNames,
    StorageClassMapping,
    ImageMapping,
    ZoneMapping,
    NodeMapping,
]
