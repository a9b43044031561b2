"""Text for a terminal."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Names and messages come from backups and servers. Nothing in them may hide, turn or forge text."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def cut(text: str, most: int, start: int = 0) -> str:
    """A stretch of a text, which says how much is missing on each side."""
    rest = len(text) - start - most
    head = f"[{counted(start, 'character')} cut] …" if start else ""
    tail = f"… [{counted(rest, 'character')} cut]" if rest > 0 else ""
    return head + text[start : start + most] + tail


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(rows: Iterable[Sequence[object]], indent: str = "") -> list[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
