"""What a conversation has cost. Spend is kept apart from what sits in the window."""

from msgspec import Struct
from msgspec.structs import replace

from vera.messages.chat import Usage
from vera.messages.entries import AssistantEntry, Entry, SpendEntry
from vera.providers.prices import price
from vera.store.conversation import Conversation


def priced(ref: str, usage: Usage | None) -> Usage | None:
    """With the catalogue's price of today, unless the provider stated one."""
    if usage is None or usage.cost is not None or (cost := price(ref, usage)) is None:
        return usage
    return replace(usage, cost=cost, cost_estimated=True)


class Spent(Struct):
    cost: float | None = None
    estimated: bool = False
    input: int = 0
    output: int = 0
    _cached: int = 0
    _cacheable: int = 0  # input of the requests whose server said how much was cached

    @property
    def cache_hit(self) -> float | None:
        return self._cached / self._cacheable if self._cacheable else None

    def add(self, entry: Entry) -> None:
        if not isinstance(entry, AssistantEntry | SpendEntry) or not (usage := entry.usage):
            return
        self.input += usage.input
        self.output += usage.output
        if usage.cached is not None:
            self._cached += usage.cached
            self._cacheable += usage.input
        if usage.cost is not None:
            self.cost = (self.cost or 0) + usage.cost
        self.estimated |= usage.cost_estimated


class Spend:
    """A running total over a conversation, from one entry on. What was rewound has been paid for too."""

    def __init__(self, conversation: Conversation, first_id: int = 1) -> None:
        self._entries = conversation.entries
        self._counted = first_id - 1
        self._spent = Spent()

    def total(self) -> Spent:
        for entry in self._entries[self._counted :]:
            self._spent.add(entry)
        self._counted = len(self._entries)
        return self._spent
