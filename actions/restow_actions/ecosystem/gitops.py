"""Keeps Argo CD and Flux from taking a clone for its original."""

from restow.model.errors import listing
from restow.sdk import Context, Item, Obj, dig, find
from restow_actions.mappings.copies import ForMovedObjects

HELM_RELEASES = "helmreleases.helm.toolkit.fluxcd.io"
_KUSTOMIZATIONS = "kustomizations.kustomize.toolkit.fluxcd.io"
_INSTANCE = "app.kubernetes.io/instance"  # Argo CD tracked by it before 3.0, but selectors use it too.


class GitOpsTracking(ForMovedObjects):
    """Takes from a clone the marks by which Argo CD or Flux would take it for the original, and prune it."""

    name = "gitops-tracking"

    def prepare(self, context: Context) -> None:
        live = find(context.live_list("applications.argoproj.io"), "*/metadata")
        # An Application outside Argo CD's own namespace has that in its mark.
        self._applications = {
            form.format(**each) for each in live for form in ("{name}", "{namespace}_{name}")
        }

    def apply_to_moved(self, item: Item, target: str, context: Context) -> None:
        if item.resource == _KUSTOMIZATIONS and not dig(item.body, "spec", "targetNamespace"):
            advice = "so Flux applies its manifests to the namespaces that they name, the original's too"
            item.warn("gitops-unscoped", f"it has no targetNamespace, {advice}. A rule can set one")
        if item.resource == "applicationsets.argoproj.io" and (template := _generated_namespace(item.body)):
            advice = "so its Applications may go to the original's namespace. A rule can change it"
            item.warn("gitops-unscoped", f"its generators fill in the namespace {template}, {advice}")
        tracked = False
        for tool, keys in context.profiles.tracking_keys(item.resource):
            if dropped := [
                key for key in keys for entries in (item.labels, item.annotations) if entries.pop(key, 0)
            ]:
                tracked = True
                item.warn("gitops-untracked", f"it loses {listing(dropped)}, or {tool} could prune it")
        owned = dig(item.held, "metadata", "ownerReferences")
        if not tracked and not owned and (application := item.labels.get(_INSTANCE)) in self._applications:
            advice = f"If Argo CD tracks by label, change {_INSTANCE} with a rule"
            item.warn("gitops-tracked", f"Argo CD's Application {application} may prune it. {advice}")


def _generated_namespace(application_set: Obj) -> str:
    namespace = str(dig(application_set, "spec", "template", "spec", "destination", "namespace"))
    return namespace if "{{" in namespace else ""


def pin_release_name(item: Item, context: Context) -> None:
    """Gives a HelmRelease its old default name, which has the namespace in it, or Flux would install anew."""
    to, spec = context.spec.target_namespace, item.body.get("spec") or {}
    old, storage = spec.get("targetNamespace") or "", spec.get("storageNamespace")
    changes_name = to(old) != old and not spec.get("releaseName")
    if storage and to(storage) == storage and to(item.ref.namespace) != item.ref.namespace:
        if not changes_name:
            why = f"it keeps its records in {storage}, under the same name as the original's"
            item.warn("gitops-unscoped", f"{why}, so Flux would act on that release. Map {storage} too")
        return
    if not changes_name:
        return
    name = f"{old}-{item.ref.name}"
    if len(name) > 53:  # Helm's limit. Flux has shortened it, and its status shows how.
        name = next(iter(find(item.held, "status/history/*/name")), "")
    if name:
        spec["releaseName"] = name
