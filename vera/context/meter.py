"""The one figure: the provider's last count, plus a local count of what changed, scaled by what was learnt."""

from collections.abc import Sequence
from math import ceil

from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, RestoreEntry, RewindEntry, UnpinEntry

# Real tokenizers stay within these ratios to cl100k_base; a report outside them says nothing about other text.
_LOWEST, _HIGHEST = 0.5, 2.5
_MEMORY = 0.6  # how much of the earlier growth still counts at each new report
_PRIOR = 100  # tokens of growth that the first estimate weighs as, so that a few tokens cannot swing the ratio


def _plausible(ratio: float) -> float:
    return min(max(ratio, _LOWEST), _HIGHEST)


class Meter:
    """`fixed` is the local count of the instructions and tools, and `history` that of the messages."""

    def __init__(self, live: Sequence[Entry], preamble_length: int) -> None:
        self._preamble_length = preamble_length
        self.model = ""
        self.reported = 0
        self._history = 0
        self._edited = False
        self._grew_reported = self._grew_local = 0.0
        for entry in live:
            self.observe(entry)

    def observe(self, entry: Entry) -> None:
        if isinstance(entry, AssistantEntry) and entry.usage and entry.usage.input:
            if entry.preamble_length == self._preamble_length:  # else the count was of other instructions
                self.report(entry.model, entry.usage.input, entry.history_tokens)
        elif isinstance(entry, CompactionEntry | RestoreEntry | RewindEntry | UnpinEntry):
            self._edited = True

    def report(self, model: str, reported: int, history: int) -> None:
        if model != self.model:
            self._grew_reported = self._grew_local = 0.0
        elif not self._edited and history > self._history and reported > self.reported:
            self._grew_reported = self._grew_reported * _MEMORY + reported - self.reported
            self._grew_local = self._grew_local * _MEMORY + history - self._history
        self.model, self.reported, self._history, self._edited = model, reported, history, False

    def _from_the_report(self, fixed: int, history: int) -> float:
        # New text is more like recent text than like the instructions. Until there is some, err high.
        at_first = max(_plausible(self.reported / (fixed + self._history)), 1)
        growth = _plausible((self._grew_reported + _PRIOR * at_first) / (self._grew_local + _PRIOR))
        return self.reported + max(history - self._history, 0) * growth

    def scale(self, model: str, fixed: int, history: int) -> float:
        """The model's tokens for each local one, over a whole request."""
        if model != self.model or not self.reported:
            return 1.0
        return _plausible(self._from_the_report(fixed, history) / (fixed + max(history, self._history)))

    def scaled(self, model: str, fixed: int, history: int) -> int:
        """The size of a request that is not simply the last one with more at its end."""
        return ceil((fixed + history) * self.scale(model, fixed, history))

    def figure(self, model: str, fixed: int, history: int) -> int:
        if self._edited or model != self.model or not self.reported:
            return self.scaled(model, fixed, history)
        return ceil(max(self._from_the_report(fixed, history), (fixed + history) * _LOWEST))
