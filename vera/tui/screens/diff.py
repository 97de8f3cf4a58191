"""/diff: the changed files, then each one's diff."""

from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.checkpoints.review import FileDiff
from vera.commands.diff import Review, note, review
from vera.text import visible
from vera.tui.screens.base import bind
from vera.tui.screens.page import ReadingScreen
from vera.tui.text import MUTED, plain
from vera.tui.transcript.blocks import Fixed, TranscriptBlock
from vera.tui.transcript.diffs import diff_parts
from vera.tui.transcript.parts import Heading, Part, Position, Words, words

_MARKS = {"new": ("+", "success"), "deleted": ("-", "error"), "changed": ("•", "accent")}


class _File(TranscriptBlock):
    """Its lines are parsed only once it is scrolled to."""

    def __init__(self, name: str, file: FileDiff) -> None:
        super().__init__(file.hunks)
        self._name, self._file = name, file

    def make(self, unfolded: bool) -> list[Part]:
        file = self._file
        heading = Words(f"{visible(self._name)}  {note(file)}", "band bold", *_MARKS[file.status])
        return [heading, *diff_parts(self._name, file.hunks), *(words(file.remark, "muted") if file.remark else ())]


class DiffScreen(ReadingScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("tab", "other_scope"),
        bind("right", "next_file"),
        bind("left", "previous_file"),
    ]

    def __init__(self, session: Session, scope: str = "") -> None:
        super().__init__("Changes")
        self._session, self._scope = session, scope
        self._review: Review | None = None

    def on_mount(self) -> None:
        self.run_worker(self._load(self._scope), exclusive=True)

    async def _load(self, scope: str) -> None:
        self._review = found = await review(self._session, scope)
        self.trail = "Changes", found.title
        listed: list[Part] = [Heading(*_MARKS[file.status], "", name, note(file)) for name, file in found.files.items()]
        diffs = [_File(name, file) for name, file in found.files.items()]
        if len(diffs) == 1:
            self.read(*diffs)
        else:
            self.read(Fixed(*listed or [Words("No edit or command has changed a file.", "muted")]), *diffs)
        self.redraw_edges()

    def aside(self) -> Content:
        if self._review is None:
            return plain("Comparing…", MUTED)
        return plain(self._review.summary if self._review.files else "", MUTED)

    def keys(self) -> dict[str, str]:
        other = "this turn" if self._review and self._review.is_whole else "whole conversation"
        return {"↑↓ PgDn": "scroll", "←→": "file", "Tab": other, "Esc": "close"}

    def action_other_scope(self) -> None:
        if self._review:
            self.run_worker(self._load("turn" if self._review.is_whole else "all"), exclusive=True)

    def action_next_file(self) -> None:
        top = self._pager.first_in_sight
        if below := [start for start in self._starts_around(top[0]) if start > top]:
            self._pager.go_to(below[0])

    def action_previous_file(self) -> None:
        top = self._pager.first_in_sight
        if above := [start for start in self._starts_around(top[0]) if start < top]:
            self._pager.go_to(above[-1])

    def _starts_around(self, block: int) -> list[Position]:
        blocks = self._pager.blocks
        return [
            (near, int(blocks[near].spaced), 0) for near in (block - 1, block, block + 1) if 0 <= near < len(blocks)
        ]
