"""A session's entries and events, as the updates that an editor draws."""

import os
from collections.abc import Iterator
from typing import Any

from acp import schema

from vera.agent.session import Session
from vera.commands.export import fenced
from vera.context.receipts import headline
from vera.diffs import hunk_sides
from vera.messages.chat import ToolCall
from vera.messages.entries import (
    AssistantEntry,
    CompactionEntry,
    Entry,
    NoticeEntry,
    RestoreEntry,
    ResultEntry,
    TurnEndEntry,
    UserEntry,
)
from vera.messages.events import Level, ToolStarted
from vera.messages.tooling import Approval
from vera.messages.wording import turn_line
from vera.text import clean, one_line, visible

Update = Any  # the package spells out the union of its two dozen kinds wherever it needs one

_TITLE = 200


def text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)


def said(words: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=text(words))


def thought(words: str) -> schema.AgentThoughtChunk:
    return schema.AgentThoughtChunk(content=text(words))


def output(words: str, language: str = "") -> schema.ContentToolCallContent:
    """Fenced, since editors read it as Markdown."""
    return schema.ContentToolCallContent(content=text(fenced(words, language)))


class Updates:
    def __init__(self, session: Session, understands: schema.ClientSessionCapabilities) -> None:
        self._session = session
        self._understands = understands

    def replayed(self, entry: Entry) -> Iterator[Update]:
        """An entry with the words that were typed or streamed at the time."""
        if isinstance(entry, UserEntry) and entry.origin != "vera":
            yield schema.UserMessageChunk(content=text(entry.text))
        elif isinstance(entry, AssistantEntry):
            if entry.reasoning:
                yield thought(entry.reasoning)
            if entry.text:
                yield said(entry.text)
        yield from self.logged(entry)

    def logged(self, entry: Entry) -> Iterator[Update]:
        match entry:
            case AssistantEntry():
                yield from map(self._announced, entry.calls)
            case ResultEntry():
                yield self._finished(entry)
            case CompactionEntry(automatic=True) if not self._session.policy.notify:
                pass
            case CompactionEntry() if self._understands.compaction:
                summary = text("\n\n".join(filter(None, (headline(entry), entry.summary))))
                yield schema.SessionUpdateCompactionUpdate(
                    compaction_id=str(entry.id), status="completed", summary=[summary]
                )
            case CompactionEntry() | RestoreEntry():
                yield self.notice(headline(entry))
            case NoticeEntry():
                yield self.notice(entry.text, entry.level)
            case TurnEndEntry(files=files) if files:
                yield self.notice(turn_line(entry))

    def notice(self, words: str, level: Level = "info") -> Update:
        if self._understands.notices:
            return schema.SessionUpdateNotice(severity=level, title=clean(words))
        return said(f"\n\n{fenced(clean(words))}\n\n")

    def usage(self) -> schema.UsageUpdate:
        session = self._session
        dollars = session.spend().cost
        cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
        return schema.UsageUpdate(used=session.context.request_tokens(), size=session.policy.working_window, cost=cost)

    def _announced(self, call: ToolCall) -> schema.ToolCallStart:
        kind, title = self._session.kind_of(call), one_line(call.name, _TITLE)
        return schema.ToolCallStart(
            tool_call_id=call.id, title=title, kind=kind, status="pending", raw_input=call.parsed()
        )

    def started(self, event: ToolStarted) -> schema.ToolCallProgress:
        title = one_line(f"{event.call.name} {event.subject}", _TITLE)
        return schema.ToolCallProgress(tool_call_id=event.call.id, title=title, status="in_progress")

    def _finished(self, result: ResultEntry) -> schema.ToolCallProgress:
        paths = [change.path for change in result.changes]
        if result.effect == "read":
            paths.append(self._absolute(result.subject))
        line = result.span[0] if result.span else None
        return schema.ToolCallProgress(
            tool_call_id=result.call_id,
            title=one_line(f"{result.name} {result.subject}", _TITLE),
            status="failed" if result.is_error else "completed",
            locations=[schema.ToolCallLocation(path=path, line=line) for path in paths],
            content=self._diffs(result.diff, result.subject) or [output(result.text)],
        )

    def question(self, approval: Approval, call_id: str) -> schema.ToolCallUpdate:
        content: list[Any] = [output(visible(approval.warning))] if approval.warning else []
        if approval.detail_kind == "diff":
            content += self._diffs(approval.detail, approval.path)
        elif approval.detail:
            content.append(output(visible(approval.detail), "sh" if approval.detail_kind == "command" else ""))
        title = one_line(visible(approval.headline), _TITLE)
        return schema.ToolCallUpdate(tool_call_id=call_id, title=title, content=content)

    def _diffs(self, diff: str, path: str) -> list[Any]:
        return [
            schema.FileEditToolCallContent(path=self._absolute(name or path), old_text=old or None, new_text=new)
            for name, old, new in hunk_sides(diff)
        ]

    def _absolute(self, path: str) -> str:
        return os.path.normpath(self._session.project.folder / path)
