"""The mode and the model, as options that an editor offers."""

from typing import Any, TypedDict

from acp import schema

from vera.agent.session import Session
from vera.errors import UsageError
from vera.messages.tooling import WorkMode
from vera.providers.discovery import discover
from vera.text import one_line

_MODES: dict[WorkMode, str] = {
    "ask": "Asks before each edit; commands cannot change the project",
    "edits": "Edits and commands may change the project",
    "plan": "Changes nothing, and answers with a plan",
}


class State(TypedDict):
    modes: schema.SessionModeState  # for the editors that came before options
    config_options: list[Any]


class Choices:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._found: list[str] = []

    async def find_models(self) -> None:
        """Of the providers that are set up or have a key."""
        async for offers in discover(self._session.settings, ()):
            if isinstance(offers, list):
                self._found += (offer.ref for offer in offers)

    @property
    def current(self) -> tuple[WorkMode, str, int]:
        """Changes whenever the options do."""
        session = self._session
        return session.mode, session.model.ref if session.model else "", len(self._found)

    def state(self) -> State:
        modes = [schema.SessionMode(id=mode, name=mode.title(), description=about) for mode, about in _MODES.items()]
        current = schema.SessionModeState(current_mode_id=self._session.mode, available_modes=modes)
        return {"modes": current, "config_options": self.options()}

    def options(self) -> list[Any]:
        mode, model, _ = self.current
        choice = schema.SessionConfigSelectOption
        modes = [choice(value=mode, name=mode.title(), description=about) for mode, about in _MODES.items()]
        models = [choice(value=ref, name=ref or "None") for ref in dict.fromkeys((model, *self._found))]
        return [
            schema.SessionConfigOptionSelect(id=key, category=key, name=key.title(), current_value=now, options=offered)
            for key, now, offered in (("mode", mode, modes), ("model", model, models))
        ]

    async def choose(self, option: str, value: str) -> None:
        if option == "model" and value:
            await self._session.switch_model(value)
        elif option == "mode" and (mode := next((mode for mode in _MODES if mode == value), None)):
            self._session.set_mode(mode)
        else:
            given = one_line(f"{option}={value}", 80)
            raise UsageError(
                f"Cannot set {given}. The options are mode ({', '.join(_MODES)}) and model (PROVIDER/NAME)."
            )
