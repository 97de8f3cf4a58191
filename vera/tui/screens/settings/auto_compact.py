"""/settings › Auto-compact: whether, how and by which model older messages are summarized."""

from collections.abc import Sequence

from msgspec import Struct
from textual.content import Content

from vera.agent.session import Session
from vera.commands.settings import model_ref
from vera.config.dotted import value_of
from vera.config.inert import SUMMARY_MODEL, why_inert
from vera.text import one_line
from vera.tui.screens.choice import ChoiceScreen, Meanings, name_of
from vera.tui.screens.picker import Picker
from vera.tui.screens.settings.overrides import explanation, status_columns


class Setting(Struct, frozen=True):
    key: str
    label: str
    purpose: str
    meanings: Meanings


SETTINGS = (
    Setting(
        "compaction.auto",
        "Auto-compact",
        "Whether Vera summarizes unasked at the trigger. Old tool results are trimmed either way.",
        {None: "on", True: "summarize at the trigger", False: "only on /compact; a request that cannot fit is held"},
    ),
    Setting(
        "compaction.strategy",
        "Strategy",
        "How older messages are made smaller.",
        {None: "llm", "llm": "a model writes a summary", "mechanical": "each message is cut short, with no model call"},
    ),
    Setting(
        "compaction.mode",
        "Mechanical mode",
        "How much an automatic mechanical compaction cuts, also when it stands in for a failed summary.",
        {
            None: "conservative",
            "conservative": "keeps the assistant's messages and more of yours",
            "default": "shortens long messages of every kind",
            "aggressive": "keeps the least",
        },
    ),
    Setting(
        "compaction.notify",
        "Notify",
        "Whether automatic trims and summaries leave a receipt in the transcript.",
        {None: "on", True: "show a receipt", False: "compact quietly"},
    ),
    Setting(
        SUMMARY_MODEL, "Summary model", "The model that writes summaries. The active one can read its own cache.", {}
    ),
)


class AutoCompactScreen(Picker[Setting, None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Settings", "Auto-compact")

    def options(self, typed: str) -> Sequence[Setting]:
        return SETTINGS

    def _reason(self, key: str) -> str:
        session = self.session
        return why_inert(key, session.settings, session.policy, model_ref(session), name_of)

    def draw(self, option: Setting, width: int) -> Content:
        settings = self.session.settings
        saved = value_of(settings.saved, option.key)
        value = "the active one" if saved is None else one_line(name_of(saved), 28)
        is_set, live = settings.is_set(option.key), not self._reason(option.key)
        return status_columns(option.label, f"{value:<28}", is_set=is_set, live=live)

    def explain(self, option: Setting) -> Content:
        reason = self._reason(option.key)
        return explanation(option.purpose, reason and f"Inert: {reason}.", live=not reason)

    async def choose(self, option: Setting) -> None:
        if option.key == SUMMARY_MODEL:
            from vera.tui.screens.settings.models import SummaryModelScreen

            await self.app.push_screen(SummaryModelScreen(self.session))
        else:
            trail = (*self.trail, option.label)
            await self.app.push_screen(ChoiceScreen(self.session, option.key, option.meanings, *trail))
