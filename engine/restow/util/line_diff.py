"""Compares long lists as difflib does, without its quadratic time where they differ in many places."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from functools import cached_property
from typing import Any


class Matcher(SequenceMatcher[Any]):
    """Finds the same blocks as SequenceMatcher, for one pair of lists and without `isjunk`.

    That takes the longest run of equal elements, and then searches all that lies before it and after it.
    No run there can be longer, so this one stops at the first that is as long.
    """

    a: Sequence[Any]
    b: Sequence[Any]
    b2j: dict[Any, list[int]]  # Where `b` has each element, but for those that it has very often.

    @cached_property
    def _limits(self) -> dict[tuple[int, int, int, int], int]:
        """The longest run that there can be in each range which is yet to be searched."""
        return {}

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        a, b = self.a, self.b
        ahi, bhi = len(a) if ahi is None else ahi, len(b) if bhi is None else bhi
        i, j, longest = self._longest_run(alo, ahi, blo, bhi)
        before = _count_equal(a, range(i - 1, alo - 1, -1), b, range(j - 1, blo - 1, -1))
        after = _count_equal(a, range(i + longest, ahi), b, range(j + longest, bhi))
        i, j, size = i - before, j - before, before + longest + after
        self._limits[alo, i, blo, j] = self._limits[i + size, ahi, j + size, bhi] = longest
        return Match(i, j, size)

    def _longest_run(self, alo: int, ahi: int, blo: int, bhi: int) -> tuple[int, int, int]:
        limit = self._limits.pop((alo, ahi, blo, bhi), ahi - alo)
        best, lengths = (alo, blo, 0), dict[int, int]()  # Of the runs so far, by where they end in `b`.
        for i in range(alo, ahi):
            if best[2] == limit:
                break
            places = self.b2j.get(self.a[i], ())
            in_range = places[bisect_left(places, blo) : bisect_left(places, bhi)]
            lengths = {j: lengths.get(j - 1, 0) + 1 for j in in_range}
            if lengths and (length := max(lengths.values())) > best[2]:
                best = i + 1 - length, max(lengths, key=lengths.__getitem__) + 1 - length, length
        return best


def _count_equal(a: Sequence[Any], in_a: range, b: Sequence[Any], in_b: range) -> int:
    """Counts the pairs of elements up to the first that differ."""
    for count, (i, j) in enumerate(zip(in_a, in_b, strict=False)):
        if a[i] != b[j]:
            return count
    return min(len(in_a), len(in_b))


def unified_hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Yields the lines of a unified diff, without the two that name the files."""
    for hunk in Matcher(None, old, new).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        yield f"@@ -{_extent(first[1], last[2])} +{_extent(first[3], last[4])} @@"
        for tag, old_start, old_end, new_start, new_end in hunk:
            yield from map((" " if tag == "equal" else "-").__add__, old[old_start:old_end])
            if tag != "equal":
                yield from map("+".__add__, new[new_start:new_end])


def _extent(start: int, end: int) -> str:
    """Lines count from 1. An empty range is named after the line before it."""
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
