"""Leaves out what must not come back, and takes the source cluster's marks off the rest."""

from restow.sdk import Action
from restow_actions.cleanup.accounts import ServiceAccount, TokenSecret
from restow_actions.cleanup.controlled import ControlledWorkload
from restow_actions.cleanup.jobs import Finished, Job
from restow_actions.cleanup.pods import Pod
from restow_actions.cleanup.ruled import KeepRuled
from restow_actions.cleanup.services import Service
from restow_actions.cleanup.source_cluster import DerivedEndpoints, SourceCluster
from restow_actions.cleanup.status import AutoscalerStatus, Status
from restow_actions.cleanup.webhooks import Webhook
from restow_actions.ecosystem.generated import GeneratedObjects
from restow_actions.ecosystem.velero import IdleVelero
from restow_actions.safety.backends import MissingBackend
from restow_actions.safety.clones import AddressInUse, GitOpsTracking
from restow_actions.safety.cluster_config import ClusterConfig
from restow_actions.safety.guards import DefaultClass, MissingClass, ScaleDown, SystemWorkload
from restow_actions.safety.storage import UnusableStorage, VolumeInUse

ACTIONS: list[type[Action]] = [
    SourceCluster,
    DerivedEndpoints,
    Finished,
    ControlledWorkload,
    SystemWorkload,
    Pod,
    Job,
    Service,
    ServiceAccount,
    TokenSecret,
    Webhook,
    MissingBackend,
    AutoscalerStatus,
    KeepRuled,
    DefaultClass,
    MissingClass,
    ScaleDown,
    Status,
    GeneratedObjects,
    IdleVelero,
    AddressInUse,
    GitOpsTracking,
    ClusterConfig,
    UnusableStorage,
    VolumeInUse,
]
