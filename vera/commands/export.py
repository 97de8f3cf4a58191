"""/export: the whole conversation as Markdown, compacted parts included."""

import os
import re
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

from vera.agent.session import Session
from vera.commands.outcomes import Say
from vera.context.receipts import headline
from vera.errors import UsageError
from vera.files import replace_file
from vera.messages.entries import (
    AssistantEntry,
    CompactionEntry,
    Entry,
    NoticeEntry,
    PinEntry,
    RestoreEntry,
    ResultEntry,
    UserEntry,
)
from vera.text import clean, one_line


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _blocks(entry: Entry) -> Iterator[str]:
    match entry:
        case UserEntry() if entry.origin != "vera":
            yield from ("## You", entry.text)
            yield from (f"Attached {part.name}:\n\n{fenced(part.text)}" for part in entry.attachments)
            yield from (f"![image](<{image.path}>)" for image in entry.images)
        case AssistantEntry():
            if entry.text.strip():
                yield from ("## Vera", entry.text)
            yield from (f"Call to {call.name}:\n\n{fenced(call.arguments, 'json')}" for call in entry.calls)
        case ResultEntry():
            yield f"{'Error from' if entry.is_error else 'Result of'} {entry.name}:\n\n{fenced(entry.text)}"
            if entry.diff:
                yield fenced(entry.diff, "diff")
        case CompactionEntry() | RestoreEntry():
            yield f"> {headline(entry)}"
            if isinstance(entry, CompactionEntry) and entry.summary:
                yield fenced(entry.summary, "markdown")
        case NoticeEntry():
            yield f"> {one_line(entry.text, 1000)}"
        case PinEntry():
            yield f"Pinned:\n\n{fenced(entry.text)}"


def _destination(session: Session, name: str) -> Path:
    path = session.folder / os.path.expanduser(name.strip("\"'"))
    if not path.is_dir():
        if path.exists():
            raise UsageError(f"{path} exists and was left as it is. Give /export another name.")
        return path
    stem = f"vera-{session.conversation.id}"
    names = chain([f"{stem}.md"], (f"{stem}-{number}.md" for number in count(2)))
    return next(path / name for name in names if not (path / name).exists())


async def export(session: Session, name: str) -> Say:
    conversation = session.conversation
    if not conversation.live:
        raise UsageError("There is nothing to export yet.")
    blocks = [f"# Conversation {conversation.id}", *(block for entry in conversation.live for block in _blocks(entry))]
    try:
        path = _destination(session, name)
        # An export is for passing on, so even what the user typed or approved is masked.
        replace_file(path, session.masker.mask(clean("\n\n".join(blocks) + "\n")).encode())
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Could not export to {name or session.folder}: {getattr(error, 'strerror', error)}."
        ) from None
    return Say(f"Exported to {path}")
