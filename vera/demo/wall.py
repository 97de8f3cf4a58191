"""The same work twice: the size of each request as it was, and as it would have been with nothing trimmed."""

from collections.abc import Sequence

from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, ResultEntry, UserEntry

_WIDTH = 20


def _bar(tokens: int, window: int) -> str:
    filled = round(_WIDTH * tokens / window)
    return f"{'█' * filled}{'·' * (_WIDTH - filled)}{tokens / window:>5.0%}"


def comparison(entries: Sequence[Entry], preamble: int, window: int) -> str:
    lines = [f"The same work twice, in a window of {window:,} tokens", "", f"step  {'without compaction':<29}with it"]
    whole, walled = preamble, False
    done: list[str] = []
    for entry in entries:
        if isinstance(entry, CompactionEntry):
            done.append(entry.method)
        elif isinstance(entry, AssistantEntry):
            without = "" if walled else _bar(whole, window) if whole <= window else f"✗ the wall: {whole:,} tokens"
            walled = whole > window
            with_it = _bar(entry.usage.input if entry.usage else entry.request_tokens, window)
            lines.append(f"{len(lines) - 2:>4}  {without:<29}{with_it}  {', '.join(done)}".rstrip())
            done = []
        if isinstance(entry, UserEntry | AssistantEntry | ResultEntry):
            whole += entry.tokens
    return "\n".join(lines)
