"""Turns a unified diff into parts. The transcript, the approval prompt and /diff all draw these."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from vera.diffs import DiffLine, FileHeader, Hunk, read_diff
from vera.text import visible
from vera.tui.transcript.parts import GAP, LIMIT, Diff, Heading, Part, Words, words
from vera.tui.transcript.styled import TAB_SIZE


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
        for n, ((old, _), (new, _)) in enumerate(zip(removed, added, strict=False)):
            if (old.sign, new.sign) == ("-", "+") and len(old.text) + len(new.text) <= LIMIT:
                removed[n], added[n] = (old, new.text), (new, old.text)
    return [pair for run in runs for pair in run]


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
