"""Gives a Pod its hooks."""

from copy import deepcopy

from restow.sdk import Action, Context, Item, Task, find, kinds, velero
from restow_actions.hooks.progress import replace_marks
from restow_actions.hooks.running import PodHooks
from restow_actions.hooks.sources import exec_hooks, init_hooks


class Hooks(Action):
    """Adds init hooks to Pods, and runs exec hooks in them once they have started."""

    name = velero.HOOKS_ACTION
    resources = (kinds.PODS,)
    restore_only = True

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
