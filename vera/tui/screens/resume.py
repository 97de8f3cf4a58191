"""/resume: stored conversations, to open or delete."""

import asyncio
import os
import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.store.conversations import StoredConversation
from vera.text import one_line
from vera.tui.screens.base import bind
from vera.tui.screens.confirm import Confirm
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, NOTHING, ago, cell, lines, plain

_READ_AT_ONCE = 100  # logs, between updates of the list
_BEFORE_MATCH = 30  # characters


def _in_bytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(size / 1e3, 1):.0f} kB"


class _Messages(NamedTuple):
    text: str
    folded: str  # in lower case, with the conversation's id


def _read(listings: Sequence[StoredConversation]) -> dict[Path, _Messages]:
    texts = {listing: "\n".join(listing.typed()) for listing in listings}
    return {listing.path: _Messages(text, f"{text.casefold()} {listing.id}") for listing, text in texts.items()}


class ResumeScreen(Picker[StoredConversation, None]):
    BINDINGS: ClassVar[list[BindingType]] = [bind("delete", "delete"), bind("tab", "other_scope")]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Resume", placeholder="Search everything you typed, and ids")
        self._is_everywhere = False
        self._listings: list[StoredConversation] = []
        self._typed_in: dict[Path, _Messages] = {}  # filled in the background
        # Both read the disk, so they wait until a row is drawn.
        self._title, self._size_of = cache(StoredConversation.title), cache(StoredConversation.size)
        self._list()

    def _list(self) -> None:
        self._listings = []
        with self.reporting():
            self._listings = self.session.store.listings(everywhere=self._is_everywhere)

    def on_mount(self) -> None:
        self.run_worker(self._read_messages(), exclusive=True)

    def _unread(self) -> list[StoredConversation]:
        return [listing for listing in self._listings if listing.path not in self._typed_in]

    async def _read_messages(self) -> None:
        while unread := self._unread()[:_READ_AT_ONCE]:
            self._typed_in |= await asyncio.to_thread(_read, unread)
            self.reload()

    def options(self, typed: str) -> Sequence[StoredConversation]:
        if not (words := typed.casefold().split()):
            return list(self._listings)
        read = ((listing, self._typed_in.get(listing.path)) for listing in self._listings)
        return [listing for listing, messages in read if messages and all(word in messages.folded for word in words)]

    def explain(self, option: StoredConversation) -> Content:
        """Where it began, if not here, and the message that the search found, if that is not its title."""
        notes = []
        if option.folder not in ("", str(self.session.store.folder)):
            notes.append(f"Began in {option.folder}{'' if os.path.isdir(option.folder) else ', which is gone'}")
        title = self._title(option).casefold()
        word = next((word for word in self.typed.split() if word.casefold() not in title), "")
        if word and (found := re.search(re.escape(word), self._typed_in[option.path].text, re.IGNORECASE)):
            start = max(found.start() - _BEFORE_MATCH, found.string.rfind("\n", 0, found.start()) + 1)
            notes.append(f"“{one_line(found.string[start : start + 200].splitlines()[0], 70)}”")
        return plain("\n".join(notes), MUTED) if notes else NOTHING

    def _is_open(self, listing: StoredConversation) -> bool:
        return listing.path == self.session.conversation.path

    def first(self) -> int:
        return int(bool(self.shown) and self._is_open(self.shown[0]))

    def draw(self, option: StoredConversation, width: int) -> Content:
        when = cell("this one", 12, "$accent", "right") if self._is_open(option) else None
        return Content.assemble(
            cell(self._title(option), width - 35),
            cell("-p" if option.headless else "", 3, MUTED, "right"),
            when or cell(ago(option.modified), 12, MUTED, "right"),
            cell(_in_bytes(self._size_of(option)), 10, MUTED, "right"),
            cell(option.id, 10, MUTED, "right"),
        )

    def empty(self) -> str:
        if not self._listings:
            return f"There are no conversations {'' if self._is_everywhere else 'in this project '}yet."
        return "Searching…" if self._unread() else super().empty()

    def aside(self) -> Content:
        return self.position()

    def keys(self) -> dict[str, str]:
        other = "this project" if self._is_everywhere else "all folders"
        return {"↑↓": "move", "Enter": "resume", "Tab": other, "Del": "delete", "Esc": "close"}

    def action_other_scope(self) -> None:
        self._is_everywhere = not self._is_everywhere
        self.trail = ("Resume", "All folders") if self._is_everywhere else ("Resume",)
        self._list()
        self.reload()
        self.run_worker(self._read_messages(), exclusive=True)

    async def highlighted(self) -> StoredConversation | None:
        """Keys typed ahead must act on the finished search."""
        await super().highlighted()
        if self.typed:
            await self._read_messages()
        return await super().highlighted()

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
            plain(f"Delete this conversation and its saved files ({_in_bytes(self._size_of(listing))}) for good?\n"),
            plain(self._title(listing), MUTED),
        )
        delete = partial(self._delete, listing)
        await self.app.push_screen(Confirm("Resume", "Delete", question=question, yes="delete", no="keep", act=delete))

    def _delete(self, listing: StoredConversation) -> None:
        self.session.store.delete(listing)
        self._listings.remove(listing)
        self.reload()
