"""Unified diffs in n log n time. difflib's own matching is quadratic or worse on repetitive files."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import accumulate
from typing import AnyStr

_CONTEXT = 3


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only a line feed ends one, unlike in `str.splitlines`."""
    *whole, rest = text.split("\n")
    lines = [f"{line}\n" for line in whole]
    return [*lines, rest] if rest else lines


def shared_ends(one: AnyStr, other: AnyStr) -> tuple[int, int]:
    """How many characters two texts have in common at their start, and then at their end."""
    lengths = range(1, min(len(one), len(other)) + 1)
    head = bisect_left(lengths, True, key=lambda length: not one.startswith(other[:length]))
    tail = bisect_left(lengths, True, hi=len(lengths) - head, key=lambda length: not one.endswith(other[-length:]))
    return head, tail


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


def changed_lines(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    """As from difflib's `get_opcodes`."""
    return _PatienceMatcher(old, new).get_opcodes()


def shared_ranges(old: bytes, new: bytes) -> list[tuple[int, int, int]]:
    """What `new` keeps of `old`, as (start in old, start in new, size). The last range ends where both do."""
    head, tail = shared_ends(old, new)
    old_parts, new_parts = (split_lines(data[head : len(data) - tail].decode("latin-1")) for data in (old, new))
    in_old, in_new = (list(accumulate(map(len, parts), initial=head)) for parts in (old_parts, new_parts))
    blocks = _PatienceMatcher(old_parts, new_parts).get_matching_blocks()
    between = [(in_old[i], in_new[j], in_old[i + size] - in_old[i]) for i, j, size in blocks]
    return [(0, 0, head), *between, (len(old) - tail, len(new) - tail, tail)]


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
    """The hunks, without file headers. A byte that is not UTF-8 is spelled out, so that a change to it shows."""
    skipped, old, new = _changed_part(before, after)
    out: list[str] = []
    for hunk in _PatienceMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        out.append(f"@@ -{_range(hunk[0][1], hunk[-1][2], skipped)} +{_range(hunk[0][3], hunk[-1][4], skipped)} @@")
        for kind, i1, i2, j1, j2 in hunk:
            out += _marked(" " if kind == "equal" else "-", old[i1:i2])
            if kind != "equal":
                out += _marked("+", new[j1:j2])
    return "\n".join(out).encode(errors="surrogateescape").decode(errors="backslashreplace")
