"""The widget for the single lines around the composer."""

from textual.content import Content
from textual.widget import Widget

from vera.tui.text import NOTHING, spread


class Line(Widget):
    """One row with a text at each end; the left one gives way. Changing it never lays the screen out again."""

    DEFAULT_CSS = "Line { height: 1; }"
    ALLOW_SELECT = False

    def __init__(self, right: Content = NOTHING, id: str | None = None) -> None:
        super().__init__(id=id)
        self._shown = (NOTHING, right)

    def show(self, left: Content, right: Content = NOTHING) -> None:
        if not (left.is_same(self._shown[0]) and right.is_same(self._shown[1])):
            self._shown = left, right
            self.refresh()

    def render(self) -> Content:
        return spread(*self._shown, self.size.width - 2).pad_left(1)
