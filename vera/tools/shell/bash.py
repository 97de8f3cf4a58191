"""The bash tool."""

import re
from dataclasses import replace

from vera.messages.tooling import ToolOutput
from vera.tools.action import Action, Progress, ToolError
from vera.tools.shell.capture import Capture
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Workspace

DEFAULT_TIMEOUT = 120
COMMAND_LIMIT = 120_000  # Linux passes at most 128 KiB in one argument
_SHORTENED = re.compile(r"… \[trimmed; recall id=\d+\]\s*\Z")


class BashArguments(Arguments):
    command: str
    timeout: Count = DEFAULT_TIMEOUT


def _prepare(workspace: Workspace, arguments: BashArguments) -> Action:
    action = _running(workspace, arguments.command, arguments.timeout or DEFAULT_TIMEOUT)
    return replace(action, question=workspace.permissions.to_run(arguments.command, workspace.saved_outputs))


BASH = Tool(
    "bash",
    "Run a command in a fresh shell in the working folder, without stdin. timeout: seconds, default 120.",
    BashArguments,
    _prepare,
    kind="execute",
)


def prepare_own_command(workspace: Workspace, command: str) -> Action:
    """A command that the user typed, so with no approval and no time limit. VeraError if it is not one."""
    return _running(workspace, command, None)


def _running(workspace: Workspace, command: str, timeout: int | None) -> Action:
    if not command.strip() or "\0" in command:
        raise ToolError("The command is empty or holds a NUL character.")
    if len(command.encode()) > COMMAND_LIMIT:
        raise ToolError(f"The command is over {COMMAND_LIMIT:,} bytes. Write it to a file and run that.")
    if _SHORTENED.search(command):
        raise ToolError("Not run: this is the trimmed start of an earlier command. Write the command out in full.")
    capture = Capture(workspace.conversation.outputs)

    async def run(progress: Progress) -> ToolOutput:
        status = await workspace.runner.run(command, capture, progress, timeout)
        output = capture.finish()
        text = output.text if output.text.strip() or output.spill or status else "(no output)"
        return replace(output, text=text, status=status, is_error=bool(status))

    return Action(run, "ran", command, so_far=capture.finish)
