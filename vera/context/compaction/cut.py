"""Plans where a summary ends and what stays beside it. Pure: it calls no model and writes nothing."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from vera.context.compaction.ledger import write_ledger
from vera.context.compaction.notes import without_attachments, without_images
from vera.context.compaction.ranking import Tier
from vera.context.compaction.room import NothingToCompact, no_room
from vera.context.compaction.trim import Trimmer
from vera.context.compaction.tuning import LEDGER_SPACES, SMALLEST_SUMMARY, SUMMARY_PART, TOKENS_PER_WORD
from vera.context.items import Item, steps, summary_text, total
from vera.context.projection import compacted, survives, trimmed_by
from vera.context.snapshot import Snapshot
from vera.context.tokens import PER_MESSAGE, count
from vera.messages.entries import CompactionEntry, InstructionsEntry, Rewrite, UserEntry


class Cut(Struct, frozen=True):
    upto: int
    kept: tuple[int, ...] = ()  # the user's latest messages, if they come before `upto`
    rewrites: tuple[Rewrite, ...] = ()  # of what stays
    ledger_space: float = 1.0
    summary_tokens: int = 0  # the room for the model's part

    def replaced(self, items: Sequence[Item]) -> list[Item]:
        kept = set(self.kept)
        return [item for item in items if not survives(item, self.upto, kept)]

    def staying(self, items: Sequence[Item]) -> list[Item]:
        entry = CompactionEntry(method="summary", upto=self.upto, kept=self.kept, rewrites=self.rewrites)
        return compacted(items, entry)[1:]

    def for_items(self, items: Sequence[Item]) -> "Cut":
        """Without its notes for steps that a trim has folded since it was planned."""
        present, folds = {item.id for item in items}, {item.id for item in items if item.is_fold}

        def still_applies(rewrite: Rewrite) -> bool:
            is_for_calls = rewrite.arguments is not None or bool(rewrite.folded)
            is_folded = is_for_calls and rewrite.target in folds
            return not is_folded and present.issuperset((rewrite.target, *rewrite.folded))

        return replace(self, rewrites=tuple(filter(still_applies, self.rewrites)))

    def ledger(self, snapshot: Snapshot) -> str:
        return write_ledger(snapshot, self.staying(snapshot.items), self.ledger_space)


def record_tokens(summary: str, ledger: str) -> int:
    return count(summary_text(summary, ledger)) + PER_MESSAGE


def smallest_history(snapshot: Snapshot) -> int:
    """The least that all the messages can shrink to."""
    barest = Cut(_end(snapshot), ledger_space=LEDGER_SPACES[-1])
    return record_tokens("", barest.ledger(snapshot)) + SMALLEST_SUMMARY + total(barest.staying(snapshot.items))


def _end(snapshot: Snapshot) -> int:
    return snapshot.live[-1].id + 1 if snapshot.live else 1


def retained_from(snapshot: Snapshot) -> int:
    """The id at which the turns that should stay whole begin."""
    first_turn = max(snapshot.turn - snapshot.policy.retained_turns + 1, 1)
    return next((item.id for item in snapshot.items if item.turn >= first_turn), _end(snapshot))


def plan_cut(snapshot: Snapshot, limit: int) -> Cut:
    """Aim at the target; where what must stay is over that, settle for a request under `limit` tokens."""
    goal = snapshot.history_within(snapshot.policy.target)
    whole_turns = Cut(retained_from(snapshot))
    replaced = whole_turns.replaced(snapshot.items)
    ledger = record_tokens("", whole_turns.ledger(snapshot)) if replaced else 0
    room = goal - ledger - (total(snapshot.items) - total(replaced))
    if room >= SMALLEST_SUMMARY:
        return _sized(snapshot, whole_turns, ledger, room)
    return _into_the_turns(snapshot, goal, snapshot.history_within(limit))


def _sized(snapshot: Snapshot, cut: Cut, ledger: int, room: int) -> Cut:
    replaced = cut.replaced(snapshot.items)
    freed = total(snapshot.items) - total(cut.staying(snapshot.items)) - ledger
    only_a_summary = all(isinstance(item.entry, CompactionEntry) for item in replaced)
    fits = snapshot.size(total(snapshot.items)) <= snapshot.policy.max_request
    if freed < SMALLEST_SUMMARY // 2 or not replaced or (only_a_summary and fits):
        raise NothingToCompact
    return replace(cut, summary_tokens=min(room, max(freed, SMALLEST_SUMMARY) // 2, _longest_summary(snapshot)))


def _longest_summary(snapshot: Snapshot) -> int:
    return int(snapshot.policy.word_cap * TOKENS_PER_WORD)


def _into_the_turns(snapshot: Snapshot, goal: int, most: int) -> Cut:
    """The latest turns do not fit whole: keep the user's latest messages, and an unbroken run of the last steps."""
    barest, ledger = _barest_cut(snapshot, most)
    fixed = ledger + total(barest.staying(snapshot.items))
    summary, work = _share_out(snapshot, goal - fixed, most - fixed)
    cut = _with_last_steps(snapshot, barest, work, _notes_to_fit(snapshot, work))
    if all(isinstance(item.entry, CompactionEntry) for item in cut.replaced(snapshot.items)):
        cut = _with_last_steps(snapshot, barest, work, ())  # a summary says more of them than their notes would
    return _sized(snapshot, cut, ledger, summary)


