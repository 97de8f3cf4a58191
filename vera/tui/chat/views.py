"""Opens the screen that a command asks for, importing it on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textual.screen import Screen

from vera.agent.session import Session
from vera.commands.outcomes import Open, Preview, Show
from vera.tui.chat.help import help_text

if TYPE_CHECKING:
    from vera.tui.app import VeraApp

_SCREENS = {
    "context": "context.ContextScreen",
    "settings": "settings.menu.SettingsScreen",
    "model": "settings.models.ModelScreen",
    "effort": "settings.effort.EffortScreen",
    "resume": "resume.ResumeScreen",
    "rewind": "rewind.RewindScreen",
}


def open_view(app: "VeraApp", session: Session, outcome: Open | Show | Preview) -> None:
    def rewound(result: tuple[str, str] | None) -> None:
        if result:
            message, report = result
            app.chat.composer.hand_back([message])
            app.chat.say(report)

    # The app waits for the screen before it takes another key.
    app.call_later(app.push_screen(_screen(session, outcome), rewound if outcome == Open("rewind") else None))


def _screen(session: Session, outcome: Open | Show | Preview) -> Screen[Any]:
    match outcome:
        case Open(view="help"):
            return _screen(session, Show("Help", help_text()))
        case Show():
            return _built("page.PageScreen", outcome.title, outcome.text)
        case Preview():
            return _built("preview.PreviewScreen", outcome)
        case Open():
            return _built(_SCREENS[outcome.view], session)


def _built(path: str, *arguments: object) -> Screen[Any]:
    module, name = path.rsplit(".", 1)
    screen: Screen[Any] = getattr(import_module(f"vera.tui.screens.{module}"), name)(*arguments)
    return screen
