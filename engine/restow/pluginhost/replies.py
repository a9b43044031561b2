"""Takes in what a plugin sends back: objects that may be anything, and words that may hold secrets."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from restow import kinds
from restow.model import secrets
from restow.model.errors import ItemError
from restow.model.objects import Obj, loads, shape_fault
from restow.pluginhost.binary import PluginFault
from restow.sdk import Context, Item


def object_from(data: bytes, plugin: str) -> Obj:
    try:
        obj: Obj = loads(data)
    except ValueError:
        raise ItemError("plugin-error", f"the plugin {plugin} returned something that is not JSON") from None
    if fault := shape_fault(obj):
        raise ItemError("plugin-error", f"the plugin {plugin} returned an unusable object: {fault}")
    return obj


def take_server_fields(obj: Obj) -> Obj:
    """Removes the metadata that a server assigns, and gives what is more than a Go type's zero value."""
    taken = {key: obj["metadata"].pop(key) for key in kinds.SERVER_METADATA if key in obj["metadata"]}
    return {key: value for key, value in taken.items() if value}


class Censor:
    """Go may spell a value in any way, such as `[104 105]`, so nothing said about a Secret is passed on."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._secrets_in = lru_cache(maxsize=4)(self._read_secrets)

    def cleared(self, summary: str, words: str, item: Item) -> str:
        if not words:
            return summary
        if item.resource == kinds.SECRETS:
            return f"{summary} (its words are left out, as they may quote the Secret)"
        # A plugin may have looked up a Secret that the item names.
        return f"{summary}: {secrets.redact(words, *self._secrets_in(item.ref.namespace))[:1000]}"

    @contextmanager
    def watching(self, item: Item) -> Iterator[None]:
        try:
            yield
        except PluginFault as fault:
            raise ItemError(fault.reason, self.cleared(fault.summary, fault.words, item)) from None

    def _read_secrets(self, namespace: str) -> list[Obj]:
        refs = (ref for ref in self._context.saved_refs(kinds.SECRETS) if ref.namespace == namespace)
        return list(filter(None, map(self._context.saved, refs)))
