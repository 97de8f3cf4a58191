"""/compact --preview: what a compaction would do, to apply, edit first or discard."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widgets import TextArea

from vera.commands.outcomes import Preview
from vera.text import clean
from vera.tui.screens.base import BaseScreen, bind
from vera.tui.screens.page import Reader
from vera.tui.screens.widgets import caught_up
from vera.tui.text import MUTED, plain
from vera.tui.transcript.items import Fixed, Growing, Item
from vera.tui.transcript.parts import Words, words


def _section(title: str, lines: list[str], mark: str, style: str) -> Item:
    return Fixed(Words(title, "heading"), *(Words(line, "", mark, style, 2) for line in lines or ["nothing"]))


class PreviewScreen(Reader):
    BINDINGS: ClassVar[list[BindingType]] = [bind("1", "apply"), bind("e", "edit")]

    def __init__(self, preview: Preview) -> None:
        super().__init__("Compaction preview")
        self._preview = preview
        self._edited: str | None = None
        self._show()

    def _show(self) -> None:
        preview, summary = self._preview, self._summary()
        items = [_section("Goes", preview.goes, "−", "error"), _section("Stays", preview.stays, "✓", "success")]
        if preview.editable:
            title = "The summary" if self._edited is None else "The summary, as you edited it"
            items += Fixed(Words(title, "heading")), Growing(summary)
        else:
            items.append(Fixed(Words("What the model would see", "heading"), *words(summary)))
        if preview.ledger:
            items.append(Fixed(Words("The ledger, written by Vera", "heading"), *words(preview.ledger, "muted")))
        self.read(*items)

    def _summary(self) -> str:
        return self._preview.summary if self._edited is None else self._edited

    def aside(self) -> Content:
        before, after = self._preview.before, self._preview.after
        note = f"{after / before - 1:+.0%}" if self._edited is None else "before your edit"
        return plain(f"{before:,} → {after:,} tokens", "bold") + plain(f"  {note}", MUTED)

    def keys(self) -> dict[str, str]:
        edit = {"e": "edit the summary"} if self._preview.editable else {}
        return {"1": "apply", **edit, "Esc": "discard", "↑↓ PgUp PgDn": "scroll"}

    def action_apply(self) -> None:
        with self.reporting():
            self._preview.apply(self._edited)
            self.dismiss(None)

    async def action_edit(self) -> None:
        if self._preview.editable:
            await self.app.push_screen(_Editor(self._summary(), self._keep, self.action_apply))
        else:
            self.say("A mechanical compaction has no summary to edit.")

    def _keep(self, text: str) -> None:
        if text != clean(self._summary()):
            self._edited = text
            self._show()
            self.redraw_edges()


class _Editor(BaseScreen[None]):
    """Escape keeps the edit, since the preview behind it is where things are applied or discarded."""

    DEFAULT_CSS = "_Editor > TextArea.-textual-compact { height: 1fr; padding: 0 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [bind("escape", "finish(False)"), bind("ctrl+s", "finish(True)")]

    def __init__(self, text: str, keep: Callable[[str], None], apply: Callable[[], None]) -> None:
        super().__init__("Compaction preview", "Edit the summary")
        self._area = TextArea(clean(text), compact=True, highlight_cursor_line=False)
        self._area.cursor_blink = False
        self._keep, self._apply = keep, apply

    def body(self) -> ComposeResult:
        yield self._area

    def keys(self) -> dict[str, str]:
        return {"Ctrl+S": "apply", "Esc": "back to the preview, keeping the edit"}

    async def action_finish(self, apply: bool) -> None:
        await caught_up(self._area)
        self._keep(self._area.text)
        self.dismiss(None)
        if apply:
            self._apply()
