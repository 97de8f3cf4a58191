"""Unified diffs in n log n time. difflib's own matching is quadratic or worse on repetitive files."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher

from vera.text import encodable
from vera.tools.files.lines import shared_ends, split_lines

_CONTEXT = 3


class _PatienceMatcher(SequenceMatcher[str]):
    """Anchors on the lines that each side has exactly once, and grows the matches outwards from them."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self.old, self.new
        blocks, i, j = [], 0, 0
        for a, b in [(0, 0), *_anchors(old, new), (len(old), len(new))]:
            if a < i or b < j:
                continue
            size = 0
            while a + size < len(old) and b + size < len(new) and old[a + size] == new[b + size]:
                size += 1
            while a > i and b > j and old[a - 1] == new[b - 1]:
                a, b, size = a - 1, b - 1, size + 1
            if size:
                blocks.append(Match(a, b, size))
                i, j = a + size, b + size
        return [*blocks, Match(len(old), len(new), 0)]


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run of unique lines that comes in the same order on both sides."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    piles: list[int] = []
    depths = []
    for _, j in pairs:
        depths.append(depth := bisect_left(piles, j))
        piles[depth : depth + 1] = [j]
    run: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(piles) - 1 - len(run):
            run.append(pair)
    return run[::-1]


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line.removesuffix("\n").removesuffix("\r")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"


def _range(start: int, stop: int, skipped: int) -> str:
    return f"{skipped + start + (stop > start)},{stop - start}"


def _changed_part(before: str, after: str) -> tuple[int, list[str], list[str]]:
    """How many lines come before the changes and their context, and that part of each text."""
    head, tail = shared_ends(before, after)
    same_start = before[:head].rsplit("\n", _CONTEXT + 1)
    same_end = before[len(before) - tail :].split("\n", _CONTEXT + 1)
    start = len(same_start[0]) + 1 if len(same_start) > _CONTEXT + 1 else 0
    left_out = len(same_end[-1]) if len(same_end) > _CONTEXT + 1 else 0
    old, new = (split_lines(text[start : len(text) - left_out]) for text in (before, after))
    return before.count("\n", 0, start), old, new


def unified_diff(before: str, after: str) -> str:
    """The hunks, without file headers."""
    skipped, old, new = _changed_part(before, after)
    out: list[str] = []
    for hunk in _PatienceMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        out.append(f"@@ -{_range(hunk[0][1], hunk[-1][2], skipped)} +{_range(hunk[0][3], hunk[-1][4], skipped)} @@")
        for kind, i1, i2, j1, j2 in hunk:
            out += _marked(" " if kind == "equal" else "-", old[i1:i2])
            if kind != "equal":
                out += _marked("+", new[j1:j2])
    return encodable("\n".join(out))
