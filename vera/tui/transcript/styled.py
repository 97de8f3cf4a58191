"""Styled text as plain tuples, and its wrapping. Rich's Text does the same at several times the cost."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells

Span = tuple[str, str]  # text, and the names of its styles with spaces between them
Styled = Sequence[Span]
TAB_SIZE = 4


def text_of(line: Styled) -> str:
    return "".join([text for text, _ in line])


def width_of(line: Styled) -> int:
    return cell_len(text_of(line))


def split_lines(spans: Iterable[Span]) -> list[Styled]:
    lines: list[list[Span]] = [[]]
    for text, style in spans:
        first, *others = text.split("\n")
        if first:
            lines[-1].append((first, style))
        lines += ([(other, style)] if other else [] for other in others)
    return list(map(tuple, lines))


def between(line: Styled, start: int, end: int) -> list[Span]:
    """The characters from `start` to `end`."""
    spans, at = [], 0
    for text, style in line:
        if at >= end:
            break
        if at + len(text) > start:
            spans.append((text[max(start - at, 0) : end - at], style))
        at += len(text)
    return spans


def restyled(line: Styled, start: int, end: int, added: str) -> Styled:
    """`line` with a further style on the characters from `start` to `end`."""
    middle = [(text, f"{style} {added}") for text, style in between(line, start, end)]
    return [*between(line, 0, start), *middle, *between(line, end, len(text_of(line)))]


def wrap(line: Styled, width: int, *, keep_indentation: bool = False) -> list[Styled]:
    """Break one line at spaces, or anywhere in a word that is wider than `width`."""
    text, width = text_of(line), max(width, 2)
    if cell_len(text) <= width:
        return [line]
    indentation = min(len(text) - len(text.lstrip(" ")), width // 2) if keep_indentation else 0
    first, *others = (between(line, start, end) for start, end in _breaks(text, width, width - indentation))
    return [first, *([(" " * indentation, ""), *other] for other in others)]


def _breaks(text: str, width: int, later_width: int) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(text):
        fitting = text[start : start + width]
        if not fitting.isascii():
            fitting = chop_cells(text[start : start + 4 * width], width)[0] or fitting[0]  # marks take no room
        end = start + len(fitting)
        space = text.rfind(" ", end - len(fitting.lstrip(" ")), end + 1) if end < len(text) else -1
        yield start, space if space >= 0 else end
        start, width = space + 1 if space >= 0 else end, later_width
