"""Finds the Pods and the container in which a check runs."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from restow import kinds
from restow.kinds.paths import dig, find
from restow.kinds.readiness import true_conditions
from restow.kube.jobs import has_stopped, is_terminating
from restow.kube.reader import Live, Reader
from restow.model.errors import ItemError, suggestion
from restow.model.objects import Obj, Ref
from restow.model.selectors import LabelSelector

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class NoSuchTarget(ItemError):
    """A check names something that is not there, so another try would not help."""

    def __init__(self, message: str) -> None:
        super().__init__("not-found", message)


def pods_of(reader: Reader, namespace: str, target: str, container: str) -> list[Obj]:
    """Returns one of the target's Pods for each set of PVCs, since each has data of its own.

    If none has a PVC, they are alike, and the first stands for all.
    """
    owner = _find(reader, namespace, target)
    running = [
        pod
        for pod in reader.objects_of(kinds.PODS, namespace)
        if not (has_stopped(pod) or is_terminating(pod))
    ]
    pods = [*filter(_owned_by(reader, owner), running)] or [*filter(_selected_by(owner.body), running)]
    if not pods:
        raise ItemError("not-found", f"{target} has no running Pod")
    if container and not (pods := [pod for pod in pods if container in _container_names(pod)]):
        raise NoSuchTarget(f"no Pod of {target} has a container called {container}")
    by_claims: dict[frozenset[str], Obj] = {}
    for pod in sorted(pods, key=lambda pod: ("Ready" not in true_conditions(pod), pod["metadata"]["name"])):
        by_claims.setdefault(frozenset(find(pod, "spec/volumes/*/persistentVolumeClaim/claimName")), pod)
    return [pod for claims, pod in by_claims.items() if claims] or [*by_claims.values()]


def _container_names(pod: Obj) -> list[str]:
    return [each["name"] for each in kinds.containers(kinds.PODS, pod)]


def default_container(pod: Obj) -> str:
    """Returns the container that `kubectl exec` would take."""
    names, chosen = (
        find(pod, "spec/containers/*/name"),
        dig(pod, "metadata", "annotations", _DEFAULT_CONTAINER),
    )
    return str(chosen if chosen in names else names[0])


def _find(reader: Reader, namespace: str, target: str) -> Live:
    """Finds RESOURCE/NAME. Several groups may have a resource of that name, as `clusters` shows."""
    word, name = target.split("/")
    is_meant, served = reader.catalog.resource_filter([word]), [*reader.catalog.resources()]
    if not (apis := [api for api in served if api.namespaced and is_meant(api.resource)]):
        hint = suggestion(word, (api.resource.partition(".")[0] for api in served))
        raise NoSuchTarget(f"the cluster has no resource called {word}{hint}")
    objects = [Live.of(api, obj) for api in apis for obj in reader.objects(api, namespace)]
    if not (found := [each for each in objects if each.ref.name == name]):
        raise NoSuchTarget(
            f"the drill has no {target}{suggestion(name, (each.ref.name for each in objects))}"
        )
    return found[0]


def _owned_by(reader: Reader, target: Live) -> Callable[[Obj], bool]:
    @cache
    def owners_of(api_version: str, kind: str, name: str) -> list[Obj]:
        api = reader.kind(api_version, kind)
        owner = api and reader.find(Ref(api.resource, target.ref.namespace, name))
        return owner.owners if owner else []

    def is_owned(pod: Obj) -> bool:
        seen, pending = {pod["metadata"]["uid"]}, [*find(pod, "metadata/ownerReferences/*")]
        while pending and target.uid not in seen:
            if (owner := pending.pop())["uid"] not in seen:
                seen.add(owner["uid"])
                pending += owners_of(owner["apiVersion"], owner["kind"], owner["name"])
        return target.uid in seen

    return is_owned


def _selected_by(target: Obj) -> Callable[[Obj], bool]:
    """Returns the test for a Service, or for an operator's object that sets no owner references."""
    selector = dig(target, "spec", "selector") or dig(target, "status", "selector")
    if isinstance(selector, dict) and selector.keys().isdisjoint(("matchLabels", "matchExpressions")):
        selector = {"matchLabels": selector}
    if selector:
        with suppress(ValueError):
            matches = LabelSelector.model_validate(selector).matches
            return lambda pod: matches(pod["metadata"].get("labels"))
    is_workload = target["kind"] != "Pod"  # An operator names its StatefulSet after the object.
    return lambda pod: (
        is_workload and target["metadata"]["name"] in find(pod, "metadata/ownerReferences/*/name")
    )
