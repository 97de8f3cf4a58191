"""Writes a session's events: the answer on stdout and notices on stderr, or everything as JSON lines."""

import json
import sys
from contextlib import suppress
from typing import Any

from msgspec import to_builtins

from vera.context.receipts import headline
from vera.messages.chat import Retrying
from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, NoticeEntry, RestoreEntry, TurnEndEntry
from vera.messages.events import Appended, Event, Notice
from vera.messages.wording import turn_line
from vera.text import clean


class Printer:
    def __init__(self, *, jsonl: bool, notify: bool) -> None:
        self._jsonl = jsonl
        self._notify = notify
        self.failed_to_compact = False
        self.closed: OSError | None = None  # why stdout takes no more

    def __call__(self, event: Event) -> None:
        match event:
            case Appended(entry):
                self._entry(entry)
            case Notice(text):
                self.notice(text)
            case Retrying(reason, seconds):
                self.notice(f"{reason} Retrying in {seconds:.1f} s.")

    def _entry(self, entry: Entry) -> None:
        if self._jsonl:
            self._json(entry)
        match entry:
            case AssistantEntry(calls=()) if not self._jsonl and entry.text.strip():
                self._write(entry.text)
            case NoticeEntry():
                self.failed_to_compact |= entry.failure == "summary"
                self.notice(entry.text)
            case TurnEndEntry() if entry.files or sys.stderr.isatty():
                self.notice(turn_line(entry))
            case CompactionEntry(automatic=True) if not self._notify:
                pass
            case CompactionEntry() | RestoreEntry():
                self.failed_to_compact = False
                self.notice(headline(entry))

    def output(self, text: str) -> None:
        if self._jsonl:
            self._json({"type": "output", "text": text})
        elif text:
            self._write(text)

    def notice(self, text: str) -> None:
        with suppress(OSError):
            print(clean(text), file=sys.stderr)

    def _json(self, value: Any) -> None:
        self._write(json.dumps(to_builtins(value), separators=(",", ":")))

    def _write(self, text: str) -> None:
        try:
            print(clean(text).rstrip("\n"), flush=True)
        except OSError as error:
            self.closed = error
