"""The one loop detector: a model is going round in circles when its steps stop bringing anything new."""

import json
import os
import re
from collections.abc import Sequence
from typing import Literal

from vera.messages.chat import ToolCall
from vera.messages.entries import ResultEntry

NUDGE = (
    "You are repeating yourself: your last steps made calls that you had made before, with the same results. "
    "Do something different, or stop and say what is in your way."
)

# A cycle of any length counts once it has been repeated twice, and a single step once it has three times.
_FEWEST_REPEATS = 3
_ROUNDS = 2
_STOP_AFTER = 3  # times as long as it took to notice
# What differs between two runs of a command that did just the same: its running time, and addresses in memory.
_NOISE = re.compile(r"\b\d+\.\d+ ?(?:m?s|sec(?:ond)?s?)\b|\b\d+ ?ms\b|\b0x[0-9a-f]{6,}")


def _fingerprint(call: ToolCall, result: ResultEntry) -> tuple[str, str, str]:
    parsed = call.parsed()
    text = result.text.replace(os.path.basename(result.saved), "") if result.saved else result.text
    return call.name, call.arguments if parsed is None else json.dumps(parsed, sort_keys=True), _NOISE.sub("", text)


class LoopDetector:
    """For one turn. Polling whose output changes is something new each time."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._repeated: list[int] = []  # the steps since the last new one
        self._has_nudged = False

    @property
    def repeats(self) -> int:
        return len(self._repeated)

    def judge(self, calls: Sequence[ToolCall], results: Sequence[ResultEntry]) -> Literal["fine", "nudge", "stop"]:
        step = hash(tuple(map(_fingerprint, calls, results)))
        if step not in self._seen:
            self._seen.add(step)
            self.start_over()
            return "fine"
        self._repeated.append(step)
        noticeable = max(_FEWEST_REPEATS, _ROUNDS * len(set(self._repeated)))
        if self.repeats >= _STOP_AFTER * noticeable:
            return "stop"
        if self.repeats >= noticeable and not self._has_nudged:
            self._has_nudged = True
            return "nudge"
        return "fine"

    def start_over(self) -> None:
        self._repeated.clear()
        self._has_nudged = False
