"""The built-in tools in a project, with no model and no screen around them."""

import json
from pathlib import Path

from vera.checkpoints.checkpoints import Checkpoints
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.messages.chat import ToolCall
from vera.project import Project
from vera.secrets.masking import Masker
from vera.store.conversation import Conversation
from vera.tools.permissions.rules import Permissions
from vera.tools.shell.runner import CommandRunner
from vera.tools.toolbox import BUILT_IN, Toolbox
from vera.tools.workspace import Workspace

RESULT_BYTES = 32_000


def open_toolbox(folder: Path, home: Path) -> Toolbox:
    paths, project = Paths.under(home), Project.around(folder)
    settings, conversation = Settings(paths), Conversation.start(paths.conversations, folder)
    workspace = Workspace(
        project,
        conversation,
        Permissions(project, paths),
        CommandRunner(project, settings),
        Checkpoints(project, conversation, paths.data_folder),
        Masker(settings, project),
        lambda: RESULT_BYTES,
    )
    return Toolbox(workspace, BUILT_IN)


async def call(toolbox: Toolbox, tool: str, arguments: dict[str, object]) -> None:
    output = await toolbox.prepare(ToolCall("call", tool, json.dumps(arguments))).run(print)
    assert not output.is_error, output.text
