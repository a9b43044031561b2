"""Writes docs/codes.md from the table of codes."""

import textwrap
from pathlib import Path

import restow
from restow.model.codes import Level

PAGE = Path(__file__).parents[1] / "docs/codes.md"
INTRODUCTION = """\
# Index of codes

<!-- scripts/codes.py makes this page from engine/restow/model/codes.toml. -->

Every warning has a code, and so does the reason for every [result](results.md). This page lists the codes by
their [level](results.md#levels). To learn what one means and what to do about it, ask restow:

```console
$ restow explain {0.name}
{1}
```

`restow explain` alone prints them all. You can also search [their text](../engine/restow/model/codes.toml).
"""


def text() -> str:
    codes, (example,) = restow.explain(), restow.explain("held-back")
    entry = f"{example.name}: {example.level}\n{example.meaning}\n{example.remedy}"
    lines = [INTRODUCTION.format(example, entry)]
    for level in Level:
        names = ", ".join(f"`{code.name}`" for code in codes if code.level is level)
        lines += f"## {level.capitalize()}", "", textwrap.fill(names, 120, break_on_hyphens=False), ""
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(text())
