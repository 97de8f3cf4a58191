"""/settings: the way to Overrides, Auto-compact, Model and Theme."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from textual.content import Content
from textual.screen import Screen

from vera.agent.session import Session
from vera.commands.settings import rows_of
from vera.tui.screens.choice import ChoiceScreen, Meanings, name_of
from vera.tui.screens.picker import Picker
from vera.tui.screens.settings.auto_compact import AutoCompactScreen
from vera.tui.screens.settings.models import ModelScreen
from vera.tui.screens.settings.overrides import OverridesScreen
from vera.tui.text import MUTED, cell, plain

THEMES: Meanings = {"dark": "light text on a dark ground", "light": "dark text on a light ground"}


class MenuItem(Struct, frozen=True):
    name: str
    state: str
    purpose: str
    screen: Callable[[Session], Screen[None]]


def _theme_screen(session: Session) -> ChoiceScreen:
    return ChoiceScreen(session, "theme", THEMES, "Settings", "Theme")


class SettingsScreen(Picker[MenuItem, None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Settings")

    def options(self, typed: str) -> Sequence[MenuItem]:
        settings, policy, model = self.session.settings, self.session.policy, self.session.model
        changed = sum(row.is_set for row in rows_of(self.session))
        return (
            MenuItem(
                "Overrides",
                f"{changed} set" if changed else "all defaults",
                "The context limit, the compaction trigger and target, what is retained, and tool result limits.",
                OverridesScreen,
            ),
            MenuItem(
                "Auto-compact",
                f"{name_of(policy.auto)}, {policy.strategy}",
                "Whether Vera summarizes unasked, how, and with which model.",
                AutoCompactScreen,
            ),
            MenuItem("Model", model.ref if model else "none", "Choose a model, or add an endpoint.", ModelScreen),
            MenuItem("Theme", settings.config.theme, "Dark or light.", _theme_screen),
        )

    def draw(self, option: MenuItem, width: int) -> Content:
        return cell(option.name, 16) + cell(option.state, width - 16, MUTED)

    def explain(self, option: MenuItem) -> Content:
        return plain(f"{option.purpose}\nChanges are saved in {self.session.settings.paths.config}", MUTED)

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "open", "Esc": "close"}

    async def choose(self, option: MenuItem) -> None:
        await self.app.push_screen(option.screen(self.session))
