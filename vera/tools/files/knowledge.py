"""Which files the model has seen as they now are."""

from pathlib import Path

from vera.messages.entries import Entry, ResultEntry, RewindEntry, UserEntry
from vera.tools.workspace import Target, Workspace


class Knowledge:
    def __init__(self, workspace: Workspace) -> None:
        self.conversation = workspace.conversation
        self.known: dict[Path, str] = {}  # SHA-256 of each file as the model last saw it
        self.conversation.observers.append(self._forget_on_rewind)

    def _forget_on_rewind(self, entry: Entry) -> None:
        if isinstance(entry, RewindEntry):
            self.known.clear()

    def knows(self, target: Target, digest: str) -> bool | None:
        """Whether the file is as the model last saw it; None if it has never seen the file."""
        if target.path in self.known:
            return self.known[target.path] == digest
        edited = None  # whether the latest edit left it so, which counts only if the file was seen before that
        for entry in reversed(self.conversation.live):  # what it saw before a resume or a rewind
            match entry:
                case ResultEntry(changes=(change,)) if change.path == str(target.path):
                    edited = change.after == digest if edited is None else edited
                    if entry.name == "write":
                        return edited
                case _ if _shows(entry, target.name):
                    changed_at = round(target.path.stat().st_ctime, 3)  # as the log rounds its own times
                    return changed_at <= entry.at if edited is None else edited
        return None


def _shows(entry: Entry, name: str) -> bool:
    if isinstance(entry, UserEntry):
        return any(attachment.name == name for attachment in entry.attachments)
    return isinstance(entry, ResultEntry) and (entry.effect, entry.is_error, entry.subject) == ("read", False, name)
