"""How likely the model is to need an item again. Trims and summaries both keep the likeliest."""

from collections.abc import Sequence
from math import inf

from vera.context.items import Item, steps
from vera.messages.entries import ResultEntry

# How many times more slowly than a command's output each kind of text goes stale.
_READ = 3.0
_WORKED_ON = 12.0


class Relevance:
    def __init__(self, items: Sequence[Item]) -> None:
        self._now = items[-1].step if items else 0
        self._paths: dict[int, str] = {}  # item id -> the file whose text it holds
        self._changed: dict[str, Item] = {}  # path -> its latest change
        self._superseded: set[int] = set()
        copies: dict[str, list[Item]] = {}
        for step in steps(items):
            for item in step:
                entry = item.entry
                if not isinstance(entry, ResultEntry) or entry.effect not in ("read", "changed"):
                    continue
                if entry.effect == "changed":
                    self._changed[entry.subject] = item
                    self._paths[step[0].id] = entry.subject
                elif not entry.is_error and not item.rewritten:
                    self._paths[item.id] = entry.subject
                    earlier = copies.setdefault(entry.subject, [])
                    self._superseded.update(old.id for old in earlier if _covers(entry, old))
                    earlier[:] = [*(old for old in earlier if old.id not in self._superseded), item]

    def change_of(self, item: Item) -> Item | None:
        """The latest change to the file whose text this item holds."""
        return None if item.id in self._superseded else self._changed.get(self._paths.get(item.id, ""))

    def is_superseded(self, item: Item) -> bool:
        return item.id in self._superseded

    def staleness(self, item: Item) -> float:
        if item.id in self._superseded:
            return inf
        age = self._now - item.step
        if change := self.change_of(item):
            return (age + self._now - max(item.step, change.step)) / 2 / _WORKED_ON
        return age / _READ if item.id in self._paths else age


def _covers(new: ResultEntry, old: Item) -> bool:
    assert isinstance(old.entry, ResultEntry)
    if new.saved or not new.span or not old.entry.span:
        return new.span == old.entry.span
    return new.span[0] <= old.entry.span[0] and new.span[1] >= old.entry.span[1]
