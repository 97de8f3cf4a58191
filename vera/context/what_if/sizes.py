"""How large the model found each part of a conversation, worked out from the counts that it reported."""

from collections.abc import Sequence

from vera.context.state import Preamble
from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, RestoreEntry, RewindEntry, UnpinEntry

_PLAUSIBLE = 0.5, 2.5  # the model's tokens for a local one


class ReportedSizes:
    """Code, prose and JSON each differ from the local count in their own way, so one ratio would not do."""

    def __init__(self, live: Sequence[Entry], preamble: Preamble) -> None:
        self.ratios: dict[int, float] = {}  # by the id of the entry
        reported = local = 0
        earlier: AssistantEntry | None = None  # the latest request, if the next can only have grown from it
        smallest: AssistantEntry | None = None
        for entry in live:
            if isinstance(entry, CompactionEntry | RestoreEntry | RewindEntry | UnpinEntry):
                earlier = None
            elif isinstance(entry, AssistantEntry) and _input(entry):
                if earlier and (ratio := _growth(earlier, entry)):
                    self.ratios |= dict.fromkeys(range(earlier.id, entry.id), ratio)
                    reported += _input(entry) - _input(earlier)
                    local += entry.history_tokens - earlier.history_tokens
                if entry.preamble_length == preamble.length and (not smallest or _input(entry) < _input(smallest)):
                    smallest = entry
                earlier = entry
        self.usual_ratio = reported / local if local else 1.0
        self.preamble = sum(preamble.counted) * self.usual_ratio
        if smallest:
            self.preamble = max(_input(smallest) - smallest.history_tokens * self.usual_ratio, 0)


def _input(reply: AssistantEntry) -> int:
    return reply.usage.input if reply.usage else 0


def _growth(earlier: AssistantEntry, later: AssistantEntry) -> float | None:
    added = later.history_tokens - earlier.history_tokens
    if added <= 0 or (earlier.model, earlier.preamble_length) != (later.model, later.preamble_length):
        return None
    ratio = (_input(later) - _input(earlier)) / added
    return ratio if _PLAUSIBLE[0] <= ratio <= _PLAUSIBLE[1] else None
