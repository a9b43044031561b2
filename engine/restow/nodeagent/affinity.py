"""Node selector terms: made from `loadAffinity`, and tested against nodes as the scheduler does."""

import operator
import re
from collections.abc import Mapping, Sequence

from restow.kinds.paths import dig, find
from restow.model.objects import Obj
from restow.nodeagent.installation import MinVersion, Version
from restow.nodeagent.sources import labels_of, name_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}


def requirement(key: str, operator: str, *values: str) -> Obj:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def requirements_of(labels: Mapping[str, str] | None) -> list[Obj]:
    return [requirement(key, "In", value) for key, value in (labels or {}).items()]


def terms_of(entry: Obj, version: Version) -> list[Obj]:
    """For a while, an entry that asked for nothing became an empty term, which no node matches."""
    selector = entry.get("nodeSelector")
    asked = requirements_of(dig(selector, "matchLabels")) + find(selector, "matchExpressions/*")
    if asked:
        return [{"matchExpressions": asked}]
    return [{}] if MinVersion.CONFIG_FLAGS <= version < MinVersion.TOPOLOGY else []


def narrowed(terms: Sequence[Obj], asked: Sequence[Obj]) -> list[Obj]:
    """Terms are alternatives, so each one gets the requirements."""
    if not asked:
        return list(terms)
    return [
        term | {"matchExpressions": [*find(term, "matchExpressions/*"), *asked]} for term in terms or [{}]
    ]


def to_affinity(terms: Sequence[Obj]) -> Obj | None:
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}} if terms else None


def mismatch(terms: Sequence[Obj], node: Obj) -> str:
    """Why the node matches none of the terms. Empty if it matches one, or if there are none."""
    faults = [_unmet(term, node) for term in terms]
    return ", or ".join(dict.fromkeys(faults)) if all(faults) else ""


def _unmet(term: Obj, node: Obj) -> str:
    facts = {"matchExpressions": labels_of(node), "matchFields": {"metadata.name": name_of(node)}}
    asked = [(each, facts[kind].get(each.get("key"))) for kind in facts for each in find(term, f"{kind}/*")]
    if not asked:
        return "an empty term, which matches no node"
    return " and ".join(_describe(each, value) for each, value in asked if not _holds(each, value))


def _holds(asked: Obj, value: str | None) -> bool:
    how, values = asked.get("operator"), asked.get("values") or []
    if how in _COMPARISONS:
        numbers = [int(text) for text in (value or "", *values) if re.fullmatch(r"[-+]?[0-9]+", text)]
        return len(numbers) == len(values) + 1 == 2 and bool(_COMPARISONS[how](*numbers))
    found = value in values if how in ("In", "NotIn") else value is not None
    return found == (how in ("In", "Exists"))


def _describe(asked: Obj, value: str | None) -> str:
    values = f" [{', '.join(asked['values'])}]" if asked.get("values") else ""
    found = "none" if value is None else repr(value)
    return f"{asked.get('key')} {asked.get('operator')}{values} (it has {found})"
