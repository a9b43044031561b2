"""Gives a Pod its hooks, and warns of those that no restored Pod gets."""

from copy import deepcopy
from typing import Any

from restow import kinds, velero
from restow.sdk import Action, Context, Item, Obj, Ref, Role, Task, dig, find
from restow_actions.hooks.definitions import exec_hooks, init_hooks
from restow_actions.hooks.paused import LeftHooks, ResumedHooks, is_paused
from restow_actions.hooks.progress import Progress, replace_progress
from restow_actions.hooks.running import PodHooks
from restow_actions.related import AS_IT_WAS, controller_of


class Hooks(Action):
    """Adds init hooks to Pods, and runs exec hooks in them once they have started."""

    name = velero.HOOKS_ACTION
    role = Role.HOOKS
    resources = kinds.PAUSABLE  # A paused workload keeps the hooks of its Pods.
    restore_only = True
    stateless = True

    def idle(self, context: Context) -> str | None:
        return AS_IT_WAS if context.undo_of and not context.spec.hooks.resources else None

    def prepare(self, context: Context) -> None:
        self._left = LeftHooks(context)

    def ignores(self, ref: Ref, saved: Obj, text: bytes, context: Context) -> bool:
        return ref.resource != kinds.PODS and not dig(saved, "metadata", "labels", velero.HOOKS_LEFT)

    def apply(self, item: Item, context: Context) -> None:
        if item.resource == kinds.PODS:
            self._give_hooks(item, context)
        self._left.keep_with(item)

    def resume(self, workload: Item, context: Context) -> None:
        """Runs the hooks that a live workload has left. `restow resume` calls this."""
        workload.tasks.append(Task(ResumedHooks(workload, context).poll))

    def finish(self, context: Context) -> None:
        _warn_of_unmatched(context)

    def _give_hooks(self, pod: Item, context: Context) -> None:
        replace_progress(pod, {})  # Those of the restore that once made this Pod.
        inits, execs = init_hooks(pod, context), exec_hooks(pod, context)
        added = {each["name"]: deepcopy(each) for hook in inits for each in hook.init_containers}
        if added:
            own = [each for each in find(pod.body, "spec/initContainers/*") if each.get("name") not in added]
            pod.body["spec"]["initContainers"] = [*added.values(), *own]
        if dig(pod.held, "status", "phase") in ("Succeeded", "Failed") and _skips_finished(context):
            return  # This is only a trial of whether rules would keep it.
        note_matches(pod, context)
        if context.mode.preview and execs:
            pod.warn("hook-not-run", "only a real restore runs its exec hooks")
        if is_paused(pod, context):
            self._left.leave(pod, execs)
        elif inits or execs:
            hooks = PodHooks(pod, inits, execs, Progress(pod, execs, context), context)
            pod.conditions.append(hooks.mark)  # By then, rules have given the Pod its last name.
            pod.tasks.append(Task(hooks.poll))


def _skips_finished(context: Context) -> bool:
    return "finished" not in context.spec.disabled_actions


def note_matches(pod: Item, context: Context) -> None:
    if context.spec.hooks.resources:
        _shared(context, "seen").add(pod.ref)
        _shared(context, "matched").update(_selecting(pod.ref, pod.labels, context))


def _warn_of_unmatched(context: Context) -> None:
    groups, matched = context.spec.hooks.resources, _shared(context, "matched")
    if not (unmatched := {place for place, group in enumerate(groups) if group.post_hooks} - matched):
        return
    meant: dict[int, list[Ref]] = {place: [] for place in sorted(unmatched)}
    for ref in sorted({*context.saved_refs(kinds.PODS)} - _shared(context, "seen")):
        for place in unmatched & _selecting(
            ref, dig(context.saved(ref), "metadata", "labels") or {}, context
        ):
            meant[place].append(ref)
    for place, pods in meant.items():
        name = f"the hook {groups[place].name!r}" if groups[place].name else f"hooks.resources[{place}]"
        if any(map(context.restores, pods)):  # By the run that this one carries on.
            continue
        if not pods:
            advice = "Its namespaces and labels are those of the target, after any mapping"
            context.warn("hook-unmatched", f"{name} matches no Pod of the backup. {advice}")
        elif wanted := [pod for pod in pods if _is_of_a_selected_workload(pod, context)]:
            context.warn(
                "hook-unmatched", f"{name} matches only Pods that were left out, such as {wanted[0]}"
            )
        else:
            context.warn("hook-not-run", f"{name} is for workloads that the filters leave out")


def _selecting(pod: Ref, labels: dict[str, str], context: Context) -> set[int]:
    namespace = context.spec.target_namespace(pod.namespace)
    groups = enumerate(context.spec.hooks.resources)
    return {place for place, group in groups if group.selects(namespace, labels)}


def _is_of_a_selected_workload(pod: Ref, context: Context) -> bool:
    chain = [pod]
    while (owner := controller_of(context.saved(chain[-1]), pod.namespace, context)) and owner not in chain:
        chain.append(owner)
    return any(map(context.selects, chain))


def _shared(context: Context, key: str) -> set[Any]:
    return context.mapped.setdefault(f"hooks: {key}", set())
