"""Plans one trim pass: which results and arguments become notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from vera.context.compaction.relevance import Relevance
from vera.context.items import Item, steps, total
from vera.context.notes import fold, note_for
from vera.context.state import Snapshot
from vera.messages.entries import AssistantEntry, ResultEntry, Rewrite

BIG = 80  # tokens saved, which with the note makes a result of about a hundred
STALE = 4  # see Relevance.staleness
FOLD_AFTER_STEPS = 20
SHORTEST_FOLD = 3  # steps


@dataclass(frozen=True, slots=True)
class TrimPlan:
    rewrites: tuple[Rewrite, ...]
    gain: int  # in the model's tokens, like the two below
    overdue: int  # the part of the gain that comes from old and superseded items
    held: int  # the whole results and arguments in the request before the pass


class Trimmer:
    def __init__(self) -> None:
        self._notes: dict[int, Rewrite | None] = {}  # a pass may be planned at many steps before it is worth running

    def _note(self, item: Item) -> Rewrite | None:
        if item.tokens <= BIG:
            return None
        if item.rewritten:
            note = note_for(item)
        elif item.id in self._notes:
            note = self._notes[item.id]
        else:
            note = self._notes[item.id] = note_for(item)
        return note if note and item.saving(note) >= BIG else None

    def plan(self, snapshot: Snapshot, budget: int, *, urgent: bool) -> TrimPlan:
        """Leave at most `budget` tokens whole. Unless `urgent`, a file just changed may overrun it."""
        relevance = Relevance(snapshot.items)
        big = [(item, note) for item in snapshot.items if (note := self._note(item))]
        staying = snapshot.pinned | _latest(snapshot)
        free = [pair for pair in big if pair[0].id not in staying]
        recent = [pair for pair in free if _is_recent(pair[0], snapshot, relevance)]
        left = snapshot.local(budget) - (_savings(big) - _savings(free))
        over_budget = _savings(recent) > left
        staying |= _worth_keeping(recent, left, relevance, urgent) if over_budget else {item.id for item, _ in recent}
        # A small edit to a file being worked on costs little and is often edited again, so it is not folded either.
        small = (item for item in snapshot.items if not item.rewritten and not self._note(item))
        staying |= {item.id for item in small if relevance.change_of(item) and relevance.staleness(item) <= STALE}
        last_turn = snapshot.turn - (1 if over_budget else snapshot.policy.stub_after_turns)
        runs = [(run, fold(run)) for run in _spent_runs(snapshot, staying, last_turn)]
        settled = staying | {item.id for run, _ in runs for item in run}
        going = [pair for pair in big if pair[0].id not in settled]
        gain = _savings(going) + sum(total(run) - line.tokens for run, line in runs)
        rewrites = tuple(rewrite for _, rewrite in (*runs, *going))
        sizes = gain, _savings(free) - _savings(recent), _savings(big)
        return TrimPlan(rewrites, *(int(size * snapshot.scale) for size in sizes))


def _worth_keeping(pairs: Sequence[tuple[Item, Rewrite]], left: int, relevance: Relevance, urgent: bool) -> set[int]:
    keeping = set()
    for item, note in sorted(pairs, key=lambda pair: relevance.rank(pair[0])):
        # What is stale goes even if it would fit: every later request would pay for it.
        fits = item.saving(note) <= left and relevance.staleness(item) <= STALE
        if fits or (not urgent and relevance.is_in_use(item)):
            keeping.add(item.id)
            left -= item.saving(note)
    return keeping


def _savings(pairs: Sequence[tuple[Item, Rewrite]]) -> int:
    return sum(item.saving(note) for item, note in pairs)


def _is_recent(item: Item, snapshot: Snapshot, relevance: Relevance) -> bool:
    turns = snapshot.policy.stub_after_turns
    if change := relevance.change_of(item):  # a file being worked on goes last
        return snapshot.turn - max(item.turn, change.turn) < 2 * turns
    return snapshot.turn - item.turn < turns and not relevance.is_superseded(item)


def _spent_runs(snapshot: Snapshot, staying: set[int], last_turn: int) -> Iterator[list[Item]]:
    """Long-past runs of tool steps in finished turns. The turn's closing reply says what came of them."""

    def is_spent(step: Sequence[Item]) -> bool:
        is_past = step[0].turn <= last_turn and snapshot.items[-1].step - step[0].step >= FOLD_AFTER_STEPS
        return len(step) > 1 and is_past and not any(item.id in staying for item in step)

    for spent, group in groupby(steps(snapshot.items), is_spent):
        if spent and len(run := list(group)) >= SHORTEST_FOLD:
            yield [item for step in run for item in step]


def _latest(snapshot: Snapshot) -> set[int]:
    """The latest message, and all that the model has not answered yet, with the calls that led to it."""
    latest = {next((item.id for item in reversed(snapshot.items) if item.is_request), 0)}
    for item in reversed(snapshot.items):
        if isinstance(item.entry, AssistantEntry | ResultEntry) and item.turn < snapshot.turn:
            break
        latest.add(item.id)
        if isinstance(item.entry, AssistantEntry):
            break
    return latest
