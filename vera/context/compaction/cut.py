"""Plans where a summary ends and what stays beside it. Pure: it calls no model and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vera.context.compaction.ledger import write_ledger
from vera.context.compaction.relevance import Relevance
from vera.context.items import Item, steps, summary_text, total
from vera.context.notes import without_attachments, without_images
from vera.context.projection import compacted, survives
from vera.context.state import Snapshot
from vera.context.tokens import PER_MESSAGE, count
from vera.errors import ContextError
from vera.messages.entries import CompactionEntry, Rewrite, UserEntry

TOKENS_PER_WORD = 1.5
SMALLEST_SUMMARY = 150  # tokens
LEDGER_SPACES = (1.0, 0.4, 0.0)


class NothingToCompact(ContextError):
    def __init__(self, reason: str = "There is not enough finished history to compact yet.") -> None:
        super().__init__(reason)


class NoRoom(ContextError):
    """What cannot be summarized is too large by itself."""


@dataclass(frozen=True, slots=True)
class Cut:
    upto: int
    kept: tuple[int, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()  # of kept messages
    ledger_space: float = 1.0
    summary_tokens: int = 0  # the room for the model's part

    def replaced(self, items: Sequence[Item]) -> list[Item]:
        kept = set(self.kept)
        return [item for item in items if not survives(item, self.upto, kept)]

    def ledger(self, snapshot: Snapshot) -> str:
        draft = CompactionEntry(method="summary", upto=self.upto, kept=self.kept, rewrites=self.rewrites)
        return write_ledger(snapshot, compacted(snapshot.items, draft)[1:], self.ledger_space)


def record_tokens(summary: str, ledger: str) -> int:
    return count(summary_text(summary, ledger)) + PER_MESSAGE


def smallest_record(snapshot: Snapshot) -> int:
    """The least that all the history can shrink to."""
    return record_tokens("", write_ledger(snapshot, (), LEDGER_SPACES[-1])) + SMALLEST_SUMMARY


def retained_from(snapshot: Snapshot) -> int:
    """The id at which the turns that should stay whole begin."""
    first_turn = snapshot.turn - snapshot.policy.retained_turns + 1
    ids = [item.id for item in snapshot.items if not isinstance(item.entry, CompactionEntry)]
    return next((item.id for item in snapshot.items if item.turn >= max(first_turn, 1)), max(ids, default=0) + 1)


def plan_cut(snapshot: Snapshot, limit: int) -> Cut:
    """Aim at the target; where what must stay is over that, settle for a request under `limit` tokens."""
    goal = snapshot.history_within(snapshot.policy.target)
    whole_turns = Cut(retained_from(snapshot))
    replaced = whole_turns.replaced(snapshot.items)
    ledger = record_tokens("", whole_turns.ledger(snapshot)) if replaced else 0
    room = goal - ledger - (total(snapshot.items) - total(replaced))
    if room >= SMALLEST_SUMMARY:
        return _sized(snapshot, whole_turns, ledger, room)
    return _into_the_turns(snapshot, goal, limit)


def _sized(snapshot: Snapshot, cut: Cut, ledger: int, room: int) -> Cut:
    replaced = cut.replaced(snapshot.items)
    freed = total(replaced) - ledger
    if freed < SMALLEST_SUMMARY / 2 or all(isinstance(item.entry, CompactionEntry) for item in replaced):
        raise NothingToCompact
    tokens = min(room, max(freed // 2, SMALLEST_SUMMARY // 2), int(snapshot.policy.word_cap * TOKENS_PER_WORD))
    return replace(cut, summary_tokens=tokens)


def _into_the_turns(snapshot: Snapshot, goal: int, limit: int) -> Cut:
    """The latest turns do not fit whole: keep their requests, their last steps and the files being worked on."""
    most = snapshot.history_within(limit)
    barest, ledger, requests = _barest_cut(snapshot, most)
    summary, work = _share_out(snapshot, goal - ledger - requests, most - ledger - requests)
    upto, carried = _recent_work(snapshot, work, barest)
    kept = tuple(sorted(entry_id for entry_id in (*barest.kept, *carried) if entry_id < upto))
    return _sized(snapshot, replace(barest, upto=upto, kept=kept), ledger, summary)


def _barest_cut(snapshot: Snapshot, most: int) -> tuple[Cut, int, int]:
    """The cut that keeps only what must stay, with the tokens of its ledger and of the requests that it keeps."""
    every = [item for item in snapshot.items if item.is_request]
    requests = [item for item in every if item.turn == snapshot.turn]
    if not requests or total(requests) > most // 2:
        requests = every[-1:]
    rewrites = {
        item.id: rewrite
        for item in requests
        if (rewrite := _words_alone(item, most // 2, is_seen=item is not snapshot.items[-1]))
    }
    asked = sum(rewrites.get(item.id, item).tokens for item in requests)
    for space in LEDGER_SPACES:
        cut = Cut(snapshot.live[-1].id + 1, tuple(item.id for item in requests), tuple(rewrites.values()), space)
        ledger = record_tokens("", cut.ledger(snapshot))
        if asked + ledger + SMALLEST_SUMMARY <= most:
            return cut, ledger, asked
    raise no_room(snapshot, asked + ledger)


def _words_alone(request: Item, room: int, *, is_seen: bool) -> Rewrite | None:
    """A request without its images, unless the model has yet to see them, and at need without its attachments."""
    assert isinstance(request.entry, UserEntry)
    if request.entry.attachments and request.tokens > room:
        return request.rewrite(without_attachments(request.entry))
    drops_images = request.entry.images and not request.rewritten and (is_seen or request.tokens > room)
    return without_images(request) if drops_images else None


def _share_out(snapshot: Snapshot, spare: int, at_most: int) -> tuple[int, int]:
    """Tokens for the summary and for recent work, out of what is `spare` under the target."""
    if spare < SMALLEST_SUMMARY:
        spare = max(SMALLEST_SUMMARY, at_most // 2)
    # A result that the model has not yet acted on would only be fetched again, so it may overrun the target a little.
    unseen = total([item for item in snapshot.items if item.step == snapshot.items[-1].step and not item.is_request])
    if SMALLEST_SUMMARY + unseen > (spare + at_most) // 2:
        unseen = 0
    summary = max(min(spare // 3, spare - unseen), SMALLEST_SUMMARY)
    summary = min(summary, int(snapshot.policy.word_cap * TOKENS_PER_WORD))
    return summary, max(spare - summary, unseen)


def _recent_work(snapshot: Snapshot, room: int, barest: Cut) -> tuple[int, list[int]]:
    """Where the unbroken tail starts, and the older steps that are carried over for the files they hold."""
    older = [step for step in steps(snapshot.items) if not isinstance(step[0].entry, CompactionEntry)]
    upto, used = barest.upto, 0
    while older:
        cost = sum(item.tokens for item in older[-1] if item.id not in barest.kept)
        if used + cost > (room // 3 if used else room):
            break
        used += cost
        upto = min(upto, *(item.id for item in older.pop()))
    relevance = Relevance(snapshot.items)
    holders = [
        (min(map(relevance.rank, copies)), step)
        for step in older
        if (copies := [item for item in step if not item.rewritten and relevance.change_of(item)])
    ]
    carried: list[int] = []
    for _, step in sorted(holders, key=lambda holder: holder[0]):
        if used + total(step) <= room:
            used += total(step)
            carried += (item.id for item in step)
    return upto, carried


def no_room(snapshot: Snapshot, messages: int) -> NoRoom:
    policy = snapshot.policy
    fixed, latest = snapshot.size(0), snapshot.size(messages) - snapshot.size(0)
    what = "the instructions and tool definitions" if fixed >= latest else "the latest messages"
    return NoRoom(
        f"{what} take {max(fixed, latest):,} tokens, which leaves no room for a summary under the trigger of "
        f"{policy.trigger:,}. {how_to_make_room(snapshot)}"
    )


def how_to_make_room(snapshot: Snapshot) -> str:
    if snapshot.policy.window:
        return "Raise the context limit, or use a model with a larger window."
    return "Raise compaction.trigger_tokens."
