"""What a drag of the mouse covers, and its text."""

from collections.abc import Iterable
from textwrap import dedent

from textual.strip import Strip

from vera.tui.transcript.painter import MARGIN
from vera.tui.transcript.parts import Position

Cell = tuple[Position, int]


class Selection:
    def __init__(self, one: Cell, other: Cell) -> None:
        (self.first, self._start), (self._last, self._end) = sorted((one, other))

    def span(self, row: Position, width: int) -> tuple[int, int] | None:
        """The columns that are selected in `row`."""
        if not self.first <= row <= self._last:
            return None
        return max(self._start if row == self.first else 0, MARGIN), self._end + 1 if row == self._last else width

    def text(self, rows: Iterable[tuple[Position, Strip]]) -> str:
        """`rows` start at `first`, and may go on past the selection."""
        lines = []
        for row, strip in rows:
            if not (span := self.span(row, strip.cell_length)):
                break
            lines.append(" " * span[0] + strip.crop(*span).text.rstrip())
        return dedent("\n".join(lines)).strip()
