"""The screen that each command opens, imported on first use."""

from importlib import import_module
from typing import Any

from textual.screen import Screen

from vera.agent.session import Session
from vera.commands.outcomes import Open, Preview, Show, View
from vera.tui.chat.help import help_text

_SCREENS: dict[View, str] = {
    "context": "context.ContextScreen",
    "diff": "diff.DiffScreen",
    "effort": "settings.effort.EffortScreen",
    "jobs": "jobs.JobsScreen",
    "mcp": "mcp.McpScreen",
    "model": "settings.models.ModelScreen",
    "permissions": "permissions.PermissionsScreen",
    "resume": "resume.ResumeScreen",
    "rewind": "rewind.RewindScreen",
    "settings": "settings.menu.SettingsScreen",
}


def screen_for(session: Session, outcome: Open | Show | Preview) -> Screen[Any]:
    """A screen in the table is made from the session and, if the command had one, its argument."""
    match outcome:
        case Open(view="help"):
            return _built("page.PageScreen", "Help", help_text(session))
        case Open(argument=""):
            return _built(_SCREENS[outcome.view], session)
        case Open():
            return _built(_SCREENS[outcome.view], session, outcome.argument)
        case Show():
            return _built("page.PageScreen", outcome.title, outcome.text)
        case Preview():
            return _built("preview.PreviewScreen", outcome)


def _built(path: str, *arguments: object) -> Screen[Any]:
    module, name = path.rsplit(".", 1)
    screen: Screen[Any] = getattr(import_module(f"vera.tui.screens.{module}"), name)(*arguments)
    return screen
