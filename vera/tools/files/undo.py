"""Taking back what edit and write did, for /rewind."""

from collections.abc import Sequence
from pathlib import Path

from vera.files import replace_file
from vera.messages.tooling import FileChange
from vera.store.outputs import Outputs
from vera.tools.action import FAILURES, ToolError, explain
from vera.tools.files.write import current_bytes, digest
from vera.tools.workspace import Target


def undo_changes(changes: Sequence[FileChange], outputs: Outputs) -> tuple[list[str], list[str]]:
    """Undo `changes`, given oldest first. Gives the paths restored, and a "path: why" line for each one left."""
    by_path: dict[str, list[FileChange]] = {}
    for change in changes:
        by_path.setdefault(change.path, []).append(change)
    restored, left = [], []
    for path, history in by_path.items():
        try:
            _restore(Target(Path(path), path), history, outputs)
            restored.append(path)
        except FAILURES as error:
            left.append(explain(error, path))
    return restored, left


def _restore(target: Target, history: list[FileChange], outputs: Outputs) -> None:
    """All the way back or not at all: each change must have left exactly what the next one found."""
    content = current_bytes(target)
    for change in reversed(history):
        if content is None or digest(content) != change.after:
            raise ToolError(f"{target.name}: it was also changed in another way.")
        if change.before is None:
            content = None
        elif (copy := outputs.folder / change.before).exists():
            content = copy.read_bytes()
        else:
            raise ToolError(f"{target.name}: the saved copy of its old content is gone.")
    if content is None:
        target.path.unlink()
    else:
        replace_file(target.path, content)
