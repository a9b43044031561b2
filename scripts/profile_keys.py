"""Writes the end of docs/profiles.md from the descriptions in docs/profile.schema.json."""

import json
import textwrap
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/profiles.md"
MARK = "<!-- scripts/profile_keys.py makes the rest of this page from profile.schema.json. -->\n"
HEADINGS = {
    "ResourceProfile": "The keys of a resource",
    "Clone": "The keys of a clone",
    "When": "The keys of a test",
}


def text() -> str:
    definitions = json.loads(PAGE.with_name("profile.schema.json").read_text())["$defs"]
    lines = [PAGE.read_text().partition(MARK)[0] + MARK]
    for name, heading in HEADINGS.items():
        lines += f"## {heading}", ""
        for key, facts in definitions[name]["properties"].items():
            entry = " ".join(f"- `{key}`: {facts['description']}".split())
            lines.append(textwrap.fill(entry, 120, break_on_hyphens=False, subsequent_indent="  "))
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(text())
