"""The short notes that stand in for trimmed text."""

import json
from collections.abc import Sequence
from typing import Any

from vera.context.items import Item, measure
from vera.messages.chat import AssistantMessage, ToolCall, UserMessage
from vera.messages.entries import AssistantEntry, ResultEntry, Rewrite, UserEntry
from vera.messages.markers import trimmed
from vera.text import encodable, one_line, plural

_BIG_VALUE = 120  # characters


pointer = trimmed


def ends(text: str, head: int, tail: int, entry_id: int) -> str:
    """The first and last characters of `text`, around a pointer."""
    short = f"{text[:head]} … {pointer(entry_id)} … {text[len(text) - tail :]}".removesuffix(" … ")
    return short if len(short) < len(text) else text


def result_note(entry: ResultEntry) -> str:
    if entry.images:
        return pointer(entry.id, f"image {entry.subject}")
    about = plural(entry.text.count("\n") + 1, "line")
    if entry.is_error:
        about += ", failed: " + one_line(" ".join(entry.text.rsplit("\n", 2)[-2:])[-100:], 100)
    return pointer(entry.id, about)


def _short_value(value: Any, name: str, entry_id: int) -> Any:
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) < _BIG_VALUE or name == "path":
        return value
    # The start of a file's text says little, but that of a command or a prompt says what it was for.
    return pointer(entry_id) if name in ("content", "old", "new") else ends(text, 50, 0, entry_id)


def short_arguments(call: ToolCall, entry_id: int) -> str:
    given = call.parsed() or {}
    short = {name: _short_value(value, name, entry_id) for name, value in given.items()}
    return call.arguments if short == given else encodable(json.dumps(short, ensure_ascii=False))


def without_attachments(entry: UserEntry) -> str:
    """What the user typed, and where the rest is."""
    names = [part.name for part in entry.attachments] + [f"image {image.path}" for image in entry.images]
    return f"{entry.text}\n{pointer(entry.id, 'attached ' + ', '.join(names))}" if names else entry.text


def note_for(item: Item) -> Rewrite | None:
    """The trimmed form of an item. What the user typed and what the model said are never trimmed."""
    match item.entry, item.message:
        case ResultEntry() as entry, _:
            return item.rewrite(result_note(entry))
        case AssistantEntry(), AssistantMessage(calls=calls, text=text) if calls:
            return item.rewrite(text, tuple(short_arguments(call, item.id) for call in calls))
        case UserEntry() as entry, _ if entry.attachments:
            return item.rewrite(without_attachments(entry))
    return None


def fold(run: Sequence[Item]) -> Rewrite:
    """One line for a run of steps. It names every file that they changed or tried to."""
    results = [item.entry for item in run if isinstance(item.entry, ResultEntry)]
    parts = [f"your {plural(len(results), 'tool call')}"]
    for verb, is_error in (("changed", False), ("failed to change", True)):
        paths = dict.fromkeys(r.subject for r in results if r.effect == "changed" and r.is_error == is_error)
        parts += [f"{verb} {', '.join(paths)}"] * bool(paths)
    text = f"[trimmed: {'; '.join(parts)}; recall id={run[0].id} to {run[-1].id}]"
    return Rewrite(run[0].id, text, measure(UserMessage(text)), folded=tuple(item.id for item in run[1:]))


def without_images(item: Item) -> Rewrite:
    assert not isinstance(item.message, AssistantMessage)
    names = "".join(f"\n[image no longer sent: {image.path}]" for image in item.message.images)
    return item.rewrite(item.message.text + names)