def _barest_cut(snapshot: Snapshot, most: int) -> tuple[Cut, int]:
    """The cut that keeps only what must stay, with the tokens of its ledger."""
    every = [item for item in snapshot.items if item.is_request]
    requests = [item for item in every if item.turn == snapshot.turn]
    if not requests or total(requests) > most // 2:
        requests = every[-1:]
    rewrites = (_words_alone(item, most // 2, is_seen=item is not snapshot.items[-1]) for item in requests)
    cut = Cut(_end(snapshot), tuple(item.id for item in requests), tuple(filter(None, rewrites)))
    staying = total(cut.staying(snapshot.items))
    for space in LEDGER_SPACES:
        cut = replace(cut, ledger_space=space)
        ledger = record_tokens("", cut.ledger(snapshot))
        if staying + ledger + SMALLEST_SUMMARY <= most:
            return cut, ledger
    raise no_room(snapshot, staying + ledger)


def _words_alone(request: Item, room: int, *, is_seen: bool) -> Rewrite | None:
    """A request without its images, unless the model has yet to see them, and at need without its attachments."""
    assert isinstance(request.entry, UserEntry)
    if request.entry.attachments and request.tokens > room:
        return request.rewrite(without_attachments(request.entry))
    drops_images = request.entry.images and not request.rewritten and (is_seen or request.tokens > room)
    return without_images(request) if drops_images else None


def _share_out(snapshot: Snapshot, spare: int, at_most: int) -> tuple[int, int]:
    """Tokens for the summary and for the last steps, out of what is `spare` under the target."""
    if spare < SMALLEST_SUMMARY:
        spare = max(SMALLEST_SUMMARY, at_most // 2)
    # A result that the model has not yet acted on would only be fetched again, so it may overrun the target a little.
    latest = next((step for step in reversed(list(steps(snapshot.items))) if not _stays_anyway(step[0])), ())
    unseen = total(latest) if len(latest) > 1 else 0
    if SMALLEST_SUMMARY + unseen > (spare + at_most) // 2:
        unseen = 0
    summary = min(max(min(int(spare * SUMMARY_PART), spare - unseen), SMALLEST_SUMMARY), _longest_summary(snapshot))
    return summary, max(spare - summary, unseen)


def _stays_anyway(item: Item) -> bool:
    return item.is_request or isinstance(item.entry, InstructionsEntry)


def _notes_to_fit(snapshot: Snapshot, room: int) -> Sequence[Rewrite]:
    """The ranking says what stays whole, in what is left of `room` once the steps in hand are there as notes."""
    trimmer = Trimmer(snapshot)
    as_notes = total(trimmer.items_in_hand()) - trimmer.held(Tier.IN_HAND)
    return trimmer.plan(max(room - as_notes, room // 2), spare_work_in_hand=False).rewrites()


def _with_last_steps(snapshot: Snapshot, barest: Cut, room: int, notes: Sequence[Rewrite]) -> Cut:
    """The cut that also leaves as many steps from the end as fit in `room`, with these notes in them."""
    notes = tuple(note for note in notes if note.target not in barest.kept)
    items = trimmed_by(snapshot.items, notes)
    counted = {item.id for item in barest.staying(snapshot.items)}
    upto = barest.upto
    for step in reversed(list(steps(items))):
        room -= sum(item.tokens for item in step if item.id not in counted)
        if room < 0 or isinstance(step[0].entry, CompactionEntry):
            break
        upto = min(upto, step[0].id)
    kept = tuple(entry_id for entry_id in barest.kept if entry_id < upto)
    return Cut(upto, kept, (*barest.rewrites, *(note for note in notes if note.target >= upto)), barest.ledger_space)
