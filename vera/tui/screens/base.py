"""The frame of every screen: a heading, a line for what went wrong, and its keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen

from vera.errors import VeraError
from vera.tui.screens.widgets import Drawn, Paragraph
from vera.tui.text import MUTED, NOTHING, plain, spread

Result = TypeVar("Result")


def bind(keys: str, action: str) -> Binding:
    """Priority bindings run before the next key is routed, so keys typed ahead reach the screen they were meant for."""
    return Binding(keys, action, show=False, priority=True)


class BaseScreen(Screen[Result | None]):
    DEFAULT_CSS = """
    BaseScreen {
        background: $background;
        padding: 1 2 0 2;
        overflow: hidden hidden;
        & > * { max-width: 110; }
        & > #heading { margin-bottom: 1; }
        & > Paragraph { margin-top: 1; padding: 0 2; }
        & > #keys { dock: bottom; height: 2; padding-top: 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [bind("escape", "close")]

    def __init__(self, *trail: str) -> None:
        """`trail` is the way here, as in Settings › Overrides."""
        super().__init__()
        self.trail = trail
        self._message = Paragraph("message")
        self._edges = Drawn(self._draw_heading, "heading"), Drawn(self.draw_keys, "keys")

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def keys(self) -> dict[str, str]:
        """Each key, and what it does."""
        raise NotImplementedError

    def aside(self) -> Content:
        """What stands to the right of the heading."""
        return NOTHING

    def compose(self) -> ComposeResult:
        heading, keys = self._edges
        yield from (heading, *self.body(), self._message, keys)

    def _draw_heading(self, width: int) -> Content:
        *way, here = self.trail
        title = plain("".join(f"{step} › " for step in way), MUTED) + plain(here.replace("\n", " "), "bold $primary")
        return spread(title, self.aside(), width)

    def draw_keys(self, width: int) -> Content:
        return Content("   ").join(plain(key) + plain(f" {does}", MUTED) for key, does in self.keys().items())

    def redraw_edges(self) -> None:
        for edge in self._edges:
            edge.refresh()

    def say(self, text: str, style: str = MUTED) -> None:
        self._message.show(plain(text, style))

    @contextmanager
    def reporting(self, lead: str = "") -> Iterator[None]:
        """An expected failure ends the block and is shown on the screen."""
        try:
            yield
        except VeraError as error:
            self.say(f"{lead}{error}", "$error")

    def action_close(self) -> None:
        self.dismiss(None)
