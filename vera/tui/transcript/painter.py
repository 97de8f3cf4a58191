"""Turns parts into terminal lines. All transcript text passes the sanitizer here, and none is read as markup."""

from functools import lru_cache

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.strip import Strip

from vera.text import clean
from vera.tui.theme import Palette
from vera.tui.transcript.parts import GUTTER, Code, Diff, Heading, Part, Prose, Tokens, Words

MARGIN = 1
_NO_MARK = Text(" " * GUTTER)
_DIFF_STYLES = {"+": "added", "-": "removed", "@": "faint"}
_FILLED = {"user", "added", "removed"}  # their background runs to the right margin


class Painter:
    """Draws at one width in one palette; a resize or a new theme takes a new painter."""

    def __init__(self, palette: Palette, width: int) -> None:
        self.palette, self.width = palette, width
        self._console = Console(theme=Theme(palette.styles(), inherit=False), color_system=None, width=width)
        self._styles: dict[Style | None, Style] = {}
        self._base = self._console.get_style("text")
        self.blank = Strip.blank(width, self._base)
        self.draw = lru_cache(maxsize=256)(self._draw)
        self._code_line = lru_cache(maxsize=256)(self._draw_code_line)  # an open fence then costs only its new lines

    def _draw(self, part: Part) -> list[Strip]:
        indent = 0 if isinstance(part, Heading | Diff) else min(part.indent, self.width // 2)
        room = max(self.width - 2 * MARGIN - GUTTER - indent, 4)
        if isinstance(part, Code):
            from vera.tui.transcript.markdown import code_lines

            code = code_lines(clean(part.text), part.language)
            return [strip for tokens in code for strip in self._code_line(tokens, indent + GUTTER, room - GUTTER)]
        mark = Text(part.mark.ljust(GUTTER), part.mark_style) if isinstance(part, Words | Heading) else _NO_MARK
        return [
            self._strip(indent, _NO_MARK if n else mark, line, room) for n, line in enumerate(self._lines(part, room))
        ]

    def _draw_code_line(self, tokens: Tokens, indent: int, room: int) -> list[Strip]:
        return [self._strip(indent, _NO_MARK, line, room) for line in self._wrap(Text.assemble(*tokens), room)]

    def barred(self, strip: Strip) -> Strip:
        """`strip` with a bar in its margin."""
        return Strip.join([Strip([Segment("▎", self._on_base(self._console.get_style("accent")))]), strip.crop(1)])

    def _lines(self, part: Words | Heading | Diff | Prose, room: int) -> list[Text]:
        text = clean(part.text)
        match part:
            case Words():
                return self._wrap(Text(text, part.style), room)
            case Heading():
                return [_heading(clean(part.name), text, part.note, room)]
            case Diff():
                lines = (Text(line, _DIFF_STYLES.get(line[:1], "muted")) for line in text.split("\n"))
                return [piece for line in lines for piece in self._wrap(line, room)]
            case Prose():
                from vera.tui.transcript.markdown import Markdown

                return Markdown(self._console).lines(text, room)

    def _wrap(self, text: Text, room: int) -> list[Text]:
        return list(text.wrap(self._console, room, tab_size=4))

    def _strip(self, indent: int, mark: Text, line: Text, room: int) -> Strip:
        if line.style in _FILLED:
            line.pad_right(room - line.cell_len)
        whole = Text.assemble(mark, line, style="user" if line.style == "user" else "")
        segments = [Segment(" " * (MARGIN + indent), self._base)]
        segments += (Segment(text, self._on_base(style)) for text, style, _ in whole.render(self._console))
        return Strip(segments).adjust_cell_length(self.width, self._base).simplify()

    def _on_base(self, style: Style | None) -> Style:
        if style not in self._styles:
            self._styles[style] = self._base + style
        return self._styles[style]


def _heading(name: str, text: str, note: str, room: int) -> Text:
    line = Text.assemble((name, "bold"), " " if name and text else "", " ".join(text.split()))
    ending = Text(f"  {note}" if note else "", "muted")
    line.truncate(max(room - ending.cell_len, 8), overflow="ellipsis")
    return line + ending


def marked(strip: Strip, start: int, end: int, style: Style) -> Strip:
    """`strip` with `style` laid over the cells from `start` to `end`."""
    middle = Strip(Segment.apply_style(strip.crop(start, end), post_style=style))
    return Strip.join([strip.crop(0, start), middle, strip.crop(end)])
