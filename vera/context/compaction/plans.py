"""A compaction that is planned and measured but not yet in the log. Committing one is a single append."""

from typing import Literal

from msgspec.structs import replace

from vera.config.schema import Mode
from vera.context.compaction.cut import Cut, record_tokens
from vera.context.compaction.mechanical import plan_mechanical
from vera.context.compaction.room import NothingToCompact
from vera.context.items import total
from vera.context.projection import compacted
from vera.context.state import ContextState
from vera.errors import ModelError
from vera.messages.entries import CompactionEntry


def measured(state: ContextState, plan: CompactionEntry) -> CompactionEntry:
    after = state.request_tokens_after_edit(total(compacted(state.snapshot().items, plan)))
    return replace(plan, before=state.request_tokens(), after=after)


def _from_cut(state: ContextState, cut: Cut, summary: str, method: Literal["summary", "mechanical"]) -> CompactionEntry:
    # The ledger is written now, not when the cut was planned, so that it has the pins of now.
    ledger = cut.ledger(state.snapshot()) if cut.upto else ""
    tokens = record_tokens(summary, ledger) if cut.upto else 0
    plan = CompactionEntry(
        method=method,
        upto=cut.upto,
        kept=cut.kept,
        rewrites=cut.rewrites,
        summary=summary,
        ledger=ledger,
        tokens=tokens,
    )
    return measured(state, plan)


def _shrinks(state: ContextState, plan: CompactionEntry) -> bool:
    return total(compacted(state.projection.items, plan)) < state.projection.tokens


def with_summary(state: ContextState, cut: Cut, summary: str) -> CompactionEntry:
    plan = _from_cut(state, cut.for_items(state.projection.items), summary, "summary")
    if not _shrinks(state, plan):
        raise ModelError("the summary is no smaller than the messages that it would replace")
    return plan


def mechanical(state: ContextState, mode: Mode, limit: int, *, shorten_user: bool) -> CompactionEntry:
    plan = _from_cut(state, *plan_mechanical(state.snapshot(), mode, limit, shorten_user=shorten_user), "mechanical")
    if not _shrinks(state, plan):
        raise NothingToCompact
    return plan


def edited(state: ContextState, plan: CompactionEntry, summary: str) -> CompactionEntry:
    return measured(state, replace(plan, summary=summary, tokens=record_tokens(summary, plan.ledger)))
