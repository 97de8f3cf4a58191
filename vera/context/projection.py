"""The model's context as a function of the log. It applies results and decides nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from vera.context.items import Item, Sent, full_text, measure, message_of, pinned_line, total
from vera.messages.chat import AssistantMessage, ToolCall
from vera.messages.entries import (
    AssistantEntry,
    CompactionEntry,
    Entry,
    InstructionsEntry,
    PinEntry,
    RestoreEntry,
    ResultEntry,
    RewindEntry,
    Rewrite,
    UnpinEntry,
    UserEntry,
)


class Projection:
    def __init__(self, live: Sequence[Entry]) -> None:
        self.items: list[Item] = []
        self.tokens = 0
        self.turn = 0
        self.open_calls: dict[str, ToolCall] = {}
        self.pins: dict[int, PinEntry] = {}
        self.instructions: dict[str, InstructionsEntry] = {}
        self.compactions: list[CompactionEntry] = []  # those in force
        self.restored = False  # the user undid a compaction, and none has run since
        self._step = 0
        self._held: list[PinEntry | InstructionsEntry] = []  # what came while calls were open
        undone = {entry.target for entry in live if isinstance(entry, RestoreEntry)}
        for entry in live:
            if entry.id not in undone:
                self.apply(entry)

    @property
    def pinned(self) -> set[int]:
        """The ids of the items that no trim may touch."""
        return {*self.pins, *(pin.target for pin in self.pins.values())}

    def find(self, entry_id: int) -> Item | None:
        return next((item for item in self.items if item.id == entry_id), None)

    def apply(self, entry: Entry) -> None:
        """Take in the next entry. A restore or a rewind changes the past, so it needs a new Projection."""
        match entry:
            case UserEntry():
                if entry.origin == "typed":
                    self.turn += 1
                self._add(entry, entry.tokens)
            case AssistantEntry() if entry.text.strip() or entry.calls:
                self.open_calls = {call.id: call for call in entry.calls}
                self._add(entry, entry.tokens + entry.replay_tokens)
            case ResultEntry() if self.open_calls.pop(entry.call_id, None):
                self._add(entry, entry.tokens)
            case PinEntry():
                self.pins[entry.id] = entry
                source = self.find(entry.target) if entry.target else None
                if source is None or entry.text not in full_text(source.message):
                    self._held.append(entry)
            case InstructionsEntry():
                self._replace_instructions(entry)
            case UnpinEntry():
                self._unpin(entry.target)
            case CompactionEntry():
                self.compactions.append(entry)
                self.restored = False
                self._edit(compacted(self.items, entry))
            case RestoreEntry() | RewindEntry():
                self.restored |= isinstance(entry, RestoreEntry)
                self._edit(self.items)
        while self._held and not self.open_calls:
            held = self._held.pop(0)
            self._add(held, held.tokens)

    def _replace_instructions(self, entry: InstructionsEntry) -> None:
        if older := self.instructions.pop(entry.path, None):
            self._held = [other for other in self._held if other is not older]
            self._edit([item for item in self.items if item.entry is not older])
        if entry.text:
            self.instructions[entry.path] = entry
            self._held.append(entry)

    def _unpin(self, pin_id: int) -> None:
        if (pin := self.pins.pop(pin_id, None)) is None:
            return
        self._held = [other for other in self._held if other is not pin]
        items = [item for item in self.items if item.id != pin_id]
        if items and isinstance(record := items[0].entry, CompactionEntry) and pinned_line(pin) in record.ledger:
            record = replace(record, ledger=record.ledger.replace(pinned_line(pin), "(unpinned)"))
            message = message_of(record)
            items[0] = replace(items[0], entry=record, message=message, tokens=measure(message))
        if items != self.items:
            self._edit(items)

    def _add(self, entry: Sent, tokens: int) -> None:
        if not isinstance(entry, ResultEntry):
            self._step += 1
        self.items.append(Item(entry, message_of(entry), tokens, self.turn, self._step))
        self.tokens += tokens

    def _edit(self, items: list[Item]) -> None:
        self.items = _without_void_replay(items)
        self.tokens = total(self.items)


def _without_void_replay(items: Sequence[Item], *, all_of_it: bool = False) -> list[Item]:
    """Reasoning that is bound to all that came before it does not outlive an edit."""

    def is_void(item: Item) -> bool:
        replay = item.message.replay if isinstance(item.message, AssistantMessage) else None
        return replay is not None and (replay.bound or all_of_it)

    return [item.without_replay() if is_void(item) else item for item in items]


def compacted(items: Sequence[Item], compaction: CompactionEntry) -> list[Item]:
    """`items` after a compaction, which need not be in the log yet."""
    rewrites = {rewrite.target: rewrite for rewrite in compaction.rewrites}
    folded = {entry_id for rewrite in compaction.rewrites for entry_id in rewrite.folded}
    unfolded = (item for item in items if item.id not in folded)
    is_note = compaction.method in ("trim", "summary")
    after = [
        item.with_rewrite(rewrites[item.id], is_note=is_note) if item.id in rewrites else item for item in unfolded
    ]
    after = _without_void_replay(after, all_of_it=compaction.drops_replay)
    if not compaction.upto:
        return after
    record = Item(compaction, message_of(compaction), compaction.tokens, turn=0, step=0)
    kept = set(compaction.kept)
    return [record, *(item for item in after if survives(item, compaction.upto, kept))]


def trimmed_by(items: Sequence[Item], rewrites: Sequence[Rewrite]) -> list[Item]:
    return compacted(items, CompactionEntry(method="trim", rewrites=tuple(rewrites)))


def survives(item: Item, upto: int, kept: set[int]) -> bool:
    """Whether a summary leaves this item. An earlier summary never stays, however late it was logged."""
    if isinstance(item.entry, CompactionEntry):
        return False
    return item.id >= upto or item.id in kept or isinstance(item.entry, InstructionsEntry)
