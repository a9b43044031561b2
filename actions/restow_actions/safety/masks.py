"""Values that a tool has masked are not the real ones, so they are not restored."""

import re
from collections.abc import Iterator
from typing import Any

from restow import kinds
from restow.kinds.paths import pointer
from restow.model.errors import listing
from restow.model.secrets import entries_of
from restow.sdk import Action, Context, Item, Role
from restow_actions.related import destination_of, refuse

# These may stand in any part of any text.
_MASK = re.compile(
    r"\*\*\*(HIDDEN|TOKEN_\w+)\*\*\*"  # troubleshoot.sh
    r"|x-(ipv4|ipv6|mac)-\d{10}-x|domain\d{10}\b"  # must-gather-clean
    r"|ENC\[AES256_GCM,data:"  # SOPS
    r"|\((?<!\w \()hidden(, changed)?\)"  # restow, but not a remark in a sentence
)
# These take the place of a Secret's whole value: in a must-gather, in kubectl's and Argo CD's diffs, by hand.
_WHOLE_MASK = re.compile(r"\d+ bytes long|\*{3,}( \((before|after)\))?|\+{8,}|[<\[*]*redacted[>\]*]*", re.I)
_REDACTED = re.compile(r'REDACTED|(\{"auths":)?\{"REDACTED":\{\}\}\}?')  # By --redact.


class MaskedValues(Action):
    """Fails an object of a dump that has a mask such as ***HIDDEN*** in place of a value."""

    name = "masked-values"
    role = Role.GUARD
    stateless = True

    def configure(self, context: Context) -> None:
        self.resources = () if context.from_dump else (kinds.SECRETS,)

    def idle(self, context: Context) -> str | None:
        has_use = context.from_dump or (_is_lasting(context) and not context.undo_of)
        return None if has_use else "the backup is not a dump"

    def apply(self, item: Item, context: Context) -> None:
        is_secret = item.resource == kinds.SECRETS
        masked = _masked_keys(item, context) if is_secret else []
        if not (masked := masked or [*(_masked_paths(item) if context.from_dump else ())]):
            return
        message = f"it has a mask in place of the value of {listing(masked)}"
        if context.policy_for(item.resource) == "none" and context.live(destination_of(item, context)):
            item.skip("exists", f"{message}, and the live object stays as it is")
        if is_secret and "value-masked" in context.spec.allow:
            item.skip("value-masked", message)
        refuse(item, "value-masked", message, context)


def _is_lasting(context: Context) -> bool:
    """A copy that --redact wrote is there to be transformed and rehearsed."""
    return context.mode.online and not context.mode.rehearsal


def _masked_keys(secret: Item, context: Context) -> list[str]:
    def is_mask(value: str) -> bool:
        if _REDACTED.fullmatch(value):
            return _is_lasting(context)
        return context.from_dump and bool(_MASK.search(value) or _WHOLE_MASK.fullmatch(value.strip()))

    # A mask may be in base64 or in place of it.
    entries = entries_of({key: secret.body.get(key) for key in ("data", "stringData")}, is_secret=True)
    plain = entries_of({"stringData": secret.body.get("data")}, is_secret=True)
    return sorted({key for key, value in (*entries, *plain) if is_mask(value)})


def _masked_paths(item: Item) -> Iterator[str]:
    ignored = kinds.LAST_APPLIED, "managedFields", *(["description"] if item.resource == kinds.CRDS else ())

    def walk(value: Any, *steps: str) -> Iterator[str]:
        if isinstance(value, dict | list):
            for key, child in value.items() if isinstance(value, dict) else enumerate(value):
                if key not in ignored:
                    yield from walk(key if _MASK.search(str(key)) else child, *steps, str(key))
        elif isinstance(value, str) and _MASK.search(value):
            yield pointer(steps)

    return walk(item.body)
