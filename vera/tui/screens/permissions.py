"""/permissions: what "always" has granted, to keep for the project or to remove."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.commands.permissions import NO_GRANTS, lifetime, mode_line
from vera.text import one_line
from vera.tools.permissions.grants import Grant
from vera.tui.screens.base import bind
from vera.tui.screens.picker import Picker
from vera.tui.screens.widgets import Paragraph
from vera.tui.text import MUTED, NOTHING, cell, plain, short_path


class PermissionsScreen(Picker[Grant, None]):
    DEFAULT_CSS = "PermissionsScreen > #mode { margin: 0 0 1 0; }"
    BINDINGS: ClassVar[list[BindingType]] = [bind("delete,backspace", "remove")]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Permissions")
        self._granted = session.permissions.granted
        self._kept: Sequence[Grant] = ()

    def body(self) -> ComposeResult:
        yield Paragraph("mode", plain(mode_line(self.session), MUTED))
        yield from super().body()

    def options(self, typed: str) -> Sequence[Grant]:
        self._kept = self._granted.for_project()
        return self._granted.all()

    def draw(self, option: Grant, width: int) -> Content:
        is_kept = option in self._kept
        lasts = cell(lifetime(is_kept), 19, "$accent" if is_kept else MUTED, "right")
        return cell(option.description, width - 19) + lasts

    def explain(self, option: Grant) -> Content:
        root = short_path(self.session.project.root)
        where = f"every conversation in {root}" if option in self._kept else "this conversation"
        return plain(f"In {where}, Vera does not ask about {one_line(option.description, 400)}.")

    def aside(self) -> Content:
        return self.position() if len(self.shown) > 1 else NOTHING

    def empty(self) -> str:
        return NO_GRANTS

    def keys(self) -> dict[str, str]:
        if not self.shown:
            return {"Esc": "close"}
        toggle = "this conversation only" if self.shown[self.rows.cursor] in self._kept else "keep for this project"
        return {"↑↓": "move", "Enter": toggle, "Del": "remove", "Esc": "close"}

    async def choose(self, option: Grant) -> None:
        self._granted.set_kept(option, option not in self._kept)
        self.reload()

    async def action_remove(self) -> None:
        if grant := await self.highlighted():
            with self.reporting():
                self._granted.remove(grant)
                self.reload()
                self.say(f"Removed: {one_line(grant.description, 200)}.")
