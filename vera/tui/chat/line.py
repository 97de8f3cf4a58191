"""The single lines around the composer."""

import time

from textual.content import Content
from textual.widget import Widget

from vera.tui.chat.frames import Frames
from vera.tui.text import NOTHING, spread

HINT_SECONDS = 3.0


class Line(Widget):
    """One row with a text at each end; the left one gives way. Changing it never lays the screen out again."""

    DEFAULT_CSS = "Line { height: 1; }"
    ALLOW_SELECT = False

    def __init__(self, right: Content = NOTHING) -> None:
        super().__init__()
        self._shown = (NOTHING, right)

    def show(self, left: Content, right: Content = NOTHING) -> None:
        if not (left.is_same(self._shown[0]) and right.is_same(self._shown[1])):
            self._shown = left, right
            self.refresh()

    def render(self) -> Content:
        return spread(*self._shown, self.size.width - 2).pad_left(1)


class ActivityLine(Line):
    """Says what Vera is doing, unless a passing hint takes its place."""

    DEFAULT_CSS = "ActivityLine { margin-top: 1; }"

    def __init__(self, frames: Frames) -> None:
        super().__init__()
        self._frames = frames
        self._hint, self._hint_ends = "", 0.0

    @property
    def hint_seconds_left(self) -> float:
        return max(self._hint_ends - time.monotonic(), 0.0) if self._hint else 0.0

    @property
    def current_hint(self) -> str:
        return self._hint if self.hint_seconds_left else ""

    def hint(self, text: str) -> None:
        self._hint, self._hint_ends = text, time.monotonic() + HINT_SECONDS
        self._frames.request()
