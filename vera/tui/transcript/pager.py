"""A scrolling view that only ever lays out the lines in sight, however much lies above and below."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.cells import cell_len
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from vera.tui.theme import PALETTES
from vera.tui.transcript.blocks import TranscriptBlock
from vera.tui.transcript.painter import Painter, marked
from vera.tui.transcript.parts import Part, Position
from vera.tui.transcript.selection import Cell, Selection

TOP: Position = (0, 0, 0)
WHEEL_LINES = 3
_SELECTED = Style(reverse=True)
_FOUND = Style(bold=True, underline=True)


class Pager(Widget):
    """Scrolls by an anchor row, not an offset, since an offset would need the height of everything above it."""

    ALLOW_SELECT = False  # Textual's own selection needs those offsets too

    class Moved(Message):
        """The view left the end, or came back to it."""

    class Selected(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.blocks: list[TranscriptBlock] = []
        self.all_unfolded = False
        self.sought: re.Pattern[str] | None = None
        self.found: Position | None = None
        self.chosen: int | None = None  # the block that has a bar beside it
        self._top: Position | None = None  # None follows the end
        self._view: list[tuple[Position, Strip]] = []
        self._strips: list[Strip] = []
        self._painter: Painter | None = None
        self._pressed: Cell | None = None
        self._selection: Selection | None = None

    @property
    def at_end(self) -> bool:
        return self._top is None

    @property
    def first_in_sight(self) -> Position:
        return self._view[0][0] if self._view else TOP

    @property
    def last_in_sight(self) -> int:
        return self._view[-1][0][0] if self._view else 0

    @property
    def painter(self) -> Painter:
        palette, width = PALETTES[self.app.theme], self.size.width or self.app.size.width
        if not self._painter or (self._painter.palette, self._painter.width) != (palette, width):
            self._painter = Painter(palette, width, colour=not self.app.no_color)
        return self._painter

    def parts_of(self, index: int) -> Sequence[Part]:
        block = self.blocks[index]
        return block.parts(self.all_unfolded != block.flipped)

    def lines_from(self, start: Position) -> Iterator[tuple[Position, Strip]]:
        draw = self.painter.draw
        for index in range(start[0], len(self.blocks)):
            parts = self.parts_of(index)
            for part in range(start[1] if index == start[0] else 0, len(parts)):
                for line, strip in enumerate(draw(parts[part])):
                    if (index, part, line) >= start:
                        yield (index, part, line), strip

    def _lines_before(self, end: Position) -> Iterator[tuple[Position, Strip]]:
        draw = self.painter.draw
        for index in reversed(range(min(end[0] + 1, len(self.blocks)))):
            parts = self.parts_of(index)
            for part in reversed(range(min(end[1] + 1, len(parts)) if index == end[0] else len(parts))):
                for line, strip in reversed(list(enumerate(draw(parts[part])))):
                    if (index, part, line) < end:
                        yield (index, part, line), strip

    def redraw(self) -> None:
        """Look at the blocks again, and repaint the lines that differ."""
        height = self.size.height
        if not height:
            return
        if self._top is not None:
            self._view = list(islice(self.lines_from(self._top), height + 1))
            if len(self._view) <= height:
                self._anchor(None)
        if self._top is None:
            self._view = list(islice(self._lines_before((len(self.blocks), 0, 0)), height))[::-1]
        del self._view[height:]
        strips = [self._decorated(row, strip) for row, strip in self._view]
        strips += [self.painter.blank] * (height - len(strips))
        changed = [y for y, strip in enumerate(strips) if y >= len(self._strips) or strip is not self._strips[y]]
        self._strips = strips
        if changed:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def _decorated(self, row: Position, strip: Strip) -> Strip:
        if row[0] == self.chosen and row[1] >= self.blocks[row[0]].spaced:
            strip = self.painter.barred(strip)
        if self.sought:
            text = strip.text
            for match in self.sought.finditer(text):
                start, end = (cell_len(text[:at]) for at in match.span())
                strip = marked(strip, start, end, _FOUND + _SELECTED if row == self.found else _FOUND)
        if self._selection and (span := self._selection.span(row, self.size.width)):
            strip = marked(strip, *span, _SELECTED)
        return strip

    def render_lines(self, crop: Region) -> list[Strip]:
        """The lines are finished as they are, so Textual's pass for borders and padding is skipped."""
        if len(self._strips) != self.size.height or self._painter is not self.painter:
            self.redraw()
        strips = [strip.crop(crop.x, crop.right) for strip in self._strips[crop.y : crop.bottom]]
        for line_filter in self.app.get_line_filters() if self.app.no_color else ():
            strips = [strip.apply_filter(line_filter, self.styles.background) for strip in strips]
        return strips

    def on_resize(self) -> None:
        self.redraw()

    def _anchor(self, top: Position | None) -> None:
        if (top is None) != self.at_end:
            self.post_message(self.Moved())
        self._top = top

    def go_to(self, top: Position | None, *, lines_above: int = 0) -> None:
        """Show `top` with that many lines above it; None follows the end."""
        if top and (above := list(islice(self._lines_before(top), lines_above))):
            top = above[-1][0]
        self._anchor(top)
        self.redraw()

    def move(self, lines: int) -> None:
        if self._view and lines < 0:
            self.go_to(self._view[0][0], lines_above=-lines)
        elif self._view and not self.at_end:
            self.go_to(self._view[min(lines, len(self._view) - 1)][0])

    def turn_page(self, pages: int) -> None:
        self.move(pages * max(self.size.height - 2, 1))

    def choose(self, index: int) -> None:
        """Mark a block, and scroll no further than it takes to show it, or else its start."""
        self.chosen, start = index, (index, int(self.blocks[index].spaced), 0)
        self.redraw()
        if self._view and start < self._view[0][0]:
            self.go_to(start)
        elif self._view and index >= self.last_in_sight:
            rows = [row for row, _ in islice(self.lines_from(start), self.size.height) if row[0] == index]
            if rows[-1] > self._view[-1][0]:
                self.go_to(start, lines_above=self.size.height - len(rows))

    def flip(self, index: int) -> None:
        """Unfold one block, or fold it again. What is above it stays where it is."""
        self.blocks[index].flipped ^= True
        if self._view:
            folded_away = self._view[0][0][:2] >= (index, len(self.parts_of(index)))
            self._anchor((index, 0, 0) if folded_away else self._view[0][0])

    def unfold_all(self) -> None:
        """Unfold everything, or fold it again."""
        self.all_unfolded = not self.all_unfolded
        for block in self.blocks:
            block.flipped = False
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL_LINES)

    def _cell_at(self, event: events.MouseEvent) -> Cell:
        return self._view[max(0, min(event.y, len(self._view) - 1))][0], event.x

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and self._view:
            self._pressed = self._cell_at(event)
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed and self._view:
            if event.y >= self.size.height:
                self.move(1)
            elif event.y <= 0 and self._pressed[0] != self._view[0][0]:
                self.move(-1)
            cell = self._cell_at(event)
            self._selection = None if cell == self._pressed else Selection(cell, self._pressed)
            self.redraw()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        """A drag selects and copies; a click folds or unfolds."""
        self.release_mouse()
        self.redraw()  # the blocks may have changed since the last frame
        if self._selection:
            self.post_message(self.Selected(self._selection.text(self.lines_from(self._selection.first))))
        elif self._pressed and 0 <= event.y < len(self._view):
            self.flip(self._view[event.y][0][0])
        self._pressed = self._selection = None
        self.redraw()
