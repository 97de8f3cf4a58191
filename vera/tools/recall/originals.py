"""The whole original text of a log entry, however it was capped, trimmed or summarized since."""

import json
from collections.abc import Iterator

from vera.messages.chat import ToolCall
from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, PinEntry, ResultEntry, UserEntry
from vera.text import encodable, one_line
from vera.tools.files.lines import whole_lines


def original(entry: Entry) -> Iterator[bytes]:
    """In blocks of UTF-8, since a saved output may be large. Nothing, for an entry that the model never saw."""
    match entry:
        case UserEntry():
            yield entry.text.encode()
            for attachment in entry.attachments:
                yield f"\n[attached: {attachment.name}]\n".encode()
                yield from _uncapped(attachment.text, attachment.saved)
            yield from (f"\n[image: {image.path}]".encode() for image in entry.images)
        case AssistantEntry():
            yield encodable("\n".join(filter(None, [entry.text, *map(_spelled_out, entry.calls)]))).encode()
        case ResultEntry():
            yield from _uncapped(entry.text, entry.saved)
            yield from (f"\n[image: {image.path}]".encode() for image in entry.images)
        case CompactionEntry():
            yield entry.summary.encode()
        case PinEntry():
            yield entry.text.encode()


def label(entry: Entry) -> str:
    if isinstance(entry, ResultEntry):
        return one_line(f"{entry.name} {entry.subject}", 50)
    return "summary" if isinstance(entry, CompactionEntry) else entry.type


def _uncapped(text: str, saved: str) -> Iterator[bytes]:
    if not saved:
        yield text.encode()
        return
    try:
        with open(saved, "rb") as file:
            yield from whole_lines(file)
    except OSError:
        yield f"[The saved file is gone. This is what was kept of it.]\n{text}".encode()


def _spelled_out(call: ToolCall) -> str:
    """With real line ends, so that code in an argument can be searched and copied."""
    if (arguments := call.parsed()) is None:
        return f"[call: {call.name}] {call.arguments}"
    lines = (f"{key}: {value if isinstance(value, str) else json.dumps(value)}" for key, value in arguments.items())
    return "\n".join([f"[call: {call.name}]", *lines])
