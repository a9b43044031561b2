"""Gives a Pod its hooks. One in its annotations replaces all of that type in the restore's spec."""

from contextlib import suppress
from copy import deepcopy
from hashlib import sha256

from restow.sdk import Action, Context, Item, Task, dumps, find, kinds, loads, parse_duration, velero
from restow_actions.hooks.progress import replace_marks
from restow_actions.hooks.running import PodHooks

_INIT, _EXEC = "init.hook.restore.velero.io/", "post.hook.restore.velero.io/"
_TRUE, _FALSE = ("1", "t", "true"), ("", "0", "f", "false")


class Hooks(Action):
    """Adds init hooks to Pods, and runs exec hooks in them once they have started."""

    name = velero.HOOKS_ACTION
    resources = (kinds.PODS,)
    restore_only = True
    stateless = True

    def apply(self, item: Item, context: Context) -> None:
        replace_marks(item, {})  # Those of the restore that once made this Pod.
        inits, execs = init_hooks(item, context), exec_hooks(item, context)
        added = {each["name"]: deepcopy(each) for hook in inits for each in hook.init_containers}
        if added:
            own = [each for each in find(item.body, "spec/initContainers/*") if each.get("name") not in added]
            item.body["spec"]["initContainers"] = [*added.values(), *own]
        if context.preview and execs:
            item.warn("hook-not-run", "only a real restore runs its exec hooks")
        if inits or execs:
            hooks = PodHooks(item, inits, execs, context)
            item.conditions.append(hooks.mark)  # By then, rules have given the Pod its last name.
            item.tasks.append(Task(hooks.poll))


def has_hooks(pod: Item, context: Context) -> bool:
    annotated = any(pod.annotations.get(key) for key in (f"{_INIT}container-image", f"{_EXEC}command"))
    return annotated or bool(_of_the_spec(pod, context))


def init_hooks(pod: Item, context: Context) -> list[velero.InitHook]:
    if not (image := pod.annotations.get(f"{_INIT}container-image")):
        return [hook.init for hook in _of_the_spec(pod, context) if hook.init]
    container = {"image": image} | ({"command": command} if (command := _command(pod, _INIT)) else {})
    # Not at random: a Pod that was restored before has this container, and must not get a second.
    name = pod.annotations.get(f"{_INIT}container-name") or (
        f"velero-restore-init-{sha256(dumps(container)).hexdigest()[:8]}"
    )
    timeout = _duration(pod, f"{_INIT}timeout")
    return [velero.InitHook(init_containers=({"name": name, **container},), timeout=timeout)]


def exec_hooks(pod: Item, context: Context) -> list[velero.ExecHook]:
    if not (command := _command(pod, _EXEC)):
        return [hook.exec for hook in _of_the_spec(pod, context) if hook.exec]
    hook = velero.ExecHook(
        command=tuple(command),
        container=pod.annotations.get(f"{_EXEC}container", ""),
        on_error="Fail" if _choice(pod, f"{_EXEC}on-error", ("fail",), ("", "continue")) else "Continue",
        exec_timeout=_duration(pod, f"{_EXEC}exec-timeout"),
        wait_timeout=_duration(pod, f"{_EXEC}wait-timeout"),
        wait_for_ready=_choice(pod, f"{_EXEC}wait-for-ready", _TRUE, _FALSE),
    )
    return [hook]


def _of_the_spec(pod: Item, context: Context) -> list[velero.PostHook]:
    namespace = context.spec.target_namespace(pod.ref.namespace)
    groups = (group for group in context.spec.hooks.resources if group.selects(namespace, pod.labels))
    return [hook for group in groups for hook in group.post_hooks]


def _command(pod: Item, prefix: str) -> list[str]:
    """A JSON list, or else one word: there is no shell to split it."""
    text = pod.annotations.get(f"{prefix}command", "")
    if text.startswith("["):
        with suppress(ValueError):
            words = loads(text.encode())
            if all(isinstance(word, str) for word in words):
                return list(words)
        pod.warn("hook-invalid", f"{prefix}command is no JSON list of strings, so it is taken as one word")
    return [text] if text else []


def _duration(pod: Item, key: str) -> float:
    try:
        return parse_duration(pod.annotations.get(key) or "0")
    except ValueError as error:
        pod.warn("hook-invalid", f"{key} is ignored: {error}")
        return 0


def _choice(pod: Item, key: str, yes: tuple[str, ...], no: tuple[str, ...]) -> bool:
    text = pod.annotations.get(key, "")
    if text.lower() not in yes + no:
        pod.warn("hook-invalid", f"{key} is ignored: {text!r} is neither {yes[-1]} nor {no[-1]}")
    return text.lower() in yes
