"""/settings › Overrides: the eleven rows, their value screens, and the two confirmations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from textual.content import Content

from vera.agent.session import Session
from vera.config.overrides import Row, Value, rows
from vera.errors import UsageError
from vera.text import plural
from vera.tui.screens.confirm import Confirm
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, lines, plain, ticked

RESET = "Reset all to defaults"


def status_columns(label: str, value: str, *, is_set: bool, live: bool) -> Content:
    return Content.assemble(
        plain(f"{label:<26}", "" if live else MUTED),
        plain(f"{value:<9} ", "$accent" if is_set else "" if live else MUTED),
        plain("set      ", "$accent") if is_set else plain("default  ", MUTED),
        plain("live", "$success") if live else plain("inert", MUTED),
    )


def explanation(purpose: str, status: str, *, live: bool) -> Content:
    return lines(plain(purpose, MUTED), plain(status, "" if live else "$warning")).rstrip()


class OverridesScreen(Picker[Row | str, None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Settings", "Overrides")

    def options(self, typed: str) -> Sequence[Row | str]:
        return [*rows(self.session.settings, self.session.policy), RESET]

    def _set_rows(self) -> list[Row]:
        return [row for row in rows(self.session.settings, self.session.policy) if row.is_set]

    def draw(self, option: Row | str, width: int) -> Content:
        if isinstance(option, str):
            return plain(option)
        return status_columns(option.label, option.value, is_set=option.is_set, live=option.live)

    def explain(self, option: Row | str) -> Content:
        if isinstance(option, str):
            return plain("Clears the overrides that you set, after asking. Other configuration stays as it is.", MUTED)
        return explanation(option.override.purpose, option.status, live=option.live)

    def aside(self) -> Content:
        option = self.shown[self.rows.cursor]
        return plain("" if isinstance(option, str) else option.key, MUTED)

    async def choose(self, option: Row | str) -> None:
        if isinstance(option, Row):
            await self.app.push_screen(ValueScreen(self.session, option.key, *self.trail, option.label))
        elif chosen := self._set_rows():
            listed = (plain(f"  {row.label:<27}") + plain(row.value, "$accent") for row in chosen)
            question = lines(plain(f"Clear {plural(len(chosen), 'override')}?\n"), *listed)
            clear = partial(self.session.save_settings, dict.fromkeys(row.key for row in chosen))
            await self.app.push_screen(
                Confirm(*self.trail, RESET, question=question, yes="clear them", no="keep them", act=clear)
            )
        else:
            self.say("No overrides are set.")


@dataclass(frozen=True, slots=True)
class Candidate:
    value: Value | None  # None is the default
    problem: str = ""  # why what was typed is no value


class ValueScreen(Picker[Candidate, None]):
    def __init__(self, session: Session, key: str, *trail: str) -> None:
        self._key = key
        self.session = session
        super().__init__(session, *trail, placeholder=f"Choose below, or type {self.row.override.kind.example}")

    @property
    def row(self) -> Row:
        return next(row for row in rows(self.session.settings, self.session.policy) if row.key == self._key)

    def options(self, typed: str) -> Sequence[Candidate]:
        row = self.row
        if not typed:
            custom = [] if row.saved in (None, *row.presets) else [row.saved]
            return [Candidate(value) for value in (None, *row.presets, *custom)]
        try:
            return [Candidate(row.parse(typed))]
        except UsageError as error:
            return [Candidate(None, str(error))]

    def first(self) -> int:
        return self.shown.index(Candidate(self.row.saved))

    def draw(self, option: Candidate, width: int) -> Content:
        row, value = self.row, option.value
        if option.problem:
            return ticked(self.typed, False) + plain(f"type {row.override.kind.example}", MUTED)
        if row.conflict(value):
            effect = plain("the limit would exceed the budget", "$warning")
        else:
            effect = plain(row.effect_of(value), MUTED)
        name = row.show(value) if value else f"Default ({row.show(None)})".removesuffix(" (none)")
        return ticked(name, value == row.saved) + effect

    def explain(self, option: Candidate) -> Content:
        row = self.row
        return explanation(row.override.purpose, row.status, live=row.live)

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "save", "Esc": "back without saving"}

    async def choose(self, option: Candidate) -> None:
        row = self.row
        save = partial(self.session.save_settings, {row.key: option.value})
        with self.reporting("Not set: "):
            if problem := option.problem or row.conflict(option.value):
                raise UsageError(problem)
            if not (doubt := row.doubt(option.value)):
                save()
            self.dismiss(None)
            if doubt:
                await self.app.push_screen(
                    Confirm(*self.trail, question=_early(*doubt), yes="save anyway", no="back to the list", act=save)
                )


def _early(target: str, trigger: str) -> Content:
    return lines(
        plain(f"The summary target ({target}) is at or above the compaction trigger ({trigger}).\n", "$warning"),
        plain(
            "While it is, compaction aims for about a third of the trigger instead, "
            "so that one compaction does not set off the next."
        ),
    )
