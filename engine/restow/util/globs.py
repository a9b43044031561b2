"""Globs with Velero's syntax: `*`, `**`, `?`, `[a-z]`, `[!a]`, `{a,b}` and `\\`."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import prod
from typing import cast

MAX_NESTING, MAX_ALTERNATIVES = 20, 256
_SPECIAL = re.compile(r"[*?[\]{}\\]")
_TOKEN = re.compile(r"\\.|\*+|\[[^\]]+\]|.", re.DOTALL)


@lru_cache(maxsize=1024)
def compile_glob(pattern: str, separator: str = "") -> re.Pattern[str]:
    """Returns a pattern for `fullmatch`, or raises ValueError. Only `**` crosses the separator."""
    expression = _expression_of(pattern, separator)
    try:
        compiled = re.compile(expression)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a valid glob: {error.msg}") from None
    return _in_linear_time(expression) if pattern.count("*") + pattern.count("{") > 2 else compiled


def checked_glob(pattern: str) -> str:
    """Returns a valid glob, or raises ValueError. Only a range needs the slow compilation to tell."""
    if "[" in pattern:
        compile_glob(pattern)
    elif not is_literal(pattern):
        _expression_of(pattern, "")
    return pattern


def _expression_of(pattern: str, separator: str) -> str:
    parts, depth = [], 0
    for token in _TOKEN.findall(pattern):
        depth += (token == "{") - (token == "}")
        if depth > MAX_NESTING:
            raise ValueError(f"a glob's braces may be nested {MAX_NESTING} deep at most")
        if depth < 0 or token in ("[", "]", "[!]", "\\"):
            raise ValueError(f"{pattern!r} is not a valid glob: stray {token!r}")
        parts.append(_translate(token, separator, in_braces=depth > 0))
    if depth:
        raise ValueError(f"{pattern!r} is not a valid glob: '{{' is never closed")
    return f"(?s:{''.join(parts)})"


def _in_linear_time(expression: str) -> re.Pattern[str]:
    import re2  # Slower for the usual patterns, but it never backtracks.

    return cast(re.Pattern[str], re2.compile(expression))


@lru_cache(maxsize=1024)
def _translate(token: str, separator: str, in_braces: bool) -> str:
    any_char = f"[^{re.escape(separator)}]" if separator else "."
    if token.startswith("**"):
        return ".*"
    if token.startswith("["):
        ranges = re.findall(r"(.)(?:-(.))?", token[1:-1].removeprefix("!"), re.DOTALL)
        members = "".join("-".join(map(re.escape, filter(None, ends))) for ends in ranges)
        return f"[^{members}]" if token[1] == "!" else f"[{members}]"
    special = {"*": f"{any_char}*", "?": any_char, "{": "(?:", "}": ")", ",": "|" if in_braces else ","}
    return special.get(token) or re.escape(token[-1])


def expand_braces(pattern: str) -> list[str]:
    """Returns one text for each alternative in a valid glob's braces, as a shell does."""
    if not (found := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    if prod(each.count(",") + 1 for each in re.findall(r"\{[^{]*", pattern)) > MAX_ALTERNATIVES:
        raise ValueError(f"braces may give {MAX_ALTERNATIVES} alternatives at most")
    texts = (pattern[: found.start()] + each.strip() + pattern[found.end() :] for each in found[1].split(","))
    return list(dict.fromkeys(each for text in texts for each in expand_braces(text)))


def is_literal(pattern: str) -> bool:
    return not _SPECIAL.search(pattern)


def glob_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Returns a function that tells whether a text matches any of the patterns. Keep it to use it often."""
    patterns = set(patterns)
    names = {*filter(is_literal, patterns)}
    globs = list(map(compile_glob, patterns - names))
    if len(plain := [glob.pattern for glob in globs if isinstance(glob, re.Pattern)]) > 1:
        globs = [re.compile("|".join(plain)), *(glob for glob in globs if not isinstance(glob, re.Pattern))]
    if not globs:
        return names.__contains__
    if len(globs) == 1:
        fullmatch = globs[0].fullmatch
        return lambda text: text in names or fullmatch(text) is not None
    return lambda text: text in names or any(glob.fullmatch(text) for glob in globs)


_cached_matcher = lru_cache(maxsize=4096)(glob_matcher)  # By the whole list, so that no list is too long.


def matches(pattern: str, text: str) -> bool:
    """Tells whether a glob matches. It is compiled only if the text has its literal start and end."""
    start, end = _literal_ends(pattern)
    return text.startswith(start) and text.endswith(end) and matches_any((pattern,), text)


@lru_cache(maxsize=4096)
def _literal_ends(pattern: str) -> tuple[str, str]:
    parts = _SPECIAL.split(pattern)
    return parts[0], parts[-1]


def matches_any(patterns: tuple[str, ...], *texts: str) -> bool:
    return any(map(_cached_matcher(patterns), texts))
