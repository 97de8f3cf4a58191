"""/compact."""

from collections import Counter
from collections.abc import Sequence

from vera.agent.session import Session
from vera.commands.compact_flags import CompactFlags, parse
from vera.commands.outcomes import Outcome, Preview, Say
from vera.commands.status import auto_compact_state
from vera.context.compaction.room import NothingToCompact
from vera.context.compaction.words import users_words
from vera.context.items import Item
from vera.context.projection import compacted
from vera.context.receipts import detail
from vera.errors import ContextError, UsageError
from vera.messages.entries import CompactionEntry
from vera.text import encodable, plural

_NOUNS = {
    "user": ("1 message of yours", "messages of yours"),
    "assistant": ("1 reply", "replies"),
    "result": ("1 tool result", "tool results"),
    "instructions": ("1 instruction file", "instruction files"),
    "pin": ("1 pin", "pins"),
    "compaction": ("the earlier summary", "earlier summaries"),
}


async def compact(session: Session, argument: str) -> Outcome | None:
    flags = parse(argument)
    strategy = flags.strategy or flags.set_strategy or session.policy.strategy
    if flags.focus and strategy == "mechanical":
        raise UsageError("Text to focus on needs a summary by the model, and the strategy is mechanical. Add --llm.")
    if flags.compacts or flags.restore:
        session.require_idle("Compaction")
    if flags.restore:
        session.context.restore()
        return None
    _set_temporary(session, flags)
    if not flags.compacts:
        return Say(f"Auto-compact: {auto_compact_state(session)}")
    if not session.conversation.entries:  # a notice in the log would make it a conversation for -c to continue
        raise ContextError(f"Could not summarize: {NothingToCompact()}")
    async with session.compacting():
        plan = await session.context.plan(strategy, flags.mode, flags.focus, fall_back=not flags.strategy)
    if plan and flags.preview:
        return _preview(session, plan)
    if plan:
        session.context.commit(plan)
    return None


def _set_temporary(session: Session, flags: CompactFlags) -> None:
    temporary = session.settings.temporary
    temporary.auto = temporary.auto if flags.set_auto is None else flags.set_auto
    temporary.strategy = flags.set_strategy or temporary.strategy
    temporary.threshold = flags.set_threshold or temporary.threshold
    session.changed()


def _tally(items: Sequence[Item], scale: float, verb: str = "") -> list[str]:
    counts, tokens = Counter[str](item.entry.type for item in items), Counter[str]()
    for item in items:
        tokens[item.entry.type] += int(item.tokens * scale)
    return [
        f"{verb}{one if counts[kind] == 1 else f'{counts[kind]:,} {many}'} ({plural(tokens[kind], 'token')})"
        for kind, (one, many) in _NOUNS.items()
        if kind in counts
    ]


def _preview(session: Session, plan: CompactionEntry) -> Preview:
    snapshot, planned_at = session.context.snapshot(), (session.conversation, len(session.conversation.entries))
    after = {item.id: item for item in compacted(snapshot.items, plan)}
    gone = [item for item in snapshot.items if item.id not in after]
    # The ledger is written from the log, so it also holds the messages that earlier summaries took in.
    in_ledger = [said for said in users_words(snapshot.live) if said.id not in after]
    shortened = {rewrite.target for rewrite in plan.rewrites}

    def apply(summary: str | None = None) -> None:
        session.require_idle("Compaction")
        if planned_at != (session.conversation, len(session.conversation.entries)):
            raise ContextError("The conversation has changed since this preview. Run /compact --preview again.")
        session.context.commit(plan, summary and encodable(summary.strip()))

    return Preview(
        before=plan.before,
        after=plan.after,
        goes=_tally([item for item in gone if not item.is_request], snapshot.scale)
        + _tally([item for item in snapshot.items if item.id in shortened], snapshot.scale, "shortened: "),
        stays=_tally([item for item in snapshot.items if item.id in after and item.id not in shortened], snapshot.scale)
        + ([f"in the ledger: {plural(len(in_ledger), 'message')} of yours"] if in_ledger and plan.upto else []),
        summary=plan.summary if plan.method == "summary" else detail(plan),
        editable=plan.method == "summary",
        apply=apply,
        ledger=plan.ledger if plan.method == "summary" else "",
    )
