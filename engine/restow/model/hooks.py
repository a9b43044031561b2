"""Restore hooks, as a Velero Restore gives them. A duration of zero means that none was given."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from restow.model.objects import Obj
from restow.model.selectors import LabelSelector
from restow.util.documents import Model
from restow.util.globs import matches_any
from restow.util.syntax import Duration, Globs, from_text

HOOKS_ACTION = "hooks"
HOOKS_PENDING = "restow.io/hooks-pending"  # Annotates a Pod, with the restore's name, until its hooks end.
# Labels a paused workload with the UID of the Secret that holds its exec hooks, until those have ended.
HOOKS_LEFT = "restow.io/hooks-left"


def _container(container: Obj) -> Obj:
    for key in ("name", "image"):
        if not container.get(key) or not isinstance(container[key], str):
            raise ValueError(f"an init container needs its {key}")
    return container


class InitHook(Model):
    init_containers: tuple[Annotated[Obj, AfterValidator(_container)], ...] = Field(min_length=1)
    timeout: Duration = 0


class ExecHook(Model):
    command: tuple[str, ...] = Field(min_length=1)
    container: str = ""
    on_error: Annotated[Literal["Continue", "Fail"], from_text(lambda text: text.title() or "Fail")] = "Fail"
    exec_timeout: Duration = 0
    wait_timeout: Duration = 0
    wait_for_ready: bool = False


class PostHook(Model):
    """One entry of `postHooks`: an init hook or an exec hook."""

    init: InitHook | None = None
    exec: ExecHook | None = None

    @model_validator(mode="after")
    def _is_a_hook(self) -> Self:
        if not self.init and not self.exec:
            raise ValueError("a hook needs init or exec")
        return self


class PodHooks(Model):
    """The hooks of some Pods."""

    name: str = ""
    included_namespaces: Globs = ()
    excluded_namespaces: Globs = ()
    included_resources: Globs = ()
    excluded_resources: Globs = ()
    label_selector: LabelSelector | None = None
    post_hooks: tuple[PostHook, ...] = ()

    def selects(self, namespace: str, labels: Mapping[str, str]) -> bool:
        """Tells whether the hooks are for a Pod with these labels, in this namespace of the target."""
        return self.covers(namespace) and (not self.label_selector or self.label_selector.matches(labels))

    def covers(self, namespace: str) -> bool:
        is_included = matches_any(self.included_namespaces or ("*",), namespace)
        return is_included and not matches_any(self.excluded_namespaces, namespace)


class Hooks(Model):
    resources: tuple[PodHooks, ...] = ()
