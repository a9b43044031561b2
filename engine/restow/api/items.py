"""Objects one at a time, for callers that have no backup to hand over."""

from collections.abc import Collection
from functools import partial

from restow.api.runs import DEFAULT_VERSION
from restow.model.errors import ItemError, ItemSkipped, RestowError
from restow.model.objects import Obj, Ref, dumps, loads, shape_fault
from restow.model.plan import Mode
from restow.model.result import Outcome, Result
from restow.model.spec import RestoreSpec
from restow.run.chain import Chain, ItemProgress
from restow.run.context import RunContext
from restow.run.pipeline import make_item
from restow.run.registry import prepared_pipeline
from restow.run.target import Written
from restow.sdk import Role
from restow.targets.offline import NullTarget, OfflineTarget, parse_version


class ItemTransformer:
    """Runs the actions that a transform to a tarball would, so the object keeps its status, UID and owners.

    With `ready`, it runs those of a transform to YAML, and the object is ready to be created. `roles`
    limits them. A `target` takes the place of `target_version`. The spec's filters do not apply.
    `transform` may be called from several threads.
    """

    def __init__(
        self,
        spec: RestoreSpec,
        *,
        target_version: str = DEFAULT_VERSION,
        target: OfflineTarget | None = None,
        ready: bool = False,
        roles: Collection[Role] = tuple(Role),
        diff: bool = False,
    ) -> None:
        self._target, self._ready = target or NullTarget(parse_version(target_version)), ready
        self._target.mode = Mode.MANIFESTS if ready else Mode.TARBALL
        context = RunContext.without_plan(spec, self._target)
        self._target.begin(context)
        self._pipeline, self._chain = prepared_pipeline(context, *roles), Chain(context, diff)

    def transform(self, obj: Obj, resource: str = "", saved: Obj | None = None) -> tuple[Result, Obj | None]:
        """The result, and the new object unless it was skipped or failed.

        `resource` is the `plural.group` of a custom kind whose plural is irregular. `saved` is the backup's
        copy, if `obj` has been changed since.
        """
        if fault := shape_fault(obj):
            raise RestowError(f"this is not a Kubernetes object: {fault}")
        ref = Ref(
            resource or self._target.catalog.guess_resource(obj["apiVersion"], obj["kind"]),
            obj["metadata"].get("namespace") or "",
            obj["metadata"]["name"],
        )
        progress = ItemProgress(ref)
        try:
            text = dumps(obj)
            if self._is_unchanged(ref, obj, text):
                return Result(*ref, Outcome.WRITTEN, api_version=obj["apiVersion"], kind=obj["kind"]), obj
            item = make_item(ref, partial(loads, text))
            if saved:
                item.original = partial(loads, dumps(saved))
            self._chain.run(progress, item)
        except (ItemError, ItemSkipped) as ending:
            progress.ending = ending
            return self._chain.result(progress), None
        progress.written = Written(Outcome.WRITTEN, self._target.destination_of(item))
        return self._chain.result(progress), item.body if self._ready else item.whole()

    def _is_unchanged(self, ref: Ref, obj: Obj, text: bytes) -> bool:
        stays = not self._ready and self._target.stays(ref.resource, obj["apiVersion"], obj["kind"])
        return stays and self._pipeline.first_to_act(ref, obj, text) is None
