"""A compaction that is planned and measured but not yet in the log. Committing one is a single append."""

from dataclasses import replace
from typing import Literal

from vera.config.schema import Mode
from vera.context.compaction.cut import Cut, NothingToCompact, record_tokens
from vera.context.compaction.mechanical import plan_mechanical
from vera.context.items import total
from vera.context.projection import compacted
from vera.context.state import Window
from vera.errors import ModelError
from vera.messages.entries import CompactionEntry


def measured(window: Window, draft: CompactionEntry) -> CompactionEntry:
    frame = window.frame()
    return replace(draft, before=window.figure(), after=frame.size(total(compacted(frame.items, draft))))


def _from_cut(window: Window, cut: Cut, summary: str, method: Literal["summary", "mechanical"]) -> CompactionEntry:
    # The ledger is written now, not when the cut was planned, so that it has the pins of now.
    ledger = cut.ledger(window.frame()) if cut.upto else ""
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
    return measured(window, draft)


def _shrinks(window: Window, draft: CompactionEntry) -> bool:
    return total(compacted(window.projection.items, draft)) < window.projection.tokens


def summary_draft(window: Window, cut: Cut, summary: str) -> CompactionEntry:
    draft = _from_cut(window, cut, summary, "summary")
    if not _shrinks(window, draft):
        raise ModelError("the summary is no smaller than the messages that it would replace")
    return draft


def mechanical_draft(window: Window, mode: Mode, limit: int, *, shorten_user: bool) -> CompactionEntry:
    draft = _from_cut(window, *plan_mechanical(window.frame(), mode, limit, shorten_user=shorten_user), "mechanical")
    if not _shrinks(window, draft):
        raise NothingToCompact
    return draft


def edited(window: Window, draft: CompactionEntry, summary: str) -> CompactionEntry:
    return measured(window, replace(draft, summary=summary, tokens=record_tokens(summary, draft.ledger)))
