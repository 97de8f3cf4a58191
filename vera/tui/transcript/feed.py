"""The transcript's projection of the log: a session's events become the list of blocks on screen."""

import time
from functools import partial

from vera.agent.session import Session
from vera.context import receipts
from vera.messages.chat import CallProgress, ReasoningDelta, Retrying, TextDelta
from vera.messages.entries import (
    AssistantEntry,
    CompactionEntry,
    Entry,
    InstructionsEntry,
    NoticeEntry,
    RestoreEntry,
    ResultEntry,
    TurnEndEntry,
    UserEntry,
)
from vera.messages.events import SHELL_CALL_ID, Appended, Changed, Event, Notice, Reloaded, ToolProgress, ToolStarted
from vera.messages.wording import turn_line
from vera.text import one_line
from vera.tui.transcript.blocks import (
    Fixed,
    Markdown,
    Reasoning,
    Receipt,
    Result,
    Running,
    SentMessage,
    TranscriptBlock,
    aside,
    notice,
)
from vera.tui.transcript.parts import Heading, Words
from vera.tui.transcript.welcome import greeting

_ENDINGS = {"interrupted": "Interrupted.", "refused": "The model declined to go on."}


class Feed:
    """`blocks` holds what is settled and, after `sync`, what is still in progress behind it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.blocks: list[TranscriptBlock] = []
        self._card: TranscriptBlock | None = None  # stands at the end while there is no model
        self.wait: Retrying | CallProgress | None = None
        self.retry_at = 0.0
        self._settled = 0
        self._reasoning, self._reply = Reasoning(), Markdown()
        self._running: dict[str, Running] = {}
        self._load()

    def _load(self) -> None:
        self._settled = 0
        self.add(greeting(self._session.folder))
        for entry in self._session.conversation.live:
            self._add_entry(entry)

    def take(self, event: Event) -> None:
        match event:
            case TextDelta():
                self._reply.add(event.text)
                self.wait = None
            case ReasoningDelta():
                self._reasoning.add(event.text)
                self.wait = None
            case CallProgress():
                self.wait = event
            case Retrying():
                self._drop_stream()
                self.wait, self.retry_at = event, time.monotonic() + event.seconds
            case ToolStarted():
                self._running[event.call.id] = Running(event.call.name, event.subject)
            case ToolProgress() if event.call_id in self._running:
                self._running[event.call_id].add(event.text)
            case Appended():
                self._add_entry(event.entry)
            case Notice():
                self.add(notice(event.text, event.level))
            case Changed() if self._session.activity == "idle":
                self._drop_stream()
                if not self._session.busy:  # a `!` command runs beside the turns
                    self._running.clear()
            case Reloaded():
                self._load()

    def show_card(self, card: TranscriptBlock) -> None:
        self._card = card

    def _drop_stream(self) -> None:
        if self._reasoning.text or self._reply.text:
            self._reasoning, self._reply = Reasoning(), Markdown()
        self.wait = None

    def _add_entry(self, entry: Entry) -> None:
        match entry:
            case UserEntry(origin="vera"):
                pass
            case UserEntry():
                if entry.origin == "shell":
                    self._running.pop(SHELL_CALL_ID, None)
                self.add(SentMessage(entry))
            case AssistantEntry():
                if entry.reasoning.strip():
                    self.add(reasoning := Reasoning(entry.reasoning))
                    reasoning.flipped = self._reasoning.flipped
                self._drop_stream()
                if entry.text.strip():
                    self.add(Markdown(entry.text))
                if entry.finish in _ENDINGS:
                    self.add(notice(_ENDINGS[entry.finish]))
            case ResultEntry():
                self._running.pop(entry.call_id, None)
                self.add(Result(entry, self._session.folder))
            case CompactionEntry(automatic=True) if not self._session.policy.notify:
                pass
            case CompactionEntry() | RestoreEntry():
                summary = entry.summary if isinstance(entry, CompactionEntry) else ""
                self.add(Receipt(receipts.headline(entry), partial(receipts.detail, entry), summary))
            case InstructionsEntry():
                self.add(aside(f"Instructions from {entry.path}"))
            case TurnEndEntry():
                self.add(Fixed(Words(turn_line(entry), "muted", "─", "faint")))
            case NoticeEntry():
                self.add(notice(entry.text, entry.level))

    def add(self, block: TranscriptBlock) -> None:
        del self.blocks[self._settled :]
        self._append(block)
        self._settled += 1

    def _append(self, block: TranscriptBlock) -> None:
        block.spaced = not (block.is_step and self.blocks and self.blocks[-1].is_step)
        self.blocks.append(block)

    def sync(self) -> None:
        del self.blocks[self._settled :]
        streams = (block for block in (self._reasoning, self._reply) if block.text and not block.text.isspace())
        queued = (
            Fixed(Heading("›", "muted", "", one_line(text, 300), "queued · ↑ edits")) for text in self._session.queued
        )
        for block in (*streams, *self._running.values(), *queued):
            self._append(block)
        if isinstance(self.wait, Retrying):
            self._append(notice(self.wait.reason, "warning"))
        if self._card and not self._session.model:
            self._append(self._card)
