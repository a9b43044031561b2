"""Regular expressions that people write. They have Go's syntax, RE2, and so never backtrack."""

from typing import Annotated, Any

import re2
from pydantic import AfterValidator


def compile_regex(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        # What follows the colon quotes the pattern, which may spell out a secret.
        problem = error.args[0].decode(errors="replace").partition(": ")[0]
        raise ValueError(f"not a valid regular expression (RE2 syntax): {problem}") from None


def _regex(pattern: str) -> str:
    compile_regex(pattern)
    return pattern


Regex = Annotated[str, AfterValidator(_regex)]
