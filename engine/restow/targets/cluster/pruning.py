"""Tells of what the server dropped from an object, or said about it."""

import re

from restow.kube.client import Reply
from restow.model.objects import Obj
from restow.sdk import Item
from restow.sdk.catalog import BUILT_IN
from restow.sdk.diff import is_zero, listing, missing
from restow.sdk.kinds import SECRETS
from restow.sdk.paths import dig

_UNKNOWN_FIELD = re.compile(r'unknown field "(.*)"')
_LIMIT_RANGER = "kubernetes.io/limit-ranger"
_WRITE_ONLY = {(SECRETS, "/stringData")}


def report_pruning(item: Item, sent: Obj, reply: Reply) -> None:
    """Goes by the reply itself: the server's warnings are capped, and old servers send none."""
    named = {found[1] for text in reply.warnings if (found := _UNKNOWN_FIELD.fullmatch(text))}
    unknown = {"/" + re.sub(r"\[(\d+)\]", r".\1", path).replace(".", "/") for path in named}
    content = {key: value for key, value in sent.items() if key != "status"}
    pruned = [
        path
        for path, value in missing(content, reply.body)
        if path in unknown or not _dropped_harmlessly(item.resource, path, value)
    ]
    if pruned:
        item.warn("fields-pruned", f"the server dropped {listing(pruned, most=50)}")
    limits = dig(reply.body, "metadata", "annotations", _LIMIT_RANGER)
    if limits and limits != dig(sent, "metadata", "annotations", _LIMIT_RANGER):
        item.warn("server-warning", limits)  # A Pod may be older than its namespace's LimitRange.
    for text in reply.warnings:
        if not _UNKNOWN_FIELD.fullmatch(text) and not (named and "warnings" in text):
            item.warn("server-warning", text)


def _dropped_harmlessly(resource: str, path: str, value: object) -> bool:
    typed = resource in BUILT_IN or path.startswith("/metadata/")
    return (typed and is_zero(value)) or (resource, path) in _WRITE_ONLY
