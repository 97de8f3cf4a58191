"""Turns parts into terminal lines. All transcript text passes the sanitizer here, and none is read as markup."""

from functools import cache, lru_cache

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from vera.text import clean
from vera.tui.theme import Palette
from vera.tui.transcript.parts import GUTTER, Code, Diff, Heading, Part, Prose, Words
from vera.tui.transcript.styled import TAB_SIZE, Span, Styled, width_of, wrap

MARGIN = 1
_NO_MARK = (" " * GUTTER, "")


class Painter:
    """Draws at one width in one palette; a resize or a new theme takes a new painter."""

    def __init__(self, palette: Palette, width: int, *, colour: bool = True) -> None:
        self.palette, self.width = palette, width
        self._named = palette.styles(colour=colour)
        self._style = cache(self._combine)
        self.blank = Strip.blank(width, self._style(""))
        self.draw = lru_cache(maxsize=256)(self._draw)
        self._code_line = lru_cache(maxsize=256)(self._draw_code_line)  # an open fence then costs only its new lines

    def _combine(self, names: str) -> Style:
        return Style.combine(Style.parse(self._named.get(name, name)) for name in ("text", *names.split()))

    def _draw(self, part: Part) -> list[Strip]:
        indent = 0 if isinstance(part, Heading | Diff) else min(part.indent, self.width // 2)
        room = max(self.width - 2 * MARGIN - GUTTER - indent, 4)
        match part:
            case Heading():
                return [self._strip(0, [(part.mark.ljust(GUTTER), part.mark_style), *_heading(part, room)])]
            case Words():
                return [self._strip(indent, line) for line in _words(part, room)]
            case Code():
                from vera.tui.transcript.syntax import highlight

                code = highlight(clean(part.text), part.language)
                return [strip for line in code for strip in self._code_line(line, indent + 2 * GUTTER, room - GUTTER)]
            case Diff():
                from vera.tui.transcript.diff_layout import diff_lines

                return [self._strip(GUTTER, line) for line in diff_lines(part, room)]
            case Prose():
                from vera.tui.transcript.markdown import markdown_lines

                return [self._strip(indent + GUTTER, line) for line in markdown_lines(clean(part.text), room)]

    def _draw_code_line(self, line: Styled, indent: int, room: int) -> list[Strip]:
        return [self._strip(indent, piece) for piece in wrap(line, room, keep_indentation=True)]

    def _strip(self, indent: int, line: Styled) -> Strip:
        """Neighbours in one style become one segment, since each segment costs the terminal a code."""
        segments: list[Segment] = []
        pending, style = " " * (MARGIN + indent), self._style("")
        spare = self.width - len(pending) - width_of(line)
        for text, names in (*line, (" " * spare, "")):
            if (next_style := self._style(names)) is not style:
                segments.append(Segment(pending, style))
                pending, style = "", next_style
            pending += text
        segments.append(Segment(pending, style))
        return Strip(segments, self.width) if spare >= 0 else Strip(segments).adjust_cell_length(self.width, style)

    def barred(self, strip: Strip) -> Strip:
        """`strip` with a bar in its margin."""
        return Strip.join([Strip([Segment("▎", self._style("accent"))]), strip.crop(1)])


def _words(part: Words, room: int) -> list[Styled]:
    texts = clean(part.text).expandtabs(TAB_SIZE).split("\n")
    pieces = (piece for text in texts for piece in wrap([(text, part.style)], room, keep_indentation=True))
    mark = (part.mark.ljust(GUTTER), part.mark_style)
    lines: list[Styled] = [[_NO_MARK if n else mark, *piece] for n, piece in enumerate(pieces)]
    return [_on_band(line, GUTTER + room) for line in lines] if "band" in part.style.split() else lines


def _on_band(line: Styled, width: int) -> Styled:
    """A band's background runs to the right margin."""
    return [(text, f"band {style}") for text, style in (*line, (" " * (width - width_of(line)), ""))]


def _heading(part: Heading, room: int) -> list[Span]:
    name, text = (" ".join(clean(words).split()) for words in (part.name, part.text))
    note = f"  {clean(part.note)}" if part.note else ""
    line, room = f"{name} {text}".strip(), max(room - cell_len(note), 8)
    if cell_len(line) > room:
        line = set_cell_size(line, room - 1) + "…"
    return [(line[: len(name)], "bold"), (line[len(name) :], ""), (note, "muted")]


def marked(strip: Strip, start: int, end: int, style: Style) -> Strip:
    """`strip` with `style` laid over the cells from `start` to `end`."""
    middle = Strip(Segment.apply_style(strip.crop(start, end), post_style=style))
    return Strip.join([strip.crop(0, start), middle, strip.crop(end)])
