"""Keeps the restore of a drill inside its own namespaces."""

from functools import partial

from restow import kinds
from restow.model.errors import listing
from restow.sdk import Context, Due, Item, ItemError, Obj, Task, find, remove
from restow_actions.related import gets_volume_data, outside_rule
from restow_actions.safety import ClusterCheck

_HOST_ACCESS = "host-access"
_POD_SECURITY = "pod-security.kubernetes.io"
_LONG_RUNNING = {*kinds.PAUSABLE} - {kinds.JOBS, kinds.CRON_JOBS}
_ONLY_FOR_THE_OUTSIDE = (
    "spec/ports/*/nodePort",
    "spec/allocateLoadBalancerNodePorts",
    "spec/externalIPs",
    "spec/externalTrafficPolicy",
    "spec/healthCheckNodePort",
    "spec/loadBalancerClass",
    "spec/loadBalancerIP",
    "spec/loadBalancerSourceRanges",
)


class _DrillGuard(ClusterCheck):
    def idle(self, context: Context) -> str | None:
        return super().idle(context) or (None if context.drill else "this is not a drill")


class DrillScope(_DrillGuard):
    """Leaves out of a drill what would act outside its namespaces, or let its traffic out."""

    name = "drill-scope"

    def prepare(self, context: Context) -> None:
        served = {each["metadata"]["name"] for each in context.live_list(kinds.CRDS) or ()}
        firsts = (next(filter(context.selects, context.saved_refs(each)), None) for each in sorted(served))
        items = filter(None, map(context.saved_item, filter(None, firsts)))
        if names := [item.resource for item in items if not _why_left_out(item, context)]:
            context.warn("operators-act", f"live operators will act on the drill's {listing(names)}")

    def apply(self, item: Item, context: Context) -> None:
        if why := _why_left_out(item, context):
            item.skip("not-in-drill", why)
        if kinds.PAUSED in item.labels and item.resource in _LONG_RUNNING:
            item.warn("not-drilled", "the backup has it paused, so the drill proves nothing of it")


def _why_left_out(item: Item, context: Context) -> str:
    if item.resource == kinds.VOLUMES:
        return "" if gets_volume_data(item, context) else "its disk is the original's"
    if not item.ref.namespace:
        is_lent = item.resource in (kinds.NAMESPACES, *kinds.LENT_TO_A_DRILL)
        return "" if is_lent else "it would apply to the whole cluster"
    facts = context.profiles.of(item.resource)
    if facts.network_policy:
        return "the drill has a policy of its own, which this one could widen"
    if facts.fields.host and not (facts.fields.image or facts.pod_templates):
        return "no traffic may come into a drill"
    if facts.gitops or outside_rule(item, context):
        return "it manages something outside its namespace"
    return context.profiles.why_skipped("not-in-drill", item.resource, item.ref.namespace, item.whole())


class DrillConfinement(_DrillGuard):
    """Gives a drill's namespaces their NetworkPolicy and Pod Security level, and takes away its ways out."""

    name = "drill-confinement"

    def prepare(self, context: Context) -> None:
        self._confined: set[str] = set()  # The scratch namespaces that have their policy.

    def apply(self, item: Item, context: Context) -> None:
        # Its controller may be absent, or may delete the original's resources. One that runs adds its own.
        item.metadata.pop("finalizers", None)
        if item.resource == kinds.NAMESPACES:
            _label_namespace(item, context)
            item.tasks.append(Task(partial(self._add_policy, item, context), Due.STAGE))
        elif not item.ref.namespace:
            for key in kinds.DEFAULT_CLASS_ANNOTATIONS.get(item.resource, ()):
                item.annotations.pop(key, None)
        elif context.spec.target_namespace(item.ref.namespace) not in self._confined:
            namespace = item.ref._replace(resource=kinds.NAMESPACES, namespace="", name=item.ref.namespace)
            raise ItemError(
                "namespace-failed", "its namespace did not get the drill's NetworkPolicy", namespace
            )
        elif item.resource == kinds.SERVICES:
            _keep_inside(item.body)
        elif paths := context.profiles.pod_templates(item.resource):
            for template in (
                each for path in paths for each in (find(item.body, path) if path else [item.body])
            ):
                _make_unobtrusive(template, context)
            if item.resource in kinds.PAUSABLE and _HOST_ACCESS not in context.spec.allow:
                item.tasks.append(Task(partial(_check_admitted, item), Due.GATES))

    def _add_policy(self, namespace: Item, context: Context) -> None:
        assert context.drill
        if not namespace.created or (name := namespace.metadata["name"]) not in context.drill.namespaces:
            namespace.fail("namespace-failed", "the drill did not create it, and so writes nothing into it")
        metadata = {"name": "restow-drill", "namespace": name, "labels": {kinds.DRILL: context.spec.name}}
        policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata}
        context.cluster.create(policy | {"spec": context.drill.policy})
        self._confined.add(name)


def _label_namespace(item: Item, context: Context) -> None:
    """Marks it, and switches off the injectors, whose sidecars could not reach their control planes."""
    labels, opt_outs = item.labels, context.profiles.helper_pods
    labels |= opt_outs.labels | context.profiles.drills.namespace_labels
    labels |= {kinds.DRILL: context.spec.name, kinds.EXCLUDE_FROM_BACKUP: "true"}
    item.annotations.update(opt_outs.annotations)
    if _HOST_ACCESS not in context.spec.allow:
        level = "restricted" if labels.get(f"{_POD_SECURITY}/enforce") == "restricted" else "baseline"
        version = labels.get(f"{_POD_SECURITY}/enforce-version", "latest")
        for mode in ("enforce", "warn"):
            labels |= {f"{_POD_SECURITY}/{mode}": level, f"{_POD_SECURITY}/{mode}-version": version}


def _keep_inside(service: Obj) -> None:
    remove(service, *_ONLY_FOR_THE_OUTSIDE)
    spec = service.get("spec") or {}
    if spec.get("type") in ("LoadBalancer", "NodePort"):
        spec["type"] = "ClusterIP"
    if spec.get("clusterIP") != "None":
        remove(service, "spec/clusterIP", "spec/clusterIPs")


def _make_unobtrusive(template: Obj, context: Context) -> None:
    """Takes away the priority with which a Pod could preempt a live one, and its wish for a sidecar."""
    remove(template, "spec/priorityClassName", "spec/priority", "spec/preemptionPolicy")
    opt_outs = context.profiles.helper_pods
    for part, wanted in (("labels", opt_outs.labels), ("annotations", opt_outs.annotations)):
        for entries in find(template, f"metadata/{part}"):
            entries.update({key: wanted[key] for key in wanted.keys() & entries.keys()})


def _check_admitted(workload: Item) -> None:
    """Fails a workload whose Pods will be refused, which would otherwise be waited for in vain."""
    refusals = [text for text in workload.server_warnings() if "would violate PodSecurity" in text]
    if refusals and kinds.PAUSED not in workload.labels:
        workload.fail(_HOST_ACCESS, f"its Pods {refusals[0]}")
