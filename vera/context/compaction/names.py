"""Names that the model has used in its calls. It may well use them again, and could not guess their spelling."""

import re
from collections.abc import Iterable
from functools import lru_cache

from vera.context.items import Item
from vera.messages.chat import AssistantMessage, ToolCall
from vera.messages.entries import AssistantEntry, Entry

_LONG_WORD = re.compile(r"[A-Za-z_]\w{7,}", re.ASCII)
_JOINT = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]")


@lru_cache(maxsize=4096)
def names_in(text: str) -> tuple[str, ...]:
    """The long words in snake_case or camelCase, in order."""
    return tuple(filter(_JOINT.search, dict.fromkeys(_LONG_WORD.findall(text))))


@lru_cache(maxsize=4096)
def _names_in_call(call: ToolCall) -> tuple[str, ...]:
    return names_in("\n".join(map(str, (call.parsed() or {}).values())))


def names_in_item(item: Item) -> list[str]:
    calls = item.message.calls if isinstance(item.message, AssistantMessage) else ()
    return [*names_in(item.message.text), *(name for call in calls for name in _names_in_call(call))]


class VanishingNames:
    """Those that would be nowhere in the context once only the `staying` items are left."""

    def __init__(self, log: Iterable[Entry] = (), staying: Iterable[Item] = ()) -> None:
        calls = (call for entry in log if isinstance(entry, AssistantEntry) for call in entry.calls)
        self._names = {name for call in calls for name in _names_in_call(call)}
        for item in staying:
            self._names.difference_update(names_in_item(item))

    def take(self, names: Iterable[str], room: int) -> list[str]:
        """Those among `names` that no note has taken yet, up to `room` characters."""
        taken = []
        for name in names:
            if name in self._names and len(name) < room:
                self._names.remove(name)
                taken.append(name)
                room -= len(name) + 1
        return taken
