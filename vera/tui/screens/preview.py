"""/compact --preview: what a compaction would do, to apply, edit first or discard."""

from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from vera.commands.outcomes import Preview
from vera.text import clean
from vera.tui.screens.base import bind
from vera.tui.screens.editor import EditorScreen
from vera.tui.screens.page import ReadingScreen
from vera.tui.text import MUTED, plain
from vera.tui.transcript.blocks import Fixed, Markdown, TranscriptBlock
from vera.tui.transcript.parts import Words, words


def _section(title: str, lines: list[str], mark: str, style: str) -> TranscriptBlock:
    return Fixed(Words(title, "heading"), *(Words(line, "", mark, style, 2) for line in lines or ["nothing"]))


class PreviewScreen(ReadingScreen):
    BINDINGS: ClassVar[list[BindingType]] = [bind("1", "apply"), bind("e", "edit")]

    def __init__(self, preview: Preview) -> None:
        super().__init__("Compaction preview")
        self._preview = preview
        self._edited: str | None = None
        self._show()

    def _show(self) -> None:
        preview, summary = self._preview, self._summary()
        blocks = [_section("Goes", preview.goes, "−", "error"), _section("Stays", preview.stays, "✓", "success")]
        if preview.editable:
            title = "The summary" if self._edited is None else "The summary, as you edited it"
            blocks += Fixed(Words(title, "heading")), Markdown(summary)
        else:
            blocks.append(Fixed(Words("What the model would see", "heading"), *words(summary)))
        if preview.ledger:
            blocks.append(Fixed(Words("The ledger, written by Vera", "heading"), *words(preview.ledger, "muted")))
        self.read(*blocks)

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
            trail = (*self.trail, "Edit the summary")
            editor = EditorScreen(*trail, text=self._summary(), keep=self._keep, apply=self.action_apply)
            await self.app.push_screen(editor)
        else:
            self.say("A mechanical compaction has no summary to edit.")

    def _keep(self, text: str) -> None:
        if text != clean(self._summary()):
            self._edited = text
            self._show()
            self.redraw_edges()
