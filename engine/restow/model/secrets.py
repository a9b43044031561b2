"""Keeps the values of Secrets out of messages and diffs."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from restow.model.objects import Obj
from restow.model.result import Change

HIDDEN = "(hidden)"
# Annotations are hidden too: kubectl and others keep a copy of the whole object there.
_SENSITIVE = re.compile(r"/(data|stringData)(/|$)|/metadata(/annotations(/|$)|$)|$")
_BYTES = re.compile(r"""\bb(['"])(\\.|(?!\1).)*(\1|$)""")  # As Python prints them.
_SHORTEST = 4  # Shorter values match too much of an ordinary sentence.


def is_secret(body: Obj) -> bool:
    return body.get("kind") == "Secret"


def describe(error: BaseException, resource: str = "") -> str:
    """An unexpected exception in words. It may quote a Secret in any form, so there it is only the type."""
    text = HIDDEN if resource == "secrets" else _BYTES.sub(HIDDEN, str(error))
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def redact(text: str, *secrets: Obj) -> str:
    """`text` without any value of these Secrets, encoded or not."""
    # Old API servers quote the bytes around a decoding error, cut anywhere.
    text = re.sub(r", error found in #\d+ byte of .*", "", text, flags=re.DOTALL)
    text = _BYTES.sub(HIDDEN, text)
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
            data = _decoded(value)
            texts = (data.decode(errors=way) for way in ("replace", "ignore", "backslashreplace"))
            encoded = base64.b64encode(value.encode()).decode()
            for spelling in {value, encoded, data.hex(), data.decode("latin-1"), *texts}:
                yield from (spelling.strip(), repr(spelling)[1:-1], *map(str.strip, spelling.splitlines()))


def _decoded(value: str) -> bytes:
    try:
        return base64.b64decode(value)
    except ValueError:
        return b""


def mask(change: Change, *secrets: Obj) -> Change:
    """A rule may have copied a value to any other field."""
    shown = json.dumps([change.before, change.after], ensure_ascii=False)
    if not _SENSITIVE.match(change.path) and redact(shown, *secrets) == shown:
        return change
    return change._replace(before=_hide(change.before), after=_hide(change.after))


def _hide(value: Any) -> Any:
    return None if value is None else HIDDEN
