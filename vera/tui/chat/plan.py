"""The choices under a plan. Typing goes on planning, so a key answers only when nothing follows it."""

from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widgets import Static

from vera.tui.chat.composer import Composer
from vera.tui.chat.held_key import HeldKey
from vera.tui.text import MUTED, answer

if TYPE_CHECKING:
    from vera.agent.session import Session

NEXT_KEY = 0.7  # seconds; long enough for the second letter of "explain"
_ANSWERS = {"1": "Accept", "2": "Compact, then accept", "e": "Edit first"}


class PlanPrompt(Static):
    DEFAULT_CSS = """
    PlanPrompt { padding: 0 1 0 3; border-top: solid $secondary; }
    PlanPrompt { border-title-color: $foreground; border-title-style: bold; }
    """

    def __init__(self, composer: Composer) -> None:
        answers = [answer(*pair) for pair in _ANSWERS.items()]
        super().__init__(Content("   ").join([*answers, Content.styled("or type to go on planning", MUTED)]))
        self.display = False
        self._composer, self._held = composer, HeldKey(composer, self._choose)
        self._session: Session | None = None
        self._proposed: str | None = None
        self._text = ""  # as the user has edited it

    def follow(self, session: "Session") -> None:
        plan = None if session.busy else session.plan
        if plan and plan != self._proposed:
            self._proposed = plan
            self._keep(plan)
        self._session, self.display = session, bool(plan)

    def _keep(self, text: str) -> None:
        self._text = text
        self.border_title = Content(" Carry out this plan? " if text == self._proposed else " Carry out your edit? ")

    def offer(self, key: str) -> bool:
        """Whether `key` was taken."""
        if key == "enter":
            return self._held.confirm()
        if self._held.release() or not self.display or self._composer.text or key not in _ANSWERS:
            return False
        self._held.hold(key, NEXT_KEY)
        return True

    def _choose(self, key: str) -> None:
        if key == "e":
            from vera.tui.screens.editor import EditorScreen

            editor = EditorScreen("Plan", "Edit", text=self._text, keep=self._keep, apply=partial(self._choose, "1"))
            self.app.call_later(self.app.push_screen(editor))
        elif self._session and self.display and self._text.strip():
            self._session.start_work(partial(self._session.accept_plan, self._text, compact=key == "2"))
