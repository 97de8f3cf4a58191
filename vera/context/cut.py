"""Plans where a summary ends and what stays beside it. Pure: it calls no model and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from vera.context.items import Item, steps, summary_text, total
from vera.context.ledger import write_ledger
from vera.context.notes import without_attachments, without_images
from vera.context.projection import survives
from vera.context.relevance import Relevance
from vera.context.tokens import PER_MESSAGE, count
from vera.context.window import Frame
from vera.errors import ContextError
from vera.messages.entries import CompactionEntry, Rewrite, UserEntry

TOKENS_PER_WORD = 1.5
SMALLEST_SUMMARY = 150  # tokens
LEDGER_SPACES = (1.0, 0.4, 0.0)


class NothingToCompact(ContextError):
    def __init__(self) -> None:
        super().__init__("There is not enough finished history to compact yet.")


class NoRoom(ContextError):
    """What cannot be summarised is too large by itself."""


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

    def ledger(self, frame: Frame) -> str:
        return write_ledger(frame, self.upto, self.kept, self.ledger_space)


def record_tokens(summary: str, ledger: str) -> int:
    return count(summary_text(summary, ledger)) + PER_MESSAGE


def retained_from(frame: Frame) -> int:
    """The id at which the turns that should stay whole begin."""
    first_turn = frame.turn - frame.policy.retained_turns + 1
    ids = [item.id for item in frame.items if not isinstance(item.entry, CompactionEntry)]
    return next((item.id for item in frame.items if item.turn >= max(first_turn, 1)), max(ids, default=0) + 1)


def plan_cut(frame: Frame, limit: int) -> Cut:
    """Aim at the target; where what must stay is over that, settle for a request under `limit` tokens."""
    goal = frame.history_within(frame.policy.target)
    whole_turns = Cut(retained_from(frame))
    replaced = whole_turns.replaced(frame.items)
    ledger = record_tokens("", whole_turns.ledger(frame)) if replaced else 0
    room = goal - ledger - (total(frame.items) - total(replaced))
    if room >= SMALLEST_SUMMARY:
        return _sized(frame, whole_turns, ledger, room)
    return _into_the_turns(frame, goal, limit)


def _sized(frame: Frame, cut: Cut, ledger: int, room: int) -> Cut:
    replaced = cut.replaced(frame.items)
    freed = total(replaced) - ledger
    if freed < SMALLEST_SUMMARY / 2 or all(isinstance(item.entry, CompactionEntry) for item in replaced):
        raise NothingToCompact
    tokens = min(room, max(freed // 2, SMALLEST_SUMMARY // 2), int(frame.policy.word_cap * TOKENS_PER_WORD))
    return Cut(cut.upto, cut.kept, cut.rewrites, cut.ledger_space, tokens)


def _into_the_turns(frame: Frame, goal: int, limit: int) -> Cut:
    """The latest turns do not fit whole: keep their requests, their last steps and the files being worked on."""
    end = len(frame.live) and frame.live[-1].id + 1
    most = frame.history_within(limit)
    requests, rewrites = _requests(frame, most // 2)
    shortened = {rewrite.target: rewrite.tokens for rewrite in rewrites}
    asked = sum(shortened.get(item.id, item.tokens) for item in requests)
    for space in LEDGER_SPACES:
        ledger = record_tokens("", write_ledger(frame, end, (item.id for item in requests), space))
        if asked + ledger + SMALLEST_SUMMARY <= most:
            break
    else:
        raise no_room(frame, asked + ledger)
    must = asked + ledger
    if must + SMALLEST_SUMMARY > goal:
        goal = max(must + SMALLEST_SUMMARY, (must + most) // 2)
    # A result that the model has not yet acted on would only be fetched again, so it may overrun the target a little.
    unseen = total([item for item in frame.items if item.step == frame.items[-1].step and not item.is_request])
    if must + SMALLEST_SUMMARY + unseen <= (goal + most) // 2:
        goal = max(goal, must + SMALLEST_SUMMARY + unseen)
    else:
        unseen = 0
    room = max(min((goal - must) // 3, goal - must - unseen), SMALLEST_SUMMARY)
    room = min(room, int(frame.policy.word_cap * TOKENS_PER_WORD))
    upto, carried = _recent_work(frame, goal - must - room, requests, end)
    kept = tuple(sorted(item.id for item in (*requests, *carried) if item.id < upto))
    rewrites = tuple(rewrite for rewrite in rewrites if rewrite.target < upto or requests[-1].tokens > most // 2)
    return _sized(frame, Cut(upto, kept, rewrites, space), ledger, room)


def _requests(frame: Frame, room: int) -> tuple[list[Item], tuple[Rewrite, ...]]:
    """The running turn's messages, or only its latest if they are long. Images go; attachments go at need."""
    every = [item for item in frame.items if item.is_request]
    requests = [item for item in every if item.turn == frame.turn]
    if not requests or total(requests) > room:
        requests = every[-1:]
    rewrites = []
    for item in requests:
        assert isinstance(item.entry, UserEntry)
        if item.entry.attachments and item.tokens > room:
            rewrites.append(item.rewrite(without_attachments(item.entry)))
        elif item.entry.images and not item.rewritten:
            rewrites.append(without_images(item))
    return requests, tuple(rewrites)


def _recent_work(frame: Frame, room: int, requests: Sequence[Item], end: int) -> tuple[int, list[Item]]:
    """Where the unbroken tail starts, and the older steps that are carried over for the files they hold."""
    paid = {item.id for item in requests}
    older = [step for step in steps(frame.items) if not isinstance(step[0].entry, CompactionEntry)]
    upto = end

    def extend_tail(within: int, *, at_least_one: bool = False) -> int:
        nonlocal upto
        used = 0
        while older:
            cost = sum(item.tokens for item in older[-1] if item.id not in paid or item.tokens > room)
            if used + cost > (room if at_least_one and upto == end else within):
                break
            used += cost
            upto = min(upto, *(item.id for item in older.pop()))
        return used

    room -= extend_tail(room // 3, at_least_one=True)
    relevance = Relevance(frame.items)
    holders = [
        (min(map(relevance.rank, copies)), step)
        for step in older
        if (copies := [item for item in step if not item.rewritten and relevance.change_of(item)])
    ]
    carried: list[Item] = []
    for _, step in sorted(holders, key=lambda holder: holder[0]):
        if total(step) <= room:
            room -= total(step)
            carried += step
    return upto, carried


def no_room(frame: Frame, messages: int) -> NoRoom:
    policy = frame.policy
    fixed, latest = frame.size(0), frame.size(messages) - frame.size(0)
    what = "the instructions and tool definitions" if fixed >= latest else "the latest messages"
    return NoRoom(
        f"{what} take {max(fixed, latest):,} tokens, which leaves no room for a summary under the trigger of "
        f"{policy.trigger:,}. {how_to_make_room(frame)}"
    )


def how_to_make_room(frame: Frame) -> str:
    if frame.policy.window:
        return "Raise the context limit, or use a model with a larger window."
    return "Raise compaction.trigger_tokens."
