"""A compaction that is planned and measured but not yet in the log. Committing one is a single append."""

from dataclasses import replace
from typing import Literal

from vera.config.schema import Mode
from vera.context.compaction.cut import Cut, NothingToCompact, record_tokens
from vera.context.compaction.mechanical import plan_mechanical
from vera.context.items import total
from vera.context.projection import compacted
from vera.context.state import ContextState
from vera.errors import ModelError
from vera.messages.entries import CompactionEntry


def measured(state: ContextState, draft: CompactionEntry) -> CompactionEntry:
    snapshot = state.snapshot()
    return replace(draft, before=state.request_tokens(), after=snapshot.size(total(compacted(snapshot.items, draft))))


def _from_cut(state: ContextState, cut: Cut, summary: str, method: Literal["summary", "mechanical"]) -> CompactionEntry:
    # The ledger is written now, not when the cut was planned, so that it has the pins of now.
    ledger = cut.ledger(state.snapshot()) if cut.upto else ""
    tokens = record_tokens(summary, ledger) if cut.upto else 0
    draft = CompactionEntry(
        method=method,
        upto=cut.upto,
        kept=cut.kept,
        rewrites=cut.rewrites,
        summary=summary,
        ledger=ledger,
        tokens=tokens,
    )
    return measured(state, draft)


def _shrinks(state: ContextState, draft: CompactionEntry) -> bool:
    return total(compacted(state.projection.items, draft)) < state.projection.tokens


def summary_draft(state: ContextState, cut: Cut, summary: str) -> CompactionEntry:
    draft = _from_cut(state, cut, summary, "summary")
    if not _shrinks(state, draft):
        raise ModelError("the summary is no smaller than the messages that it would replace")
    return draft


def mechanical_draft(state: ContextState, mode: Mode, limit: int, *, shorten_user: bool) -> CompactionEntry:
    draft = _from_cut(state, *plan_mechanical(state.snapshot(), mode, limit, shorten_user=shorten_user), "mechanical")
    if not _shrinks(state, draft):
        raise NothingToCompact
    return draft


def edited(state: ContextState, draft: CompactionEntry, summary: str) -> CompactionEntry:
    return measured(state, replace(draft, summary=summary, tokens=record_tokens(summary, draft.ledger)))
