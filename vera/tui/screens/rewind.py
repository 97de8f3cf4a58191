"""/rewind: go back to an earlier message, or take a rewind back, and perhaps undo the file changes made since."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.checkpoints.undo import UndoPlan
from vera.messages.entries import Entry, RewindEntry, UserEntry
from vera.text import one_line, plural
from vera.tui.screens.base import bind
from vera.tui.screens.page import PageScreen
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, ago, cell, lines, matches, plain

Point = UserEntry | RewindEntry
_FILES_LISTED = 8


def _label(point: Point, entries: Sequence[Entry]) -> str:
    if isinstance(point, UserEntry):
        return point.text
    target: Entry = point
    is_in_force = False
    while isinstance(target, RewindEntry) and target.target < target.id:
        target, is_in_force = entries[target.target - 1], not is_in_force
    message = one_line(target.text, 100) if isinstance(target, UserEntry) else ""
    return f"↩ {'Take back the rewind' if is_in_force else 'Rewind again'} to “{message}”"


class RewindScreen(Picker[Point, tuple[str, str]]):
    """Dismisses with the message's text, if one was taken back, and a report of what was undone."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Rewind", placeholder="Search your messages, newest first")
        rewinds = [entry for entry in session.conversation.live if isinstance(entry, RewindEntry)]
        points: list[Point] = [*session.rewind_points(), *rewinds]
        self._points = sorted(points, key=lambda point: -point.id)
        self._label = partial(_label, entries=session.conversation.entries)

    def options(self, typed: str) -> Sequence[Point]:
        return [point for point in self._points if matches(typed, self._label(point))] if typed else self._points

    def draw(self, option: Point, width: int) -> Content:
        style = "" if isinstance(option, UserEntry) else "$accent"
        return cell(self._label(option), width - 12, style) + cell(ago(option.at), 12, MUTED, "right")

    def explain(self, option: Point) -> Content:
        if isinstance(option, UserEntry):
            effect = "This message returns to the composer, and all after it is taken back."
        else:
            effect = "The conversation returns to where it stood just before this."
        files = len(self.session.checkpoints.changed_files(option.id - 1))
        changed = f"{plural(files, 'file')} changed since, which you may undo." if files else "No file changed since."
        return plain(f"{effect}\n{changed}", MUTED)

    def empty(self) -> str:
        return super().empty() if self._points else "There is no message to go back to yet."

    def aside(self) -> Content:
        return self.position()

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "rewind", "Esc": "close"}

    async def choose(self, option: Point) -> None:
        plan = await self.session.checkpoints.plan_undo(option.id - 1)
        await self.app.push_screen(_How(self.session, option, plan, partial(self._rewind, option)))

    async def _rewind(self, point: Point, undo_files: bool) -> None:
        report = await self.session.rewind(point.id, undo_files)
        self.app.pop_screen()
        self.dismiss((point.text if isinstance(point, UserEntry) else "", report))


class _How(Picker[bool, None]):
    """Whether to undo the files too, once they have been listed."""

    BINDINGS: ClassVar[list[BindingType]] = [bind("tab", "list_all")]

    def __init__(
        self, session: Session, point: Point, plan: UndoPlan, rewind: Callable[[bool], Awaitable[None]]
    ) -> None:
        super().__init__(session, "Rewind", one_line(_label(point, session.conversation.entries), 100))
        self._undid_files = isinstance(point, RewindEntry) and bool(point.changes)
        self._undone, self._rewind = len(plan.changes), rewind
        name = session.checkpoints.name
        self._files = [("leave", f"{name(path)}: {why}") for path, why in plan.left.items()]
        self._files += [("delete" if each.before is None else "restore", name(each.path)) for each in plan.changes]

    def options(self, typed: str) -> Sequence[bool]:
        return (False, True) if self._undone else (False,)

    def first(self) -> int:
        return int(self._undid_files)

    def draw(self, option: bool, width: int) -> Content:
        if option:
            return plain(f"Go back, and undo the changes to {plural(self._undone, 'file')}")
        return plain("Go back in the conversation only")

    def explain(self, option: bool) -> Content:
        if not self._files:
            return plain("Files stay as they are.", MUTED)
        listed = [
            cell(verb, 9, "$warning" if verb == "leave" else MUTED)
            + plain(one_line(about, 200), "" if option else MUTED)
            for verb, about in self._files[:_FILES_LISTED]
        ]
        if (more := len(self._files) - _FILES_LISTED) > 0:
            listed.append(plain(f"and {more:,} more", MUTED))
        if not option:
            return lines(plain("Files stay as they are. Undoing would:", MUTED), *listed)
        caveat = "Commits, and what commands did outside the project, are not undone."
        return lines(plain("This will:", MUTED), *listed, plain(f"\n{caveat}", MUTED))

    def keys(self) -> dict[str, str]:
        everything = {"Tab": "list all files"} if len(self._files) > _FILES_LISTED else {}
        return {"↑↓": "move", "Enter": "choose", **everything, "Esc": "back"}

    async def action_list_all(self) -> None:
        if self._files:
            listed = "\n".join(f"{verb:<9}{about}" for verb, about in self._files)
            await self.app.push_screen(PageScreen("Files to undo", listed))

    async def choose(self, option: bool) -> None:
        await self._rewind(option)
