"""Reads the flags of Velero's server and node agent from their containers."""

import re

from restow.kinds.paths import dig, find
from restow.model.objects import Obj


def flag_of(container: Obj, name: str) -> str:
    """Returns a flag's last value, with each `$(VARIABLE)` that has a plain value filled in."""
    line = " ".join(map(str, find(container, "command/*") + find(container, "args/*")))
    values = re.findall(rf"""(?<!\S)--{name}(?:=|\s+(?!--))["']?([^\s"']*)""", line)
    variables = {dig(entry, "name"): dig(entry, "value") for entry in find(container, "env/*")}
    last = values[-1] if values else ""
    return re.sub(r"\$\((\w+)\)", lambda found: str(variables.get(found[1]) or found[0]), last)
