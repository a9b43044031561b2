"""Regular expressions and replacement templates with Go's syntax."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import re2

_REFERENCE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")


@lru_cache(maxsize=1024)
def compile_regex(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        # What follows the colon quotes the pattern, which may spell out a secret.
        problem = error.args[0].decode(errors="replace").partition(": ")[0]
        raise ValueError(f"not a valid regular expression (RE2 syntax): {problem}") from None


@lru_cache(maxsize=1024)
def replacer(pattern: str, template: str) -> Callable[[str], str | None]:
    """A function that replaces every match in a text, and gives None if there is none."""
    regex = compile_regex(pattern)
    groups = {str(number): number for number in range(regex.groups + 1)} | dict(regex.groupindex)
    if any(
        not dollar and (braced or bare) not in groups for dollar, braced, bare in _REFERENCE.findall(template)
    ):
        # Go would put nothing there, and reads `$1_old` as the group `1_old`.
        raise ValueError(
            "value refers to a group that pattern lacks; write ${1}x for $1 then x, and $$ for $"
        )

    def expand(match: Any) -> str:
        return _REFERENCE.sub(lambda ref: ref[1] or match[groups[ref[2] or ref[3]]] or "", template)

    def replace(text: str) -> str | None:
        pieces: list[str] = []
        done = 0
        for match in regex.finditer(text):
            if match.end() > done or not pieces:  # Go passes over an empty match right after another.
                pieces += [text[done : match.start()], expand(match)]
                done = match.end()
        return "".join(pieces) + text[done:] if pieces else None

    return replace
