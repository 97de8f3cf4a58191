"""Turns a unified diff into parts. The transcript, the approval prompt and /diff all draw these."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from vera.diffs import DiffLine, FileHeader, Hunk, read_diff
from vera.text import visible
from vera.tui.transcript.parts import GAP, LIMIT, Diff, Heading, Part, Words, words
from vera.tui.transcript.styled import TAB_SIZE

MOST_COMPARED = 400  # pairs of lines in one replacement
LEAST_LIKENESS = 1 / 3
_WORD = re.compile(r"\w+")


def diff_parts(path: str, diff: str) -> list[Part]:
    """`path` gives the language. Where `diff` has `---` and `+++` headers, each file is named above its changes."""
    sections = read_diff(visible(diff))
    digits = len(str(max((max(s.old, s.new) - 1 for s in sections if isinstance(s, Hunk)), default=0)))
    parts: list[Part] = []
    for section in sections:
        match section:
            case Hunk():
                if parts and isinstance(parts[-1], Diff):
                    parts.append(Words("⋮".rjust(digits), "muted"))
                lines = [line._replace(text=line.text.expandtabs(TAB_SIZE)) for line in section.lines]
                parts += (Diff(batch, path, digits) for batch in _batches(_with_opposites(lines)))
            case FileHeader():
                path = section.new or section.old
                if parts:
                    parts.append(GAP)
                parts.append(Heading("", "", path, note=_fate(section)))
            case str():
                parts += words(section, "muted")
    return parts


def _fate(file: FileHeader) -> str:
    if not file.new:
        return "deleted"
    if not file.old:
        return "new"
    return "" if file.old == file.new else f"was {file.old}"


def _with_opposites(lines: list[DiffLine]) -> list[tuple[DiffLine, str]]:
    """Each line, with the text of the line that it replaces or that replaces it."""
    runs = [[(line, "") for line in run] for _, run in groupby(lines, lambda line: line.sign)]
    for removed, added in pairwise(runs):
        if (removed[0][0].sign, added[0][0].sign) == ("-", "+"):
            for i, j in _pairs([line.text for line, _ in removed], [line.text for line, _ in added]):
                old, new = removed[i][0], added[j][0]
                if len(old.text) + len(new.text) <= LIMIT:
                    removed[i], added[j] = (old, new.text), (new, old.text)
    return [pair for run in runs for pair in run]


def _pairs(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Which line became which. Where lines came or went too, each takes the one with most words in common."""
    if len(old) == len(new) or len(old) * len(new) > MOST_COMPARED:
        yield from ((n, n) for n in range(min(len(old), len(new))))
        return
    old_words, new_words = ([set(_WORD.findall(text)) for text in side] for side in (old, new))
    start = 0
    for i, own in enumerate(old_words):
        likeness = [len(own & other) / (len(own | other) or 1) for other in new_words[start:]]
        if likeness and max(likeness) >= LEAST_LIKENESS:
            start += likeness.index(max(likeness)) + 1
            yield i, start - 1


def _batches(lines: list[tuple[DiffLine, str]]) -> Iterator[tuple[tuple[DiffLine, str], ...]]:
    """About LIMIT characters at a time. A longer line goes on in lines with no number."""
    batch: list[tuple[DiffLine, str]] = []
    size = 0
    for line, opposite in lines:
        for start in range(0, len(line.text) or 1, LIMIT):
            if size > LIMIT:
                yield tuple(batch)
                batch, size = [], 0
            piece = DiffLine(line.sign, 0 if start else line.number, line.text[start : start + LIMIT])
            batch.append((piece, opposite))
            size += len(piece.text) + 10  # an empty line takes work too
    if batch:
        yield tuple(batch)
