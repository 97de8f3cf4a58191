"""/rewind: go back to an earlier message, and perhaps undo the file changes made since."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.content import Content

from vera.agent.session import Session
from vera.messages.entries import UserEntry
from vera.text import one_line, plural
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, ago, cell, lines, matches, plain

COMMANDS_STAY = "What commands did is not undone."
FILES_LISTED = 8


class RewindScreen(Picker[UserEntry, tuple[str, str]]):
    """Dismisses with the message's text and a report of what was undone."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Rewind", placeholder="Search your messages, newest first")
        self._points = sorted(session.rewind_points(), key=lambda entry: -entry.id)

    def options(self, typed: str) -> Sequence[UserEntry]:
        return [entry for entry in self._points if matches(typed, entry.text)] if typed else self._points

    def draw(self, option: UserEntry, width: int) -> Content:
        return cell(option.text, width - 12) + cell(ago(option.at), 12, MUTED, "right")

    def _files_since(self, entry: UserEntry) -> list[str]:
        folder = f"{self.session.folder}/"
        return sorted({change.path.removeprefix(folder) for change in self.session.changes_since(entry.id)})

    def explain(self, option: UserEntry) -> Content:
        files = self._files_since(option)
        changed = f"{plural(len(files), 'file')} changed since, which you may undo." if files else "No edits to undo."
        return plain(
            f"This message returns to the composer, and all after it is taken back.\n{changed} {COMMANDS_STAY}",
            MUTED,
        )

    def empty(self) -> str:
        return super().empty() if self._points else "There is no message to go back to yet."

    def aside(self) -> Content:
        return self.position()

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "rewind", "Esc": "close"}

    async def choose(self, option: UserEntry) -> None:
        await self.app.push_screen(_How(self.session, option, self._files_since(option), partial(self._rewind, option)))

    def _rewind(self, entry: UserEntry, undo_files: bool) -> None:
        report = self.session.rewind(entry.id, undo_files)
        self.app.pop_screen()
        self.dismiss((entry.text, report))


class _How(Picker[bool, None]):
    """Whether to undo the files too. It also confirms, since a rewind cannot be taken back."""

    def __init__(self, session: Session, entry: UserEntry, files: list[str], rewind: Callable[[bool], None]) -> None:
        super().__init__(session, "Rewind", one_line(entry.text, 100))
        self._files, self._rewind = files, rewind

    def options(self, typed: str) -> Sequence[bool]:
        return (False, True) if self._files else (False,)

    def draw(self, option: bool, width: int) -> Content:
        if option:
            return plain(f"Rewind, and undo the changes to {plural(len(self._files), 'file')}")
        return plain("Rewind the conversation only")

    def explain(self, option: bool) -> Content:
        if not option:
            return plain(f"Files stay as they are. {COMMANDS_STAY}", MUTED)
        more = len(self._files) - FILES_LISTED
        return lines(
            *(plain(one_line(path, 70)) for path in self._files[:FILES_LISTED]),
            *[plain(f"and {more:,} more")] * (more > 0),
            plain(f"\nA file that has since changed in another way is left alone. {COMMANDS_STAY}", MUTED),
        )

    async def choose(self, option: bool) -> None:
        self._rewind(option)
