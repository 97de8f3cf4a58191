"""Whether the model has seen all of a file as it now is. The log says, so this holds after a resume or a rewind."""

from collections.abc import Sequence

from vera.messages.entries import AssistantEntry, Entry, ResultEntry, UserEntry
from vera.secrets.masking import holds_mask
from vera.tools.action import ToolError
from vera.tools.workspace import Target


def check_seen_whole(log: Sequence[Entry], target: Target, digest: str) -> None:
    """Raises unless the model wrote the file or was shown all of it, and every change since then is an edit of its own.

    The error says which call would put that right.
    """
    # A read in the same reply as the overwrite came too late to inform it.
    replied = next((entry.id for entry in reversed(log) if isinstance(entry, AssistantEntry)), None)
    parts: list[tuple[int, int]] = []  # the spans that were read of the version that `digest` names
    problem = "exists and you have not read it. Read it first"
    for entry in reversed(log):
        if isinstance(entry, UserEntry):
            if any(file.whole and file.digest == digest and not holds_mask(file.text) for file in entry.attachments):
                return
        elif not isinstance(entry, ResultEntry) or entry.is_error:
            continue
        elif entry.effect == "changed":
            for change in entry.changes:
                if (change.path, change.after) == (str(target.path), digest):
                    may_be_a_move = any(other.after is None for other in entry.changes)
                    if entry.whole or (change.before is None and not may_be_a_move):
                        return
                    digest, parts = change.before or "none", []
                elif change.path == str(target.path) and not parts:
                    problem = "has changed since you last saw it. Read it again"
        elif entry.effect == "read" and entry.subject == target.name and (replied is None or entry.id < replied):
            if entry.digest != digest:
                problem = problem if parts else "has changed since you last saw it. Read it again"
            elif holds_mask(entry.text):
                raise ToolError(f"Not written: {target.name} holds a secret that you cannot see. Change it with edit.")
            else:
                parts += [entry.span] if entry.span else []
                if entry.whole or (unread := _first_unread(parts)) > entry.file_lines:
                    return
                problem = f"has lines that you have not read. Read on from offset={unread}"
    raise ToolError(f"Not written: {target.name} {problem}, or change a part of it with edit.")


def _first_unread(parts: list[tuple[int, int]]) -> int:
    line = 1
    for first, last in sorted(parts):
        if first <= line:
            line = max(line, last + 1)
    return line
