"""A setting with a few named values."""

from collections.abc import Mapping, Sequence

from textual.content import Content

from vera.agent.session import Session
from vera.commands.settings import model_ref
from vera.config.dotted import value_of
from vera.config.inert import overruled
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, NOTHING, plain, ticked

Meanings = Mapping[str | bool | None, str]  # what each value means; None is the default
Choice = tuple[str | bool | None, str]


def name_of(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "Default" if value is None else str(value)


class ChoiceScreen(Picker[Choice, None]):
    def __init__(self, session: Session, key: str, meanings: Meanings, *trail: str) -> None:
        super().__init__(session, *trail)
        self._key, self._meanings = key, meanings

    def options(self, typed: str) -> Sequence[Choice]:
        return list(self._meanings.items())

    def _current(self) -> str | bool | None:
        settings = self.session.settings
        unset = None in self._meanings and not settings.is_set(self._key)
        return None if unset else value_of(settings.saved, self._key)

    def first(self) -> int:
        return list(self._meanings).index(self._current())

    def draw(self, option: Choice, width: int) -> Content:
        value, meaning = option
        return ticked(name_of(value), value == self._current(), 16) + plain(meaning, MUTED)

    def explain(self, option: Choice) -> Content:
        reason = overruled(self._key, self.session.settings, model_ref(self.session), name_of)
        return plain(f"This has no effect now: {reason}.", "$warning") if reason else NOTHING

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "save", "Esc": "back without saving"}

    async def choose(self, option: Choice) -> None:
        with self.reporting("Not set: "):
            self.session.save_settings({self._key: option[0]})
            self.dismiss(None)
