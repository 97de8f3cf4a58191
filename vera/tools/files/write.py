"""The write and edit tools. The new bytes are worked out before the user is asked, so the diff shown is the change."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass

from vera.files import replace_file
from vera.messages.tooling import Approval, FileChange, ToolOutput
from vera.text import encodable, plural
from vera.tools.action import FAILURES, Action, Progress, ToolError
from vera.tools.files.diffs import unified_diff
from vera.tools.files.knowledge import Knowledge
from vera.tools.files.lines import split_lines
from vera.tools.files.read import missing
from vera.tools.files.replace import refuse_lost_bytes, replace_once
from vera.tools.tool import Arguments, Tool
from vera.tools.workspace import Target, Workspace, is_binary

CHANGE_LIMIT = 16 * 2**20
_LOGGED_DIFF = 200_000
_TRIM_NOTE = re.compile(r"^[ \t]*(\[trimmed.*; recall id=\d+(?: to \d+)?\])[ \t\r]*$", re.MULTILINE)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def current_bytes(target: Target) -> bytes | None:
    """None if there is no such file."""
    try:
        with target.open() as file:
            data = file.read(CHANGE_LIMIT + 1)
    except FileNotFoundError:
        return None
    if len(data) > CHANGE_LIMIT:
        raise ToolError(f"{target.name} is over {CHANGE_LIMIT >> 20} MB, too large to edit or overwrite. Use bash.")
    return data


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="surrogateescape")


@dataclass(frozen=True, slots=True)
class _Change:
    workspace: Workspace
    target: Target
    before: bytes | None
    after: bytes
    report: str
    known: bool | None = True  # what `Knowledge.knows` says of the text that the file keeps

    def action(self, verb: str, warning: str = "") -> Action:
        diff = unified_diff("" if is_binary(self.before or b"") else _text(self.before), _text(self.after))
        approval = Approval(f"{verb} {self.target.name}", diff, "diff", warning)

        async def apply(_: Progress) -> ToolOutput:
            logged = diff if len(diff) <= _LOGGED_DIFF else f"{diff[:_LOGGED_DIFF]}\n\\ The rest is left out"
            return ToolOutput(self.report, diff=logged, changes=(self._apply(),))

        question = self.workspace.permissions.to_change(self.target.path, approval)
        return Action(apply, "changed", self.target.name, question)

    def _apply(self) -> FileChange:
        path = self.target.path
        if current_bytes(self.target) != self.before:
            raise ToolError(f"{self.target.name} changed while this call waited, so it was left alone. Read it again.")
        copy = None if self.before is None else self.workspace.conversation.outputs.keep(self.before, ".before").name
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, self.after, new_mode=0o666)
        change = FileChange(encodable(str(path)), copy, digest(self.after))
        if self.known is not None:
            self.workspace.part(Knowledge).known[path] = change.after if self.known else ""
        return change


def _refuse_trim_notes(text: str, before: bytes | None) -> None:
    """Models see notes in place of their old calls' arguments, and imitate them."""
    for note in _TRIM_NOTE.findall(text):
        if note.encode() not in (before or b""):
            raise ToolError(
                f"Nothing was changed: {note} is a note that stands for trimmed text, not the text itself. "
                "Write the real text out in full; recall can fetch it."
            )


class WriteArguments(Arguments):
    path: str
    content: str


class EditArguments(Arguments):
    path: str
    old: str
    new: str


def _prepare_write(workspace: Workspace, arguments: WriteArguments) -> Action:
    path, content = arguments.path, arguments.content
    if path.endswith("/"):
        raise ToolError(f"{path} names a folder. Give the path of a file; its folders are created for it.")
    return _prepare(workspace, path, lambda target: _write(workspace, target, content))


def _prepare_edit(workspace: Workspace, arguments: EditArguments) -> Action:
    return _prepare(workspace, arguments.path, lambda target: _edit(workspace, target, arguments.old, arguments.new))


WRITE = Tool(
    "write", "Create a file, or replace all of one you have read.", WriteArguments, _prepare_write, kind="edit"
)
EDIT = Tool(
    "edit",
    "Replace old with new in a file. old must match exactly one place; keep it short.",
    EditArguments,
    _prepare_edit,
    kind="edit",
)


def _prepare(workspace: Workspace, path: str, plan: Callable[[Target], Action]) -> Action:
    target = workspace.locate(path)
    try:
        return plan(target)
    except FAILURES as error:
        # The reason tells of the file's content, so giving it is a read.
        question = workspace.to_read(target, detail="The change cannot be made. Saying why may quote the file.")
        return Action.failing(error, "changed", target.name, question)


def _edit(workspace: Workspace, target: Target, old: str, new: str) -> Action:
    if (before := current_bytes(target)) is None:
        raise ToolError(f"{missing(target)} Use write to create a file.")
    if is_binary(before):
        raise ToolError(f"{target.name} is a binary file, not text.")
    _refuse_trim_notes(new, before)
    after = replace_once(_text(before), old, new).encode(errors="surrogateescape")
    known = workspace.part(Knowledge).knows(target, digest(before))
    return _Change(workspace, target, before, after, f"Edited {target.name}.", known).action("Edit")


def _write(workspace: Workspace, target: Target, content: str) -> Action:
    before, after = current_bytes(target), content.encode()
    _refuse_trim_notes(content, before)
    refuse_lost_bytes(content, _text(before))
    report = f"Wrote {target.name} ({plural(len(split_lines(content)), 'line')})."
    change = _Change(workspace, target, before, after, report)
    if not before or before == after or (known := workspace.part(Knowledge).knows(target, digest(before))):
        return change.action("Create" if before is None else "Overwrite")
    problem = "has not read this file" if known is None else "has not read this file since it changed"
    action = change.action("Overwrite", f"The model {problem}.")
    if action.question:
        return action
    workspace.part(Knowledge).known[target.path] = digest(before)  # it has now been told
    state = "exists and you have not read it" if known is None else "has changed since you last read it"
    refusal = f"Not written: {target.name} {state}. Read it first, or repeat this call to overwrite it anyway."
    return Action.failing(ToolError(refusal), "changed", target.name)
