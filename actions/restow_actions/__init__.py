"""restow's built-in actions, in the order in which they run."""

from restow.sdk import Action, Order
from restow_actions import pause, rules
from restow_actions.cleanup import accounts, services, status, workloads
from restow_actions.convert.action import ConvertApi
from restow_actions.convert.validation import CheckFields, ConvertFields
from restow_actions.crds.action import ConvertCrd
from restow_actions.ecosystem.clouds import OtherCloud
from restow_actions.ecosystem.generated import GeneratedObjects
from restow_actions.ecosystem.gitops import GitOpsTracking
from restow_actions.ecosystem.helm import HelmRelease
from restow_actions.ecosystem.load_balancers import InternalLoadBalancer
from restow_actions.ecosystem.openshift import OpenShiftRanges, OpenShiftToKubernetes
from restow_actions.ecosystem.velero import IdleVelero
from restow_actions.hooks.action import Hooks
from restow_actions.mappings import claims, copies, dns, hosts, namespaces, renames
from restow_actions.mappings.clouds import AnnotationMapping, IngressClassMapping, LabelMapping
from restow_actions.safety import (
    addresses,
    clone_work,
    clones,
    drills,
    guards,
    masks,
    outside,
    shares,
    storage,
    webhooks,
)
from restow_actions.skip import source_cluster
from restow_actions.skip.injected import InjectedPod
from restow_actions.skip.workloads import ControlledWorkload, Finished
from restow_actions.volumes import binding, data, new_volumes

# Those in one list do not depend on each other, and run by name. Other people's actions are placed between
# these numbers, so the numbers stay as they are.
_IN_ORDER: dict[int, list[type[Action]]] = {
    # What stays behind goes first, with the most general reason ahead, and costs no more work.
    Order.SKIP: [source_cluster.SourceCluster],
    105: [drills.DrillScope],
    110: [source_cluster.DerivedEndpoints],
    115: [GeneratedObjects],
    120: [Finished],
    130: [ControlledWorkload],
    135: [InjectedPod],
    140: [guards.SystemWorkload],
    190: [OpenShiftToKubernetes],
    # From here on, an action meets only the API versions that the target serves.
    Order.CONVERT: [ConvertApi, ConvertCrd],
    # These look up related objects by their names in the backup, so they go before the mappings.
    Order.CLEAN: [
        accounts.ServiceAccount,
        accounts.TokenSecret,
        binding.Claim,
        binding.Volume,
        guards.MissingBackend,
        services.ServiceCleanup,
        services.Webhook,
        status.AutoscalerStatus,
        workloads.Job,
        workloads.Pod,
    ],
    310: [OpenShiftRanges],
    399: [rules.KeepRuleValues],  # It puts back what the clean-up took, for the mappings to see.
    Order.MAP: [
        claims.ClaimMapping,
        dns.RewriteServiceNames,
        hosts.HostMapping,
        namespaces.NamespaceMapping,
        renames.ImageMapping,
        renames.NodeMapping,
        renames.StorageClassMapping,
        renames.ZoneMapping,
    ],
    405: [AnnotationMapping, IngressClassMapping, LabelMapping, copies.MovedObject],
    # A Helm record runs the conversions and the mappings above on its own manifests.
    410: [GitOpsTracking, HelmRelease],
    # These change objects in ways that a rule may overrule.
    Order.ADAPT: [Hooks, IdleVelero, new_volumes.MinimumDiskSize],
    Order.RULES: [rules.Rules],
    610: [drills.DrillConfinement],  # No rule may undo it.
    # The rest judge the object as the rules have left it. These may end it, so nothing is begun yet.
    680: [guards.ClusterConfigGuard, ConvertFields, masks.MaskedValues, storage.VolumeInUse],
    685: [InternalLoadBalancer, OtherCloud],  # They go by the one ingress class that is left.
    688: [clones.HarmlessClone, shares.SharedStorage, webhooks.StrandedWebhook],
    690: [data.RestoreData],  # It sets a claim's source, which the checks below read.
    Order.CHECK: [
        CheckFields,
        addresses.AddressInUse,
        clones.SharedObject,
        dns.StaleServiceNames,
        guards.DefaultClass,
    ],
    710: [guards.MissingClass, guards.MissingReference, storage.UnusableStorage],
    730: [outside.OutsideResource],  # Before any pause, or `resume` would undo what it does to a clone.
    735: [clone_work.ClonePause],
    740: [pause.Pause],  # It records the final number of replicas, for `resume`.
    745: [guards.ScaleDown],  # It goes by the number that a pause has left.
    750: [status.Status],  # Last, so that no other action meets a status.
}

ACTIONS: list[type[Action]] = []
for _order, _actions in _IN_ORDER.items():
    for _action in _actions:
        _action.order = _order
        ACTIONS.append(_action)
