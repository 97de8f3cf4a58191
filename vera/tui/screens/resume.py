"""/resume: this folder's conversations, to open or delete."""

from collections.abc import Sequence
from functools import cache, partial
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.store.conversations import StoredConversation
from vera.tui.screens.base import bind
from vera.tui.screens.confirm import Confirm
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, ago, cell, lines, matches, plain


def _in_bytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"


class ResumeScreen(Picker[StoredConversation, None]):
    BINDINGS: ClassVar[list[BindingType]] = [bind("delete", "delete")]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Resume", placeholder="Search first messages and ids")
        self._listings = session.store.listings()
        # Both read the disk, so they wait until a row is drawn or searched.
        self._title, self._size_of = cache(StoredConversation.title), cache(StoredConversation.size)

    def options(self, typed: str) -> Sequence[StoredConversation]:
        return [found for found in self._listings if not typed or matches(typed, f"{self._title(found)} {found.id}")]

    def _is_open(self, listing: StoredConversation) -> bool:
        return listing.path == self.session.conversation.path

    def first(self) -> int:
        return int(bool(self.shown) and self._is_open(self.shown[0]))

    def draw(self, option: StoredConversation, width: int) -> Content:
        when = cell("this one", 12, "$accent", "right") if self._is_open(option) else None
        return Content.assemble(
            cell(self._title(option), width - 32),
            when or cell(ago(option.modified), 12, MUTED, "right"),
            cell(_in_bytes(self._size_of(option)), 10, MUTED, "right"),
            cell(option.id, 10, MUTED, "right"),
        )

    def empty(self) -> str:
        return super().empty() if self._listings else "There are no conversations in this folder yet."

    def aside(self) -> Content:
        return self.position()

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "resume", "Del": "delete", "Esc": "close"}

    async def choose(self, option: StoredConversation) -> None:
        self.session.resume(option)
        self.dismiss(None)

    async def action_delete(self) -> None:
        if not (listing := await self.highlighted()):
            return
        if self._is_open(listing):
            self.say("This conversation is open. Start another with /new, then delete it.", "$error")
            return
        question = lines(
            plain(f"Delete this conversation and its saved outputs ({_in_bytes(self._size_of(listing))}) for good?\n"),
            plain(self._title(listing), MUTED),
        )
        delete = partial(self._delete, listing)
        await self.app.push_screen(Confirm("Resume", "Delete", question=question, yes="delete", no="keep", act=delete))

    def _delete(self, listing: StoredConversation) -> None:
        self.session.store.delete(listing)
        self._listings.remove(listing)
        self.reload()
