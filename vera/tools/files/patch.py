"""The patch format of OpenAI's models: parsing it, and finding where its hunks belong."""

import re
from itertools import dropwhile, islice

from msgspec import Struct, field

from vera.text import one_line
from vera.tools.action import ToolError
from vera.tools.files.content import Splice, differences, meant
from vera.tools.files.passages import closest, fitted, runs_of, several_places

_BEGIN, _END, _END_OF_FILE, _MOVE = "*** Begin Patch", "*** End Patch", "*** End of File", "*** Move to:"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_LINE_NUMBERS = re.compile(r"@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@")
_FORMAT = (
    f'A patch is "{_BEGIN}", then sections that start with "*** Add File: PATH", "*** Update File: PATH" or '
    f'"*** Delete File: PATH", then "{_END}". A line of a file starts with a space, - or +; "@@" starts another hunk.'
)


class Hunk(Struct):
    anchors: list[str] = field(default_factory=list)  # lines that come before it, such as that of its function
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    ends_file: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.old and not self.new


class Section(Struct):
    verb: str  # Add, Update or Delete
    path: str
    moved_to: str = ""
    hunks: list[Hunk] = field(default_factory=list)  # a new file has one, of added lines


def parse_patch(patch: str) -> list[Section]:
    lines = patch.replace("\r\n", "\n").strip().split("\n")
    if lines[0].strip() != _BEGIN or lines[-1].strip() != _END:
        raise ToolError(f"Nothing was changed: the patch lacks its first or its last line. {_FORMAT}")
    bodies: list[tuple[Section, list[str]]] = []
    for line in dropwhile(lambda line: not line.strip(), lines[1:-1]):
        if header := _HEADER.fullmatch(line):
            bodies.append((Section(header[1], header[2].strip()), []))
        elif bodies:
            bodies[-1][1].append(line)
        else:
            raise _malformed(line)
    if not bodies:
        raise ToolError(f"The patch is empty. {_FORMAT}")
    for section, body in bodies:
        while body and not body[-1]:
            body.pop()
        _fill(section, body)
    return [section for section, _ in bodies]


def _malformed(line: str) -> ToolError:
    return ToolError(f'Nothing was changed: the line "{one_line(line, 80)}" is out of place in the patch. {_FORMAT}')


def _fill(section: Section, body: list[str]) -> None:
    if section.verb == "Update" and body and body[0].startswith(_MOVE):
        section.moved_to = body.pop(0).removeprefix(_MOVE).strip()
    starts = {"Add": ("+",), "Update": (" ", "-", "+", "@@", _END_OF_FILE, "\\ No newline"), "Delete": ()}[section.verb]
    hunks = [Hunk()]
    for line in body:
        if line and not line.startswith(starts):
            raise _malformed(line)
        if line.startswith("@@"):
            if not hunks[-1].is_empty:
                hunks.append(Hunk())
            if not _LINE_NUMBERS.match(line) and (anchor := line.strip().removeprefix("@@").removesuffix("@@").strip()):
                hunks[-1].anchors.append(anchor)
        elif line.startswith(_END_OF_FILE):
            hunks[-1].ends_file = True
        sign, text = line[:1] or " ", line[1:]  # the space before a blank line often gets lost
        if sign in " -":
            hunks[-1].old.append(text)
        if sign in " +":
            hunks[-1].new.append(text)
    section.hunks = [hunk for hunk in hunks if not hunk.is_empty]
    if section.verb == "Update" and not section.hunks and not section.moved_to:
        raise ToolError(f"Nothing was changed: the patch has no hunk for {one_line(section.path, 80)}. {_FORMAT}")


def patch_splices(hunks: list[Hunk], text: str) -> list[Splice]:
    """Each hunk is looked for after the one before it. A file with no final line end stays so."""
    lines = text.removesuffix("\n").split("\n") if text else []
    patched: list[str] = []
    done = 0
    for number, hunk in enumerate(hunks):
        old, new = [meant(line) for line in hunk.old], [meant(line) for line in hunk.new]
        start = _past_anchors([meant(anchor) for anchor in hunk.anchors], lines, done)
        if old:
            at = _place(
                hunk, old, lines, max(start - 1, done), twins=[other.old for other in hunks[number:]].count(hunk.old)
            )
        else:
            at = start if hunk.anchors and not hunk.ends_file else len(lines)
        found = lines[at : at + len(old)]
        if (wanted := new if found == old else fitted(old, new, found)) is None:
            raise _not_found(old, lines)
        patched += lines[done:at] + wanted
        done = at + len(old)
    patched += lines[done:]
    ends_open = text and not text.endswith("\n")
    return differences(text, "\n".join(patched) if ends_open else "".join(f"{line}\n" for line in patched))


def _past_anchors(anchors: list[str], lines: list[str], start: int) -> int:
    for anchor in anchors:
        holding = [index for index, line in enumerate(lines) if anchor in line]
        later = [index for index in holding if index >= start]
        if not holding:
            raise ToolError(f'The line "@@ {one_line(anchor, 80)}" names no line of the file.')
        if later:  # or else an earlier hunk has passed it already
            start = min(later, key=lambda index: lines[index].strip() != anchor) + 1
    return start


def _place(hunk: Hunk, old: list[str], lines: list[str], start: int, twins: int) -> int:
    """Without an anchor, a hunk must not fit in more places than the patch has hunks like it."""
    if hunk.ends_file:
        start = max(start, len(lines) - len(old))
    for trim in (str, str.rstrip, str.strip):
        if places := [start + index for index in islice(runs_of(old, lines[start:], trim), twins + 5)]:
            if len(places) > twins and not hunk.anchors:
                where = several_places(place + 1 for place in places)
                raise ToolError(f"A hunk fits in several places ({where}). Give it more lines of context.")
            return places[0]
    raise _not_found(old, lines)


def _not_found(old: list[str], lines: list[str]) -> ToolError:
    hint = closest("\n".join(lines), "\n".join(old))
    return ToolError(f"The lines of a hunk were not found, or the hunks are out of order. {hint}")
