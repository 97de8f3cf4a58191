"""The same work twice: the size of each request as it was, and as it would have been with nothing trimmed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, ResultEntry, UserEntry

_WIDTH = 20


class _Step(NamedTuple):
    whole: int  # tokens
    sent: int
    compactions: list[str]  # since the step before


def _steps(entries: Sequence[Entry], preamble: int) -> Iterator[_Step]:
    whole = preamble
    compactions: list[str] = []
    for entry in entries:
        if isinstance(entry, CompactionEntry):
            compactions.append(entry.method)
        elif isinstance(entry, AssistantEntry):
            yield _Step(whole, entry.usage.input if entry.usage else entry.request_tokens, compactions)
            compactions = []
        if isinstance(entry, UserEntry | AssistantEntry | ResultEntry):
            whole += entry.tokens


def _bar(tokens: int, window: int) -> str:
    filled = round(_WIDTH * tokens / window)
    return f"{'█' * filled}{'·' * (_WIDTH - filled)}{tokens / window:>5.0%}"


def comparison(entries: Sequence[Entry], preamble: int, window: int) -> str:
    """Only the steps around each turning point, so that all of it fits a small terminal."""
    steps = dict(enumerate(_steps(entries, preamble), 1))
    wall = next((number for number, step in steps.items() if step.whole > window), len(steps) + 1)
    turning = {wall, *(number for number, step in steps.items() if step.compactions)}
    lines = [f"The same work twice, in a window of {window:,} tokens", "", f"step  {'without compaction':<29}with it"]
    for number, step in steps.items():
        if number in (1, len(steps)) or turning & {number, number + 1}:
            without = _bar(step.whole, window) if number < wall else ""
            if number == wall:
                without = f"✗ the wall: {step.whole:,} tokens"
            lines.append(f"{number:>4}  {without:<29}{_bar(step.sent, window)}  {', '.join(step.compactions)}".rstrip())
    return "\n".join(lines)
