"""Plans one trim pass: which results and arguments become notes."""

from dataclasses import dataclass

from vera.context.items import Item
from vera.context.notes import note_for
from vera.context.relevance import Relevance
from vera.context.window import Frame
from vera.messages.entries import AssistantEntry, ResultEntry, Rewrite

BIG = 80  # tokens saved, which with the note makes a result of about a hundred


@dataclass(frozen=True, slots=True)
class Pass:
    rewrites: tuple[Rewrite, ...]
    gain: int  # in the model's tokens, like `held`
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

    def plan(self, frame: Frame, budget: int) -> Pass:
        """Old and superseded items go; of the rest, the most relevant stay, as far as `budget` tokens reach."""
        relevance = Relevance(frame.items)
        notes = [(item, note) for item in frame.items if (note := self._note(item))]
        untouchable = frame.pinned | _latest(frame)
        left = frame.local(budget) - sum(item.saving(note) for item, note in notes if item.id in untouchable)
        going = []
        for item, note in sorted(notes, key=lambda pair: relevance.staleness(pair[0])):
            if item.id in untouchable:
                continue
            last_used = max(item.turn, change.turn if (change := relevance.change_of(item)) else 0)
            is_old = frame.turn - last_used >= frame.policy.stub_after_turns
            if is_old or relevance.is_superseded(item) or item.saving(note) > left:
                going.append((item, note))
            else:
                left -= item.saving(note)

        def worth(pairs: list[tuple[Item, Rewrite]]) -> int:
            return int(sum(item.saving(note) for item, note in pairs) * frame.scale)

        return Pass(tuple(note for _, note in going), worth(going), worth(notes))


def _latest(frame: Frame) -> set[int]:
    """The latest message, and all that the model has not answered yet, with the calls that led to it."""
    latest = {next((item.id for item in reversed(frame.items) if item.is_request), 0)}
    for item in reversed(frame.items):
        if isinstance(item.entry, AssistantEntry | ResultEntry) and item.turn < frame.turn:
            break
        latest.add(item.id)
        if isinstance(item.entry, AssistantEntry):
            break
    return latest
