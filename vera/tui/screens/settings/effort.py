"""/effort: how much the model reasons before it answers."""

from vera.agent.session import Session
from vera.tui.screens.choice import ChoiceScreen, Meanings

LEVELS: Meanings = {
    None: "the model decides",
    "off": "no reasoning, where the model allows that",
    "low": "quick and cheap",
    "medium": "a balance of depth and cost",
    "high": "slower, for hard problems",
}


class EffortScreen(ChoiceScreen):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "effort", LEVELS, "Reasoning effort")
