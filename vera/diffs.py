"""Reads a unified diff into files, hunks and numbered lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

CUT_SHORT = "\n\\ The rest is left out"  # ends a diff that was too long to keep
_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@")
_GIT_HEADERS = ("diff --git ", "index ")
_NO_FILE = "/dev/null"


class DiffLine(NamedTuple):
    sign: str  # "+", "-", " ", or a backslash for a remark
    number: int  # in the old file if the line was removed, else in the new one; 0 for none
    text: str


class FileHeader(NamedTuple):
    """A name is empty where the file is not there."""

    old: str
    new: str


class Hunk(Struct):
    """Counts its lines off, since only the counts tell a removed `-- x` from the header of the next file."""

    old: int  # the number of the next line on either side
    new: int
    old_left: int
    new_left: int
    lines: list[DiffLine] = field(default_factory=list)

    def take(self, line: str) -> bool:
        sign, text = line[:1] or " ", line[1:]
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


def read_diff(diff: str) -> list[FileHeader | Hunk | str]:
    """A string is a remark that stands in no hunk, such as "Binary files differ"."""
    sections: list[FileHeader | Hunk | str] = []
    for line in diff.removesuffix("\n").split("\n"):
        last = sections[-1] if sections else None
        if isinstance(last, Hunk) and last.take(line):
            continue
        if header := _HUNK.match(line):
            old, old_count, new, new_count = map(int, header.groups("1"))
            sections.append(Hunk(old, new, old_count, new_count))
        elif line.startswith("+++ ") and isinstance(last, str) and last.startswith("--- "):
            sections[-1] = _header(last[4:], line[4:])
        elif line and not line.startswith(_GIT_HEADERS):
            sections.append(line.removeprefix("\\ "))
    return sections


def _header(old: str, new: str) -> FileHeader:
    if old.startswith(("a/", _NO_FILE)) and new.startswith(("b/", _NO_FILE)):
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    return FileHeader("" if old == _NO_FILE else old, "" if new == _NO_FILE else new)


def line_counts(diff: str) -> tuple[int, int]:
    """How many lines are added, and how many removed."""
    signs = [line.sign for section in read_diff(diff) if isinstance(section, Hunk) for line in section.lines]
    return signs.count("+"), signs.count("-")


def hunk_sides(diff: str) -> Iterator[tuple[str, str, str]]:
    """For each hunk: its file's name if a header gave one, its old text and its new text."""
    name = ""
    for section in read_diff(diff):
        if isinstance(section, FileHeader):
            name = section.new or section.old
        elif isinstance(section, Hunk):
            old, new = ([line.text for line in section.lines if line.sign in signs] for signs in (" -", " +"))
            yield name, "".join(f"{text}\n" for text in old), "".join(f"{text}\n" for text in new)
