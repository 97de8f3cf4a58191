"""Compaction without a model: shorten each older message, then, if that is not enough, drop the oldest steps."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from vera.config.schema import Mode
from vera.context.compaction.cut import Cut, plan_cut, record_tokens, retained_from
from vera.context.compaction.excerpts import without_excerpts
from vera.context.compaction.notes import ends, result_note, short_arguments, without_attachments
from vera.context.compaction.room import NothingToCompact
from vera.context.compaction.tuning import GIST
from vera.context.failures import troubled
from vera.context.items import Item, steps, total
from vera.context.snapshot import Snapshot
from vera.messages.chat import AssistantMessage
from vera.messages.entries import AssistantEntry, CompactionEntry, ResultEntry, Rewrite, UserEntry
from vera.messages.markers import trimmed
from vera.text import one_line


class _Limits(Struct, frozen=True):
    """In characters. A longer message is cut down to `keep` of its limit; None preserves it."""

    user: int
    assistant: int | None
    assistant_with_calls: int | None
    result: int
    keep: float


_MODES: dict[Mode, _Limits] = {
    "conservative": _Limits(1000, None, None, 600, 0.75),
    "default": _Limits(500, 500, 300, 240, 0.5),
    "aggressive": _Limits(500, 500, 300, 0, 0.2),
}


def plan_mechanical(snapshot: Snapshot, mode: Mode, limit: int, *, shorten_user: bool) -> tuple[Cut, str]:
    """The cut (`upto` is 0 if nothing need be dropped) and the earlier summary to carry along."""
    boundary = retained_from(snapshot)
    older = [item for item in snapshot.items if item.id < boundary and item.id not in snapshot.pinned]
    outcomes = {(e.name, e.subject): e for e in snapshot.live if isinstance(e, ResultEntry) and not e.is_error}
    rewrites = {
        item.id: rewrite
        for step in steps(older)
        for item in step
        if (rewrite := _shortened(item, step, _MODES[mode], outcomes, shorten_user)) and item.saving(rewrite) > 0
    }
    if rewrites:
        rewrites |= {bare.target: bare for bare in without_excerpts(snapshot, skipping=rewrites)}
    items = [item.with_rewrite(rewrites[item.id]) if item.id in rewrites else item for item in snapshot.items]
    cut, summary = _drop(replace(snapshot, items=items), boundary, limit)
    if not cut.upto and not rewrites:
        raise NothingToCompact(f"The {mode} mode finds nothing to shorten.") if older else NothingToCompact
    gone = {item.id for item in cut.replaced(items)} if cut.upto else set()
    gone |= {entry_id for rewrite in cut.rewrites for entry_id in (rewrite.target, *rewrite.folded)}
    staying = (rewrite for target, rewrite in rewrites.items() if target not in gone)
    return replace(cut, rewrites=(*staying, *cut.rewrites)), summary


def _drop(snapshot: Snapshot, boundary: int, limit: int) -> tuple[Cut, str]:
    size, goal = total(snapshot.items), snapshot.history_within(snapshot.policy.target)
    # Dropping is a last resort: anything will do that does not soon set off the next compaction.
    enough = snapshot.history_within(min(limit, (snapshot.policy.target + snapshot.policy.trigger) // 2))
    if size <= enough:
        return Cut(0), ""
    first = snapshot.items[0].entry
    summary = first.summary if isinstance(first, CompactionEntry) else ""
    older = Cut(boundary).replaced(snapshot.items)
    record = record_tokens(summary, Cut(boundary).ledger(snapshot))
    least = size - total(older) + record if older else size
    if least <= goal:
        return Cut(_first_to_stay(older, size + record - goal, boundary)), summary
    if least <= enough:
        return Cut(boundary), summary
    try:
        cut = plan_cut(replace(snapshot, policy=replace(snapshot.policy, word_cap=len(summary) + 1)), limit)
    except NothingToCompact:
        return (Cut(boundary), "") if summary else (Cut(0), "")
    while summary and record_tokens(summary, "") - record_tokens("", "") > cut.summary_tokens:
        shorter = ends(summary, len(summary) // 2, len(summary) // 4, first.id)
        summary = shorter if shorter != summary else ""
    return cut, summary


def _first_to_stay(older: Sequence[Item], excess: int, boundary: int) -> int:
    for step in steps(older):
        if excess <= 0:
            return min(step[0].id, boundary)
        excess -= total(step)
    return boundary


def _shortened(
    item: Item, step: Sequence[Item], limits: _Limits, successes: dict[tuple[str, str], ResultEntry], shorten_user: bool
) -> Rewrite | None:
    def short(text: str, limit: int | None) -> str:
        if limit is None or len(text) <= limit:
            return text
        return ends(text, int(limit * limits.keep * 0.8), int(limit * limits.keep * 0.2), item.id)

    if item.is_note:
        return None
    match item.entry, item.message:
        case ResultEntry(reason=reason), _ if reason:  # the user's own words
            return None
        case UserEntry() as entry, _:
            typed = short(entry.text, limits.user if shorten_user else None)
            return item.rewrite(without_attachments(replace(entry, text=typed)))
        case AssistantEntry() as entry, AssistantMessage(calls=calls):
            limit = limits.assistant_with_calls if calls else limits.assistant
            if limit is not None:
                return item.rewrite(short(entry.text, limit), short_arguments(item, step))
        case ResultEntry(is_error=True) as entry, _:
            later = successes.get((entry.name, entry.subject))
            return item.rewrite(_failure(entry, resolved=later is not None and later.id > entry.id))
        case ResultEntry() as entry, _:
            return item.rewrite(short(entry.text, limits.result) if limits.result else result_note(entry))
    return None


def _failure(entry: ResultEntry, *, resolved: bool) -> str:
    lines = entry.text.rstrip().split("\n")
    telling = [lines[index] for index in troubled(lines)]
    last = lines[-2:]  # a command's last words and its exit status
    kept = dict.fromkeys(one_line(line, GIST) for line in (*telling[:1], *telling[-1:], *last))
    return "\n".join((*kept, trimmed(entry.id, "failed, resolved later" if resolved else "failed then")))
