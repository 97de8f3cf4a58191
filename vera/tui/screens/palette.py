"""Ctrl+P: every command, searched by its name and by what it does."""

from collections.abc import Sequence

from textual.content import Content

from vera.agent.session import Session
from vera.commands.registry import Command, commands_for
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, cell, matches


class PaletteScreen(Picker[Command, str]):
    """Dismisses with the line to run."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Command palette", placeholder="Search for a command")
        self._commands = commands_for(session)

    def options(self, typed: str) -> Sequence[Command]:
        found = (command for command in self._commands if matches(typed, f"/{command.name} {command.summary}"))
        return sorted(found, key=lambda command: not command.name.startswith(typed.lower().removeprefix("/")))

    def draw(self, option: Command, width: int) -> Content:
        return cell(f"/{option.name}", 22) + cell(option.summary, width - 23, MUTED).pad_left(1)

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "run", "Esc": "close"}

    async def choose(self, option: Command) -> None:
        self.dismiss(f"/{option.name}")
