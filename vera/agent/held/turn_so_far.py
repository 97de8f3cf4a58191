"""What a running turn has been asked and has seen, read from the log."""

import os
import re
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from vera.messages.chat import ToolCall
from vera.messages.entries import AssistantEntry, Entry, ResultEntry, UserEntry

_FILE_NAME = re.compile(r"(?<![\w./@-])[\w./-]*\.[A-Za-z]\w*")
_CODE_NAME = re.compile(r"\b(?:[^\W_]++_\w+|[a-z]++[A-Z]\w+)")


class TurnSoFar(Struct, frozen=True, dict=True):
    message: UserEntry
    steps: list[tuple[ToolCall, ResultEntry]]
    before: list[str]  # the user's previous message and its answer, to which this one may refer

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "TurnSoFar":
        starts = [at for at, entry in enumerate(entries) if isinstance(entry, UserEntry) and entry.origin != "vera"]
        message, *since = entries[starts[-1] :]
        assert isinstance(message, UserEntry)
        calls = {call.id: call for entry in since if isinstance(entry, AssistantEntry) for call in entry.calls}
        steps = [(calls[e.call_id], e) for e in since if isinstance(e, ResultEntry) and e.call_id in calls]
        previous = entries[starts[-2] : starts[-1]] if len(starts) > 1 else ()
        said = [entry.text for entry in previous if isinstance(entry, UserEntry | AssistantEntry) and entry.text]
        return cls(message, steps, list(dict.fromkeys(said[:1] + said[-1:])))

    @cached_property
    def file_names(self) -> list[str]:
        """The words of the message that look like names of files."""
        return _FILE_NAME.findall(self.message.text)

    @property
    def has_changed_files(self) -> bool:
        return any(result.changes for _, result in self.steps)

    @property
    def has_acted(self) -> bool:
        return any(result.effect in ("changed", "ran") for _, result in self.steps)

    @property
    def was_refused(self) -> bool:
        return any(result.outcome != "ran" for _, result in self.steps)

    @property
    def closing_failure(self) -> ResultEntry | None:
        """The latest change or command, if it failed in a turn that worked on files."""
        results = [result for _, result in self.steps if result.effect in ("changed", "ran")]
        has_tried = any(result.effect == "changed" for result in results)
        return results[-1] if has_tried and results[-1].is_error and results[-1].outcome == "ran" else None

    @property
    def command_to_try_again(self) -> str:
        """The turn's latest command, if it failed and the latest step has changed a file."""
        commands = [(call, result) for call, result in self.steps if result.effect == "ran"]
        if not commands:
            return ""
        (call, result), (_, latest) = commands[-1], self.steps[-1]
        has_failed = result.is_error and result.outcome == "ran"
        is_put_right = latest.effect == "changed" and not latest.is_error
        return str((call.parsed() or {}).get("command", "")) if has_failed and is_put_right else ""

    @property
    def has_seen_something(self) -> bool:
        """Whether it has more to go on than failed reads, and searches that say in one line that they found nothing."""
        return bool(self.files) or any(r.images or "\n" in r.text for _, r in self.steps if not r.is_error)

    @cached_property
    def code_names(self) -> list[str]:
        return _CODE_NAME.findall(self.message.text)

    @property
    def is_question(self) -> bool:
        return self.message.text.rstrip().endswith(("?", "？"))

    @property
    def is_open_question(self) -> bool:
        """A question that does not say where its answer is."""
        return self.is_question and not self.file_names

    def names(self, path: str) -> bool:
        return any(f"/{path}".endswith(f"/{os.path.normpath(name)}") for name in self.file_names)

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of each file, as the model last read or wrote it."""
        files = {attachment.name: attachment.text for attachment in self.message.attachments}
        for call, result in self.steps:
            if result.is_error and result.effect == "changed":  # the copy may be stale, so it must be read again
                files.pop(result.subject, None)
            if result.is_error or not result.file_lines:
                continue
            if result.effect == "read":
                files[result.subject] = result.text
            elif result.whole:
                files[result.subject] = str((call.parsed() or {}).get("content", ""))
        return files
