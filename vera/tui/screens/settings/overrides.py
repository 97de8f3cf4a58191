"""/settings › Overrides: the eleven rows, their value screens, and the two confirmations."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.events import Unmount

from vera.agent.session import Session
from vera.commands.settings import rows_of
from vera.config.overrides import Value
from vera.config.rows import OverrideRow
from vera.errors import UsageError
from vera.text import plural
from vera.tui.screens.confirm import Confirm
from vera.tui.screens.picker import Picker
from vera.tui.screens.settings import what_if
from vera.tui.screens.widgets import Drawn
from vera.tui.text import MUTED, NOTHING, cell, lines, plain, ticked

RESET = "Reset all to defaults"
_NAME = 25  # columns, on a value screen
_NARROWEST_EFFECT = 40


def status_columns(label: str, value: str, *, is_set: bool, live: bool) -> Content:
    return Content.assemble(
        plain(f"{label:<26}", "" if live else MUTED),
        plain(f"{value:<15} ", "$accent" if is_set else "" if live else MUTED),
        plain("set      ", "$accent") if is_set else plain("default  ", MUTED),
        plain("live", "$success") if live else plain("inert", MUTED),
    )


def explanation(purpose: str, status: str, *, live: bool) -> Content:
    return lines(plain(purpose, MUTED), plain(status, "" if live else "$warning")).rstrip()


class OverridesScreen(Picker[OverrideRow | str, None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Settings", "Overrides")

    def on_mount(self) -> None:
        self._what_if = what_if.WhatIf(self.session)
        self._look_ahead(rows_of(self.session)[0])

    async def action_move(self, step: int) -> None:
        await super().action_move(step)
        self._look_ahead(self.shown[self.rows.cursor])

    def _look_ahead(self, option: OverrideRow | str) -> None:
        """Start on a row's estimates while the user is still reading about it."""
        if isinstance(option, OverrideRow):
            self._what_if.work_out(option, (None, *option.presets), self.refresh)

    @on(Unmount)
    async def _stop_estimating(self) -> None:
        await self._what_if.aclose()

    def options(self, typed: str) -> Sequence[OverrideRow | str]:
        return [*rows_of(self.session), RESET]

    def _set_rows(self) -> list[OverrideRow]:
        return [row for row in rows_of(self.session) if row.is_set]

    def draw(self, option: OverrideRow | str, width: int) -> Content:
        if isinstance(option, str):
            return plain(option)
        return status_columns(option.label, option.value, is_set=option.is_set, live=option.live)

    def explain(self, option: OverrideRow | str) -> Content:
        if isinstance(option, str):
            return plain("Clears the overrides that you set, after asking. Other configuration stays as it is.", MUTED)
        return explanation(option.override.purpose, option.status, live=option.live)

    def aside(self) -> Content:
        option = self.shown[self.rows.cursor]
        return plain("" if isinstance(option, str) else option.key, MUTED)

    async def choose(self, option: OverrideRow | str) -> None:
        if isinstance(option, OverrideRow):
            await self.app.push_screen(ValueScreen(self.session, option.key, self._what_if, *self.trail, option.label))
        elif chosen := self._set_rows():
            listed = (plain(f"  {row.label:<27}") + plain(row.value, "$accent") for row in chosen)
            question = lines(plain(f"Clear {plural(len(chosen), 'override')}?\n"), *listed)
            clear = partial(self.session.save_settings, dict.fromkeys(row.key for row in chosen))
            await self.app.push_screen(
                Confirm(*self.trail, RESET, question=question, yes="clear them", no="keep them", act=clear)
            )
        else:
            self.say("No overrides are set.")


class Candidate(Struct, frozen=True):
    value: Value | None  # None is the default
    problem: str = ""  # why what was typed is no value


class ValueScreen(Picker[Candidate, None]):
    def __init__(self, session: Session, key: str, estimates: what_if.WhatIf, *trail: str) -> None:
        self._key = key
        self._what_if = estimates
        self._heading = Drawn(self._draw_columns, "columns")
        self.session = session
        super().__init__(session, *trail, placeholder=f"Choose below, or type {self.row.override.kind.example}")

    @property
    def row(self) -> OverrideRow:
        return next(row for row in rows_of(self.session) if row.key == self._key)

    @property
    def _has_estimates(self) -> bool:
        return self.row.can_matter and not self._what_if.problem

    def body(self) -> ComposeResult:
        field, *rest = super().body()
        yield from (field, self._heading, *rest)

    def reload(self) -> None:
        super().reload()
        self._heading.display = self._has_estimates
        self._what_if.work_out(self.row, (option.value for option in self.shown if not option.problem), self._show_news)

    def _show_news(self) -> None:
        if self._what_if.problem:
            self.call_later(self.reload)
        self.rows.refresh()

    def _effect_width(self, width: int) -> int:
        """On a narrow screen the estimates take the effects' place, and the note gives the highlighted one."""
        spare = width - _NAME - what_if.WIDTH
        return spare if spare >= _NARROWEST_EFFECT else 0

    def _draw_columns(self, width: int) -> Content:
        return self._what_if.heading(2 + _NAME + self._effect_width(width - 3))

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
            return ticked(self.typed, False, _NAME) + plain(f"type {row.override.kind.example}", MUTED)
        name = row.show(value) if value else f"Default ({row.show(None)})".removesuffix(" (none)")
        start = ticked(name, value == row.saved, _NAME)
        if row.conflict(value):
            return start + plain("the limit would exceed the budget", "$warning")
        if not self._has_estimates:
            return start + plain(row.effect_of(value), MUTED)
        if room := self._effect_width(width):
            start += cell(row.effect_of(value), room, MUTED)
        return start + self._what_if.figures(row, value)

    def explain(self, option: Candidate) -> Content:
        row, status = self.row, self.row.status
        if self._has_estimates and row.live and not option.problem and option.value != row.saved:
            status = f"With this: {row.effect_of(option.value)}."
        about = explanation(row.override.purpose, status, live=row.live)
        return lines(about, NOTHING, self._what_if.explanation(row)).rstrip()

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
