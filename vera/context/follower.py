"""Keeps the projection and the meter level with a log. It catches up when asked, so no order of observers matters."""

from itertools import islice

from msgspec.structs import replace

from vera.context.items import Sent, measure, message_of
from vera.context.meter import Meter
from vera.context.projection import Projection
from vera.context.tokens import PER_MESSAGE, guess
from vera.messages.entries import AssistantEntry, Entry, RestoreEntry, RewindEntry, UserEntry
from vera.store.conversation import Conversation

OPENING = 2  # messages, which may be logged with no count


def _is_counted(entry: Entry) -> bool:
    return isinstance(entry, Sent) and entry.tokens > 0


class LogFollower:
    """The token table is slow to load, so an opening exchange is only guessed at, until a count matters."""

    def __init__(self, conversation: Conversation, preamble_length: int) -> None:
        self._conversation = conversation
        self._preamble_length = preamble_length
        self._is_guessing = not any(map(_is_counted, conversation.entries))
        self._rebuild()

    @property
    def projection(self) -> Projection:
        self._catch_up()
        return self._projection

    @property
    def meter(self) -> Meter:
        self._catch_up()
        return self._meter

    @property
    def is_guessing(self) -> bool:
        self._catch_up()
        return self._is_guessing

    def stop_guessing(self) -> None:
        if self._is_guessing:
            self._is_guessing = False
            self._rebuild()

    def measure_against(self, preamble_length: int) -> None:
        """What the server counted under other instructions no longer says how large a request is."""
        self._catch_up()
        self._preamble_length = preamble_length
        self._meter = Meter(self.live(), preamble_length)

    def live(self) -> list[Entry]:
        """The live entries, with the sizes that the opening exchange was logged without."""
        live, history = list(self._conversation.live), 0
        for index in list(islice((index for index, entry in enumerate(live) if isinstance(entry, Sent)), OPENING)):
            entry = live[index]
            if isinstance(entry, UserEntry | AssistantEntry):
                entry = replace(entry, tokens=entry.tokens or self._size(entry))
                live[index] = replace(entry, history_tokens=history) if isinstance(entry, AssistantEntry) else entry
            history += entry.tokens if isinstance(entry, Sent) else 0
        return live

    def _size(self, entry: UserEntry | AssistantEntry) -> int:
        if not self._is_guessing:
            return measure(message_of(entry))
        guessed = measure(message_of(entry), guess)
        if isinstance(entry, AssistantEntry) and entry.usage and entry.usage.output:
            return min(guessed, entry.usage.output + PER_MESSAGE)  # both err high
        return guessed

    def _rebuild(self) -> None:
        live = self.live()
        self._projection = Projection(live)
        self._meter = Meter(live, self._preamble_length)
        self._seen = len(self._conversation.entries)

    def _catch_up(self) -> None:
        if not (new := self._conversation.entries[self._seen :]):
            return
        if self._is_guessing or any(isinstance(entry, RestoreEntry | RewindEntry) for entry in new):
            self._is_guessing = self._is_guessing and not any(map(_is_counted, new))
            self._rebuild()
            return
        self._seen += len(new)
        for entry in new:
            self._projection.apply(entry)
            self._meter.observe(entry)
