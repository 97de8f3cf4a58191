"""How likely the model is to need an item again. Trims and summaries both keep the likeliest."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from vera.context.items import Item, steps
from vera.messages.entries import ResultEntry

# How many times more slowly than a command's output each kind of text goes stale.
_READ, _EDIT, _WORKED_ON = 5, 20, 30
_IN_USE_STEPS = 8


@dataclass(frozen=True, slots=True)
class _Copy:
    """Some of a file's text: in the result of a read, or in the arguments of an edit or a write."""

    holder: Item
    result: ResultEntry

    def replaces(self, older: "_Copy") -> bool:
        new, old = self.result, older.result
        if new.name != "read":
            return new.name == "write"
        if new.saved or not new.span or not old.span:
            return old.name == "read" and new.span == old.span
        return new.span[0] <= old.span[0] and new.span[1] >= old.span[1]


class Relevance:
    def __init__(self, items: Sequence[Item]) -> None:
        self._now = items[-1].step if items else 0
        self._changes: dict[str, Item] = {}  # the latest to each path
        copies: dict[str, list[_Copy]] = {}
        holders = set()
        for step in steps(items):
            for item in step:
                result = item.entry
                if not isinstance(result, ResultEntry) or result.is_error or result.effect not in ("read", "changed"):
                    continue
                if result.effect == "changed":
                    self._changes[result.subject] = item
                elif item.rewritten:
                    continue
                copy = _Copy(step[0] if result.effect == "changed" else item, result)
                copies[result.subject] = [*(c for c in copies.get(result.subject, ()) if not copy.replaces(c)), copy]
                holders.add(copy.holder.id)
        self._copies = {copy.holder.id: copy.result for current in copies.values() for copy in current}
        self._superseded = holders - self._copies.keys()

    def change_of(self, item: Item) -> Item | None:
        """The latest change to the file whose text this item holds."""
        return self._changes.get(self._copies[item.id].subject) if item.id in self._copies else None

    def is_superseded(self, item: Item) -> bool:
        return item.id in self._superseded

    def is_in_use(self, item: Item) -> bool:
        """Whether this is a fresh copy of a file that is being changed."""
        return self.change_of(item) is not None and self._now - item.step <= _IN_USE_STEPS

    def rank(self, item: Item) -> float:
        """Lowest is kept first. The copy of a file being worked on comes before the many small edits to it."""
        is_the_copy = self.change_of(item) is not None and self._copies[item.id].name != "edit"
        return self.staleness(item) / (10 if is_the_copy else 1)

    def staleness(self, item: Item) -> float:
        """In steps of a command's output."""
        if item.id in self._superseded:
            return inf
        age = self._now - item.step
        if change := self.change_of(item):
            if self._copies[item.id].name == "edit":
                return age / _EDIT
            # Each change to the file makes its copy nearly new again.
            return (0.1 * age + 0.9 * (self._now - max(item.step, change.step))) / _WORKED_ON
        return age / _READ if item.id in self._copies else age
