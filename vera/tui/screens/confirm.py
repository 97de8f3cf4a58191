"""A question that 1 agrees to and Escape declines."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from vera.tui.screens.base import BaseScreen, bind
from vera.tui.screens.widgets import Paragraph
from vera.tui.text import plain


class Confirm(BaseScreen[None]):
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
