"""Reads the commands and the output that a page of the manual shows."""

import re

from support.runs import ROOT

_VARYING = r"\d+\.\d s|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def blocks(page, language):
    text = (ROOT / page).read_text().replace("\\\n", "")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def sessions(page):
    """Returns each command of the page's `console` blocks, without `restow`, and the output below it."""
    parts = re.split(r"^\$ restow ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    return [tuple(part.split("\n", 1)) for part in parts]


def assert_shows(shown, printed):
    """Each line that is shown, other than `...`, was printed in that order. Times and UIDs may differ."""
    lines = iter(re.sub(_VARYING, "N", printed).splitlines())
    for line in re.sub(_VARYING, "N", shown).splitlines():
        assert line in ("", "...") or line in lines, f"{line!r} is not in:\n{printed}"
