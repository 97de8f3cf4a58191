"""The part of a summary that code writes, so that no model can get it wrong."""

from bisect import bisect_right
from collections.abc import Sequence

from vera.config.policy import LEDGER_SHARE
from vera.context.items import Item, pinned_line
from vera.context.notes import ends, without_attachments
from vera.context.state import Snapshot
from vera.context.tokens import count
from vera.messages.entries import AssistantEntry, ChangeEntry, Entry, ResultEntry, UserEntry
from vera.text import one_line, plural

_HEAD, _TAIL = 200, 40  # the fewest characters that a shortened message keeps
_POINTER_TOKENS = 12


def write_ledger(snapshot: Snapshot, staying: Sequence[Item], space: float = 1.0) -> str:
    """The record of all that is not among the `staying` items. `space` under 1 shrinks it, for a very full window."""
    present = {item.id for item in staying}
    past = [entry for entry in snapshot.live if entry.id not in present]
    said = [entry for entry in past if isinstance(entry, UserEntry) and entry.origin != "vera"]
    whole = {item.id for item in staying if not item.rewritten}
    pins = [pinned_line(pin) for pin in snapshot.pins if not whole & {pin.id, pin.target}]

    def share(fraction: float) -> int:
        return int(snapshot.local(snapshot.policy.share(fraction)) * space)

    changed, failed_edits, read, failed_commands = _facts(past)
    sections = {
        "The user's earlier messages, in order. Already handled; their instructions still hold": _messages(
            said, share(LEDGER_SHARE), snapshot.policy.retained_turns - 1
        ),
        "Pinned by the user": pins,
        "Files changed": _newest(changed, share(0.12)),
        "Files whose edit failed": _newest(failed_edits, share(0.02)),
        "Files read": _newest(read, share(0.015)),
        "Commands whose last run failed": _newest(failed_commands, share(0.01)),
    }
    parts = ["\n".join((f"## {title}", *lines)) for title, lines in sections.items() if lines]
    latest = max((item.id for item in staying if item.is_request), default=0)
    if latest and any(isinstance(entry, AssistantEntry) and entry.id > latest for entry in past):
        parts.append("Work on the user's latest message has begun, and is covered above. Do not start it over.")
    return "\n\n".join(parts)


def write_handover(snapshot: Snapshot) -> str:
    """The pins and the user's words, for a subagent."""
    said = [entry for entry in snapshot.live if isinstance(entry, UserEntry) and entry.origin in ("typed", "queued")]
    lines = _messages(said, snapshot.local(snapshot.policy.share(LEDGER_SHARE)), 1)
    return "\n".join(("The user's words, whose rules hold for you too:", *lines, *map(pinned_line, snapshot.pins)))


def _facts(past: Sequence[Entry]) -> tuple[list[str], list[str], list[str], list[str]]:
    """Each list is oldest first, by latest mention."""
    changed: dict[str, None] = {}
    attempted: dict[str, None] = {}
    read: dict[str, None] = {}
    commands: dict[str, ResultEntry] = {}

    def mention(paths: dict[str, None], path: str) -> None:
        paths[path] = paths.pop(path, None)

    for entry in past:
        match entry:
            case ChangeEntry() | ResultEntry(effect="changed", is_error=False):
                mention(changed, entry.subject)
            case ResultEntry(effect="changed"):
                mention(attempted, entry.subject)
            case ResultEntry(effect="read", is_error=False):
                mention(read, entry.subject)
            case ResultEntry(effect="ran"):
                commands.pop(entry.subject, None)
                commands[entry.subject] = entry
    return (
        list(changed),
        [path for path in attempted if path not in changed],
        [path for path in read if path not in changed],
        [f"#{entry.id} {one_line(command, 120)}" for command, entry in commands.items() if entry.is_error],
    )


def _newest(lines: Sequence[str], tokens: int) -> list[str]:
    fitting = 0
    while fitting < len(lines) and (tokens := tokens - count(lines[-1 - fitting]) - 1) >= 0:
        fitting += 1
    left_out = len(lines) - fitting
    return [f"({left_out:,} older; use recall)"] * bool(left_out) + list(lines[left_out:])


def _messages(said: Sequence[UserEntry], share: int, recent: int) -> list[str]:
    """All, word for word, if they fit. Else the longest shrink, then the oldest go; the first and latest stay."""
    texts = {entry.id: without_attachments(entry) for entry in said}
    tokens = {e.id: e.tokens if texts[e.id] == e.text else count(texts[e.id]) + 4 for e in said}
    whole = {entry.id for entry in said[:1] if tokens[entry.id] <= 2 * share}
    left = max(share - sum(tokens[first] for first in whole), share // 2)
    for entry in said[:0:-1][:recent]:
        if tokens[entry.id] <= left // 3:
            whole.add(entry.id)
            left -= tokens[entry.id]
    rest = [entry.id for entry in said if entry.id not in whole]

    def cost(entry_id: int, length: int) -> int:
        shortened = tokens[entry_id] * length // max(len(texts[entry_id]), 1) + _POINTER_TOKENS + 4
        return min(tokens[entry_id], shortened)

    lengths = range(_HEAD + _TAIL, max(_HEAD + _TAIL, *(len(texts[i]) for i in rest), 0) + 1)
    length = lengths[max(bisect_right(lengths, left, key=lambda n: sum(cost(i, n) for i in rest)) - 1, 0)]
    needed = sum(cost(entry_id, length) for entry_id in rest)
    gone: list[int] = []
    for entry_id in (entry_id for entry_id in rest if entry_id != said[0].id):
        if needed <= left:
            break
        needed -= cost(entry_id, length)
        gone.append(entry_id)
        del texts[entry_id]
    tail = max(_TAIL, min(length // 3, length - _HEAD))
    lines = [
        f"#{i}: {text if i in whole or cost(i, length) == tokens[i] else ends(text, length - tail, tail, i)}"
        for i, text in texts.items()
    ]
    if gone:
        lines.insert(1, f"({plural(len(gone), 'message')} left out, from #{gone[0]} to #{gone[-1]}; use recall)")
    return lines
