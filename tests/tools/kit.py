"""A toolbox in a temporary project, driven as the turn loop drives it."""

import asyncio
import json
import subprocess
from pathlib import Path

from vera.checkpoints.checkpoints import Checkpoints
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.messages.chat import ToolCall
from vera.messages.entries import ResultEntry
from vera.project import Project
from vera.secrets.masking import Masker
from vera.store.conversation import Conversation
from vera.tools.permissions.rules import Permissions
from vera.tools.shell.runner import CommandRunner
from vera.tools.task import task_tool
from vera.tools.toolbox import BUILT_IN, Toolbox
from vera.tools.workspace import Workspace

PAGE_BYTES = 2000


class Kit:
    def __init__(self, root, **options):
        self.root = root.resolve()
        self.folder = self.root / "project"
        self.folder.mkdir(exist_ok=True)
        self.paths = Paths.under(self.root / "home")
        provider = {"base_url": "http://127.0.0.1", "api_key_env": "PROVIDER_KEY"}
        self.settings = Settings(self.paths, {"providers": {"own": provider}})
        self.project = Project.around(self.folder)
        self.permissions = Permissions(self.project, self.paths, False)
        self.conversation = Conversation.start(self.paths.conversations, self.folder)
        self.permissions.attach(self.conversation)
        self.progress = []
        self.result_bytes = 2 * PAGE_BYTES
        self.open(**options)

    def open(self, run_task=None, mcp=None):
        """A new toolbox over the same log, as after a resume."""
        self.runner = CommandRunner(self.project, self.settings)
        self.checkpoints = Checkpoints(self.project, self.conversation, self.paths.data_folder)
        self.masker = Masker(self.settings, self.project)
        self.workspace = Workspace(
            self.project,
            self.conversation,
            self.permissions,
            self.runner,
            self.checkpoints,
            self.masker,
            lambda: self.result_bytes,
        )
        extras = [*([task_tool(run_task)] if run_task else []), *(mcp.tools() if mcp else [])]
        self.toolbox = Toolbox(self.workspace, [*BUILT_IN, *extras])

    def file(self, name, content=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def prepare(self, tool, /, **arguments):
        return self.toolbox.prepare(ToolCall("call", tool, json.dumps(arguments)))

    async def run(self, tool, /, **arguments):
        """Run a call as if the user had said yes."""
        return await self.prepare(tool, **arguments).run(self.progress.append)

    def log(self, name, output):
        fields = {key: getattr(output, key) for key in ("text", "is_error", "effect", "subject", "changes")}
        return self.conversation.append(ResultEntry(call_id="call", name=name, **fields))


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def is_running(pid):
    """A zombie counts as ended: in a container nothing may ever collect it."""
    if Path("/proc/self").exists():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False
    return subprocess.run(["ps", "-p", str(pid)], capture_output=True).returncode == 0


async def pid_in(path):
    await until(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())
