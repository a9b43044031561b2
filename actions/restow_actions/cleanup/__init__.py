"""Leaves out what must not come back, and takes the source cluster's marks off the rest."""

from restow.sdk import Action
from restow_actions.cleanup.accounts import ServiceAccount, TokenSecret
from restow_actions.cleanup.backends import MissingBackend
from restow_actions.cleanup.controlled import ControlledWorkload
from restow_actions.cleanup.guards import DefaultClass, MissingClass, ScaleDown, SystemWorkload
from restow_actions.cleanup.jobs import Finished, Job
from restow_actions.cleanup.pods import Pod
from restow_actions.cleanup.ruled import KeepRuled
from restow_actions.cleanup.services import Service
from restow_actions.cleanup.source_cluster import DerivedEndpoints, SourceCluster
from restow_actions.cleanup.status import AutoscalerStatus, Status
from restow_actions.cleanup.webhooks import Webhook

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
]
