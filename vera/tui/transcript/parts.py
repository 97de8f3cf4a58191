"""The pieces that the transcript is made of. Each is a small value, so its drawn lines can be cached by it."""

from collections.abc import Iterator

from msgspec import Struct

from vera.diffs import DiffLine

LIMIT = 2000  # characters in a part, roughly: drawing one is always quick
GUTTER = 2


class Words(Struct, frozen=True):
    """Literal text, wrapped beside a mark in the gutter."""

    text: str
    style: str = ""
    mark: str = ""
    mark_style: str = ""
    indent: int = 0


class Heading(Struct, frozen=True):
    """One line that names a step. Its `text` gives way to `note` when the line is too narrow."""

    mark: str
    mark_style: str
    name: str
    text: str = ""
    note: str = ""


class Prose(Struct, frozen=True):
    """Markdown."""

    text: str
    indent: int = 0


class Code(Struct, frozen=True):
    text: str
    language: str = ""
    indent: int = 0


class Diff(Struct, frozen=True):
    """Consecutive lines of one hunk."""

    lines: tuple[tuple[DiffLine, str], ...]  # each with the text that stands opposite it, if any
    path: str
    digits: int  # of the largest line number in the whole diff

    @property
    def text(self) -> str:
        return "\n".join(line.text for line, _ in self.lines)


Part = Words | Heading | Prose | Code | Diff
Position = tuple[int, int, int]  # block, part, line: a place that stays true when anything else grows or folds
GAP = Words("")


def slices(text: str) -> Iterator[str]:
    """`text` in pieces of at most LIMIT characters, cut at a line end or a space where there is one."""
    start = 0
    while len(text) - start > LIMIT:
        cut = text.rfind("\n", start, start + LIMIT)
        if cut < 0:
            cut = text.rfind(" ", start + LIMIT // 2, start + LIMIT)
        yield text[start : cut if cut >= 0 else start + LIMIT]
        start = cut + 1 if cut >= 0 else start + LIMIT
    yield text[start:]


def words(text: str, style: str = "", mark: str = "", mark_style: str = "", indent: int = 0) -> list[Part]:
    """Literal text of any length."""
    return [Words(piece, style, "" if n else mark, mark_style, indent) for n, piece in enumerate(slices(text))]
