"""The "What if" columns of a value screen: what this conversation would have come to under each value."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from textual.content import Content

from vera.agent.session import Session
from vera.commands.settings import model_ref
from vera.config.overrides import Value
from vera.config.policy import Policy
from vera.config.rows import OverrideRow
from vera.config.settings import Settings
from vera.context.what_if.estimator import Estimator, NothingToGoOn
from vera.context.what_if.replay import Past
from vera.context.what_if.scoring import Score
from vera.text import plural
from vera.tui.text import MUTED, NOTHING, cell, plain

_COLUMNS = {"cost": 9, "summaries": 12, "look-ups": 11}
_TITLE = "What if"
WIDTH = sum(_COLUMNS.values())


class WhatIf:
    """Keeps its figures while the Overrides screen is open. Values that resolve to one policy share them."""

    def __init__(self, session: Session) -> None:
        self._estimator = Estimator(Past.of(session.conversation, session.context, model_ref(session), session.policy))
        self._scores: dict[Policy, Score | None] = {}
        self._asked: dict[Policy, asyncio.Task[None]] = {}
        self._on_news: Callable[[], object]

    @property
    def problem(self) -> str:
        return self._estimator.problem

    async def aclose(self) -> None:
        for task in self._asked.values():
            task.cancel()
        await self._estimator.aclose()

    def work_out(self, row: OverrideRow, values: Iterable[Value | None], on_news: Callable[[], object]) -> None:
        """Turn to these values. `on_news` is called for each figure, and if there proves to be nothing to go on."""
        self._on_news = on_news
        allowed = (row.saved, *(value for value in values if not row.conflict(value)))
        wanted = {row.policy_with(value): value for value in allowed} if row.can_matter and not self.problem else {}
        for policy in self._asked.keys() - wanted.keys() - self._scores.keys():
            self._asked.pop(policy).cancel()
        for policy, value in wanted.items():
            if policy not in self._asked:
                trial = row.settings.as_if(row.config_with(value))
                self._asked[policy] = asyncio.create_task(self._estimate(policy, trial))

    async def _estimate(self, policy: Policy, trial: Settings) -> None:
        with suppress(NothingToGoOn):
            self._scores[policy] = await self._estimator.estimate(trial)
        self._on_news()

    def heading(self, indent: int) -> Content:
        names = (cell(name, width, MUTED, "right") for name, width in _COLUMNS.items())
        return Content.assemble(cell(_TITLE, indent, "bold", "right"), *names)

    def figures(self, row: OverrideRow, value: Value | None) -> Content:
        policy = row.policy_with(value)
        if policy not in self._scores:
            return cell("…", _COLUMNS["cost"], MUTED, "right")
        if (score := self._scores[policy]) is None:
            return cell("would not have fitted", WIDTH, "$warning", "right")
        present = self._scores.get(row.policy)
        texts = (
            _cost(score, present),
            (f"{score.summaries:,}", ""),
            (f"{score.lost:,}", _verdict(score.lost - present.lost) if present else ""),
        )
        cells = zip(texts, _COLUMNS.values(), strict=True)
        return Content.assemble(*(cell(text, width, style, "right") for (text, style), width in cells))

    def explanation(self, row: OverrideRow) -> Content:
        if not row.can_matter:
            return NOTHING
        if self.problem:
            return plain(f"{_TITLE}: {self.problem}.", MUTED)
        return plain(
            f"{_TITLE} is an estimate, from replaying this conversation's {plural(self._estimator.steps, 'step')}. "
            "A look-up is a step that needed text which had left the context.",
            MUTED,
        )


def _cost(score: Score, present: Score | None) -> tuple[str, str]:
    if present is None:
        return "–", MUTED
    change = round(100 * (score.cost / present.cost - 1))
    return (f"{change:+}%".replace("-", "−") if change else "as now"), _verdict(change)


def _verdict(change: int) -> str:
    if change == 0:
        return ""
    return "$success" if change < 0 else "$warning"
