"""The write tool."""

from typing import Annotated

from vera.checkpoints.copies import digest
from vera.messages.tooling import ToolOutput
from vera.text import plural
from vera.tools.action import Action, ToolError
from vera.tools.files.change import Change, as_text, current_bytes, planned
from vera.tools.files.content import differences
from vera.tools.files.knowledge import check_seen_whole
from vera.tools.files.lines import count_lines
from vera.tools.files.paths import PathArgument
from vera.tools.tool import Arguments, Tool
from vera.tools.workspace import Target, Workspace
from vera.validation import Also


class WriteArguments(Arguments, frozen=True):
    path: PathArgument
    content: Annotated[str, Also("contents", "file_text", "text")]


def _prepare(workspace: Workspace, arguments: WriteArguments) -> Action:
    if arguments.path.endswith("/"):
        raise ToolError(f"{arguments.path} names a folder. Give the path of a file; its folders are created for it.")
    target = workspace.locate(arguments.path)
    return planned(workspace, target, lambda: write_action(workspace, target, arguments.content))


WRITE = Tool(
    "write",
    "Create a file, or replace all of one you have read.",
    WriteArguments,
    _prepare,
    kind="edit",
    other_names=("write_file", "writefile", "create_file", "write_to_file"),
)


def write_action(workspace: Workspace, target: Target, content: str) -> Action:
    change = whole_file(workspace, target, content)
    report = f"Wrote {target.name} ({plural(count_lines(content), 'line')})."
    if change.before == change.after:
        report = f"{target.name} already holds this text, so nothing changed. A file keeps its own line ends."
    return change.action(ToolOutput(report, whole=True))


def whole_file(workspace: Workspace, target: Target, content: str) -> Change:
    """A file that exists keeps its encoding, its mark and its line ends."""
    before = current_bytes(target)
    file = as_text(target, before or b"")
    text = file.taken(content)
    if before and file.text.strip() and text != file.text:
        check_seen_whole(workspace.conversation.live, target, digest(before))
    return Change(workspace, target, before, file.spliced(differences(file.text, text))).checked()
