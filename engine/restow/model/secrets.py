"""Keeps the values of Secrets out of messages and diffs."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from restow.model.objects import Obj
from restow.model.result import Change

HIDDEN = "(hidden)"
# Annotations are hidden too: kubectl and others keep a copy of the whole object there.
_SENSITIVE = re.compile(r"/(data|stringData)(/|$)|/metadata(/annotations(/|$)|$)|$")
_SHORTEST = 4  # Shorter values match too much of an ordinary sentence.


def is_secret(body: Obj) -> bool:
    return body.get("kind") == "Secret"


def redact(text: str, *secrets: Obj) -> str:
    """`text` without any value of these Secrets, encoded or not."""
    # Old API servers quote the bytes around a decoding error, cut anywhere.
    text = re.sub(r", error found in #\d+ byte of .*", "", text, flags=re.DOTALL)
    # To hide the Secret's own name would tell that it is one of the values.
    public = {secret["metadata"].get(key) for secret in secrets[:1] for key in ("name", "namespace")}
    values = {value for secret in secrets for value in _values(secret)} - public
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, HIDDEN)
    return text


def _values(secret: Obj) -> Iterator[str]:
    for field in ("data", "stringData"):
        values = secret.get(field) or {}
        for value in map(str, values.values() if isinstance(values, dict) else [values]):
            for spelling in (value, _decoded(value), base64.b64encode(value.encode()).decode()):
                yield from (spelling.strip(), repr(spelling)[1:-1])


def _decoded(value: str) -> str:
    try:
        return base64.b64decode(value).decode()
    except ValueError:
        return ""


def mask(change: Change) -> Change:
    if not _SENSITIVE.match(change.path):
        return change
    return change._replace(before=_hide(change.before), after=_hide(change.after))


def _hide(value: Any) -> Any:
    return None if value is None else HIDDEN
