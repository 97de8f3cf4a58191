"""The one way from a file's bytes to the text that the model sees, and back again byte for byte.

The model sees no byte-order mark, and a line feed for every line end. Control characters, and bytes that are not UTF-8,
are spelled out as their bytes in hexadecimal, between angle quotes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import BinaryIO, NamedTuple

from msgspec import Struct

from vera.checkpoints.diffs import changed_lines, shared_ends, split_lines
from vera.files import MARKS, decode_file, is_binary, with_line_feeds
from vera.tools.action import ToolError
from vera.tools.files.lines import whole_lines

LOADED_LIMIT = 16 * 2**20
_SPELLED = re.compile("«0x((?:[0-9A-F]{2})+)»".encode())
# The second half takes the opening quote of text that only looks spelled out.
_TO_SPELL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff\udc80-\udcff]+|«(?=0x(?:[0-9A-F]{2})+»)"
)
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f\udc80-\udcff]")
_LINE_END = re.compile(r"\r?\n")


def _spelled(data: bytes) -> str:
    return f"«0x{data.hex().upper()}»"


def shown(text: str) -> str:
    """A file's text in a form that no sanitizer, log or API will change."""
    return _TO_SPELL.sub(lambda found: _spelled(found[0].encode(errors="surrogateescape")), text)


def meant(text: str) -> str:
    """The reverse of `shown`."""
    data = _SPELLED.sub(lambda found: bytes.fromhex(found[1].decode()), text.encode(errors="replace"))
    return data.decode(errors="surrogateescape")


class Splice(NamedTuple):
    """`new` takes the place of text[start:stop]."""

    start: int
    stop: int
    new: str


def differences(old: str, new: str, at: int = 0) -> list[Splice]:
    """The small splices that turn `old`, which stands at `at`, into `new`. What both have in common is left alone."""
    head, tail = shared_ends(old, new)
    head = old.rfind("\n", 0, head) + 1
    tail = len(old[len(old) - tail :].partition("\n")[2])
    old_lines, new_lines = (split_lines(text[head : len(text) - tail]) for text in (old, new))
    splices, at = [], at + head
    for kind, old_from, old_to, new_from, new_to in changed_lines(old_lines, new_lines):
        gone, come = "".join(old_lines[old_from:old_to]), "".join(new_lines[new_from:new_to])
        if kind != "equal" and gone != come:
            head, tail = shared_ends(gone, come)
            splices.append(Splice(at + head, at + len(gone) - tail, come[head : len(come) - tail]))
        at += len(gone)
    return splices


class FileText(Struct, frozen=True):
    mark: bytes
    stored: str  # with the file's own line ends; a byte that is not UTF-8 is a lone surrogate
    text: str  # with line feeds

    @classmethod
    def decode(cls, data: bytes) -> "FileText":
        mark, stored = decode_file(data)
        return cls(mark, stored, with_line_feeds(stored))

    @property
    def is_binary(self) -> bool:
        return is_binary(self.stored)

    def taken(self, given: str) -> str:
        """What the model gave, in the terms of `text`. It cannot see the file's mark and line ends, so those hold."""
        if "\n" in self.text:
            given = given.replace("\r\n", "\n")
        return meant(given.removeprefix("\ufeff") if self.mark else given)

    def spliced(self, splices: Sequence[Splice]) -> bytes:
        """The file's bytes after `splices` of `text`, which are in order and do not overlap."""
        ends = _LINE_END.findall(self.stored) or ["\r"] * self.text.count("\n")
        pieces, new_ends, position, line = [], [], 0, 0
        for start, stop, new in splices:
            first = line + self.text.count("\n", position, start)
            last = first + self.text.count("\n", start, stop)
            # New lines end as those that they replace did, and any more like their neighbour.
            inherited = chain(ends[first:last], repeat(ends[min(last, len(ends) - 1)] if ends else "\n"))
            new_ends += ends[line:first] + [next(inherited) for _ in range(new.count("\n"))]
            pieces += [self.text[position:start], new]
            position, line = stop, last
        lines = "".join([*pieces, self.text[position:]]).split("\n")
        return self._encoded("".join(chain.from_iterable(zip(lines, [*new_ends, *ends[line:], ""], strict=True))))

    def _encoded(self, stored: str) -> bytes:
        """Refuses to leave two encodings in one file."""
        if _STRAY_BYTE.search(self.stored):
            if "\ufffd" not in self.stored and "\ufffd" in stored:
                raise ToolError(
                    "The file is not UTF-8, and \ufffd would destroy a character. Copy it as read shows it."
                )
            if added := set(_BEYOND_ASCII.findall(stored)).difference(self.stored):
                raise ToolError(_unknown_encoding(min(added)))
        elif (stray := _STRAY_BYTE.search(stored)) and (self.mark or not self.stored.isascii()):
            raise ToolError(f"The file is Unicode text, so {shown(stray[0])} cannot be in it. Write the character.")
        return self.mark + stored.encode(MARKS[self.mark], "surrogateescape")


def _unknown_encoding(character: str) -> str:
    latin_1 = character.encode("latin-1", "ignore")
    way = f"If it is Latin-1, write {_spelled(latin_1)} for it; otherwise use" if latin_1 else "Use"
    return (
        f"Nothing was changed: the file is not UTF-8, and {character!r} cannot be written in an unknown encoding. "
        f"{way} ASCII, or ask the user about converting the file."
    )


def text_blocks(file: BinaryIO) -> Iterator[FileText]:
    """One for a file that is small enough to change; a larger one comes in runs of lines."""
    return map(FileText.decode, whole_lines(file, LOADED_LIMIT))
