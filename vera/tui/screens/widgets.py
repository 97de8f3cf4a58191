"""The small widgets that screens are built from."""

import asyncio
from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from vera.tui.text import NOTHING, plain

LONGEST_LINE, LONGEST_KEY = 256, 8192  # characters that a field takes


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
