"""Reads a unified diff into parts. The transcript, the approval prompt and /diff all draw these."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from vera.text import visible
from vera.tui.transcript.parts import GAP, LIMIT, Diff, DiffLine, Heading, Part, Words, words
from vera.tui.transcript.styled import TAB_SIZE

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@")
_GIT_HEADERS = ("diff --git ", "index ")


@dataclass(slots=True)
class _Hunk:
    """Counts its lines off, since only the counts tell a removed `-- x` from the header of the next file."""

    old: int  # the number of the next line on either side
    new: int
    old_left: int
    new_left: int
    lines: list[DiffLine] = field(default_factory=list)

    def take(self, line: str) -> bool:
        sign, text = line[:1] or " ", line[1:].expandtabs(TAB_SIZE)
        if sign == "\\":
            self.lines.append(DiffLine(sign, 0, text.strip()))
            return True
        is_old, is_new = sign in " -", sign in " +"
        if not (is_old or is_new) or (is_old and not self.old_left) or (is_new and not self.new_left):
            return False
        self.lines.append(DiffLine(sign, self.new if is_new else self.old, text))
        if is_old:
            self.old, self.old_left = self.old + 1, self.old_left - 1
        if is_new:
            self.new, self.new_left = self.new + 1, self.new_left - 1
        return True


def _sections(diff: str) -> Iterator[_Hunk | str]:
    """Each hunk, and each line that is in none."""
    hunk: _Hunk | None = None
    for line in diff.removesuffix("\n").split("\n"):
        if hunk and hunk.take(line):
            continue
        if header := _HUNK.match(line):
            old, old_count, new, new_count = map(int, header.groups("1"))
            yield (hunk := _Hunk(old, new, old_count, new_count))
        else:
            hunk = None
            yield line


def line_counts(diff: str) -> tuple[int, int]:
    """How many lines are added, and how many removed."""
    hunks = [section for section in _sections(diff) if isinstance(section, _Hunk)]
    signs = [line.sign for hunk in hunks for line in hunk.lines]
    return signs.count("+"), signs.count("-")


def diff_parts(path: str, diff: str) -> list[Part]:
    """`path` gives the language. Where `diff` has `---` and `+++` headers, each file is named above its changes."""
    sections = list(_sections(visible(diff)))
    digits = len(str(max((max(s.old, s.new) - 1 for s in sections if isinstance(s, _Hunk)), default=0)))
    parts: list[Part] = []
    old_name = ""
    for section in sections:
        if isinstance(section, _Hunk):
            if parts and isinstance(parts[-1], Diff):
                parts.append(Words("⋮".rjust(digits), "muted"))
            parts += (Diff(lines, path, digits) for lines in _batches(_paired(section.lines)))
        elif section.startswith("--- "):
            old_name = section[4:]
        elif section.startswith("+++ "):
            path, note = _file(old_name, section[4:])
            parts += [GAP, Heading("", "", path, note=note)] if parts else [Heading("", "", path, note=note)]
        elif section and not section.startswith(_GIT_HEADERS):
            parts += words(section.removeprefix("\\ "), "muted")
    return parts


def _file(old: str, new: str) -> tuple[str, str]:
    """The file that two headers name, and what became of it."""
    if old.startswith(("a/", "/dev/null")) and new.startswith(("b/", "/dev/null")):
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    if new == "/dev/null":
        return old, "deleted"
    if old == "/dev/null":
        return new, "new"
    return new, "" if old == new else f"was {old}"


def _paired(lines: list[DiffLine]) -> list[DiffLine]:
    """Tell each line of a replacement which line stands opposite it."""
    blocks = [list(block) for _, block in groupby(lines, lambda line: line.sign)]
    for removed, added in pairwise(blocks):
        if (removed[0].sign, added[0].sign) == ("-", "+"):
            for n, (old, new) in enumerate(zip(removed, added, strict=False)):
                if len(old.text) + len(new.text) <= LIMIT:
                    removed[n], added[n] = old._replace(opposite=new.text), new._replace(opposite=old.text)
    return [line for block in blocks for line in block]


def _batches(lines: list[DiffLine]) -> Iterator[tuple[DiffLine, ...]]:
    """About LIMIT characters at a time. A longer line goes on in lines with no number."""
    batch: list[DiffLine] = []
    size = 0
    for line in lines:
        for start in range(0, len(line.text) or 1, LIMIT):
            if size > LIMIT:
                yield tuple(batch)
                batch, size = [], 0
            batch.append(line._replace(number=0 if start else line.number, text=line.text[start : start + LIMIT]))
            size += len(batch[-1].text) + 10  # an empty line takes work too
    if batch:
        yield tuple(batch)
