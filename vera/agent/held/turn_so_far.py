"""What a running turn has been asked and has seen, read from the log."""

import os
import re
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from vera.agent.held.commands import is_housekeeping, runs_code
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
    def has_done_housekeeping(self) -> bool:
        """Which may leave no changed file behind, as with a new folder or a commit."""
        return any(r.effect == "ran" and not r.is_error and is_housekeeping(r.subject) for _, r in self.steps)

    @cached_property
    def _changes_and_runs(self) -> list[tuple[ToolCall, ResultEntry]]:
        done = ((call, result) for call, result in self.steps if result.outcome == "ran")
        return [(call, r) for call, r in done if r.effect == "changed" or (r.effect == "ran" and runs_code(r.subject))]

    @property
    def closing_failure(self) -> ResultEntry | None:
        """The latest change or run of the code, if it failed in a turn that worked on files."""
        results = [result for _, result in self._changes_and_runs]
        return results[-1] if any(r.effect == "changed" for r in results) and results[-1].is_error else None

    @property
    def command_to_try_again(self) -> str:
        """The latest run of the code, if it failed and the latest step has changed a file."""
        runs = [(call, result) for call, result in self._changes_and_runs if result.effect == "ran"]
        if not runs:
            return ""
        (call, run), (_, latest) = runs[-1], self.steps[-1]
        is_put_right = latest.effect == "changed" and not latest.is_error
        return str((call.parsed() or {}).get("command", "")) if run.is_error and is_put_right else ""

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

    def would_delete_its_work(self, call: ToolCall) -> bool:
        """Asked to remove a line, it may do so, and then remove the file."""
        program, *words = str((call.parsed() or {}).get("command", "")).split() or [""]
        changed = {result.subject for _, result in self.steps if result.effect == "changed" and not result.is_error}
        return "rm" in (program, *words[:1]) and any(os.path.normpath(word.strip("'")) in changed for word in words)

    def names(self, path: str) -> bool:
        return any(f"/{path}".endswith(f"/{os.path.normpath(name)}") for name in self.file_names)

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of each file, as the model last read or wrote it."""
        files = {attachment.name: attachment.text for attachment in self.message.attachments}
        for call, result in self.steps:
            if result.is_error and result.effect == "changed":  # the copy may be stale, so it must be read again
                files.pop(result.subject, None)
            if result.is_error or not (result.file_lines or result.whole):
                continue
            if result.effect == "read":
                files[result.subject] = result.text if result.file_lines else ""
            elif result.whole:
                files[result.subject] = str((call.parsed() or {}).get("content", ""))
        return files
