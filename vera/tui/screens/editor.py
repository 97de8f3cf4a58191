"""A text that the model wrote, for the user to edit before it is applied."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import TextArea

from vera.text import clean
from vera.tui.screens.base import BaseScreen, bind
from vera.tui.screens.widgets import caught_up


class EditorScreen(BaseScreen[None]):
    """Escape keeps the edit, since the screen behind it is where things are applied or discarded."""

    DEFAULT_CSS = "EditorScreen > TextArea.-textual-compact { height: 1fr; padding: 0 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [bind("escape", "finish(False)"), bind("ctrl+s", "finish(True)")]

    def __init__(self, *trail: str, text: str, keep: Callable[[str], None], apply: Callable[[], None]) -> None:
        super().__init__(*trail)
        self._area = TextArea(clean(text), compact=True, highlight_cursor_line=False)
        self._area.cursor_blink = False
        self._keep, self._apply = keep, apply

    def body(self) -> ComposeResult:
        yield self._area

    def keys(self) -> dict[str, str]:
        return {"Ctrl+S": "apply", "Esc": "back, keeping the edit"}

    async def action_finish(self, apply: bool) -> None:
        await caught_up(self._area)
        self._keep(self._area.text)
        self.dismiss(None)
        if apply:
            self._apply()
