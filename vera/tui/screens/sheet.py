"""The frame of every screen: a heading, a line for what went wrong, and its keys."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input, Static

from vera.errors import VeraError
from vera.tui.screens.cells import MUTED, NOTHING, plain, spread

Result = TypeVar("Result")
LONGEST_LINE, LONGEST_KEY = 256, 8192  # characters that a field takes


def bind(keys: str, action: str) -> Binding:
    """Priority bindings run before the next key is routed, so keys typed ahead reach the screen they were meant for."""
    return Binding(keys, action, show=False, priority=True)


async def caught_up(widget: Widget) -> None:
    """Wait until `widget` has taken every key that was sent to it."""
    done = asyncio.Event()
    if widget.call_later(done.set):
        await done.wait()


class Drawn(Widget):
    """Lines that are drawn afresh for the width at hand."""

    DEFAULT_CSS = "Drawn { height: 1; text-wrap: nowrap; text-overflow: clip; }"

    def __init__(self, draw: Callable[[int], Content], id: str) -> None:
        super().__init__(id=id)
        self._draw = draw

    def render(self) -> Content:
        return self._draw(self.size.width)


class Paragraph(Static):
    """Wrapped text that takes no room while it is empty."""

    def __init__(self, id: str, text: Content = NOTHING) -> None:
        super().__init__(text, id=id)
        self._text = text
        self.display = bool(text)

    def show(self, text: Content) -> None:
        if not text.is_same(self._text):
            self._text = text
            self.display = bool(text)
            self.update(text)


class Field(Input):
    """A one-line input that takes keys strictly in the order they were typed."""

    DEFAULT_CSS = """
    Field.-textual-compact { padding: 0 2; &:focus { background-tint: $foreground 3%; } }
    Field > .input--placeholder { color: $text-muted; }
    """
    _EDITS: ClassVar[dict[str, str]] = {edit.key: edit.action for edit in Binding.make_bindings(Input.BINDINGS)}

    def __init__(self, placeholder: str, on_edit: Callable[[], None], *, secret: bool = False) -> None:
        longest = LONGEST_KEY if secret else LONGEST_LINE
        super().__init__(placeholder=placeholder, password=secret, max_length=longest, compact=True)
        self.select_on_focus = False
        self.cursor_blink = False
        self._tell = on_edit

    def validate_value(self, value: str) -> str:
        return plain(value).plain

    def watch_value(self) -> None:
        self._tell()

    async def on_key(self, event: events.Key) -> None:
        # Left to bubble up to the app, a Backspace would be overtaken by the characters typed after it.
        if event.key in self._EDITS and await self.app.run_action(self._EDITS[event.key], self):
            event.stop()


class Sheet(Screen[Result | None]):
    DEFAULT_CSS = """
    Sheet {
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
        self._edges = Drawn(self._draw_heading, "heading"), Drawn(self._draw_keys, "keys")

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

    def _draw_keys(self, width: int) -> Content:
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


class Confirm(Sheet[None]):
    """Asks before `act` runs. If it fails, the reason shows and the question stands."""

    DEFAULT_CSS = "Confirm > #question { margin-top: 0; }"
    BINDINGS: ClassVar[list[BindingType]] = [bind("1", "agree")]

    def __init__(self, *trail: str, question: Content, yes: str, no: str, act: Callable[[], object]) -> None:
        super().__init__(*trail)
        self._question, self._act = question, act
        self._keys = {"1": yes, "Esc": no}

    def body(self) -> ComposeResult:
        yield Paragraph("question", self._question)
        answers = (plain(f"{key:<5}", "bold $primary") + plain(does.capitalize()) for key, does in self._keys.items())
        yield Paragraph("answers", Content("\n").join(answers))

    def keys(self) -> dict[str, str]:
        return self._keys

    def action_agree(self) -> None:
        with self.reporting():
            self._act()
            self.dismiss(None)
