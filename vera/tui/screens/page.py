"""A long read-only text. It is drawn by the transcript's pager, so its length costs nothing."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from vera.tui.screens.base import BaseScreen, bind
from vera.tui.text import plain, spread
from vera.tui.transcript.blocks import Fixed, TranscriptBlock
from vera.tui.transcript.pager import TOP, Pager
from vera.tui.transcript.parts import Part, words


class ReadingScreen(BaseScreen[None]):
    DEFAULT_CSS = """
    ReadingScreen { padding: 1 0 0 1; }
    ReadingScreen > #heading { padding: 0 2 0 1; max-width: 100%; }
    ReadingScreen > #keys { padding: 1 2 0 1; max-width: 100%; }
    ReadingScreen > Pager { height: 1fr; max-width: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("up", "move(-1)"),
        bind("down", "move(1)"),
        bind("pageup", "page(-1)"),
        bind("pagedown,space", "page(1)"),
        bind("home", "top"),
        bind("end", "bottom"),
    ]

    def __init__(self, *trail: str) -> None:
        super().__init__(*trail)
        self._pager = Pager()

    def read(self, *blocks: TranscriptBlock) -> None:
        blocks[0].spaced = False
        self._pager.blocks = list(blocks)
        self.action_top()

    def body(self) -> ComposeResult:
        yield self._pager

    def keys(self) -> dict[str, str]:
        return {"↑↓ PgUp PgDn": "scroll", "Esc": "close"}

    def draw_keys(self, width: int) -> Content:
        return spread(super().draw_keys(width), plain("" if self._pager.at_end else "↓ more", "$accent"), width)

    def on_pager_moved(self) -> None:
        self.redraw_edges()

    def action_move(self, lines: int) -> None:
        self._pager.move(lines)

    def action_page(self, pages: int) -> None:
        self._pager.turn_page(pages)

    def action_top(self) -> None:
        self._pager.go_to(TOP)

    def action_bottom(self) -> None:
        self._pager.go_to(None)


class PageScreen(ReadingScreen):
    def __init__(self, title: str, text: str) -> None:
        super().__init__(title)
        self.read(Fixed(*words(text)))


class FullScreen(ReadingScreen):
    """Something from the chat, with all the room there is. A question can be answered from here."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("ctrl+t", "close"),
        *(bind(key, f"answer('{key}')") for key in "123"),
    ]

    def __init__(
        self,
        title: str,
        parts: list[Part],
        answers: Mapping[str, str] | None = None,
        choose: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__(title)
        self._answers, self._choose = answers or {}, choose
        self.read(Fixed(*parts))

    def keys(self) -> dict[str, str]:
        return {**self._answers, "↑↓ PgDn": "scroll", "Esc": "back"}

    def action_answer(self, key: str) -> None:
        if self._choose and key in self._answers:
            self.dismiss(None)
            self._choose(key)
