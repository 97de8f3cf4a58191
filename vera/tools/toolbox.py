"""The tools of one conversation, behind one door."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from vera.messages.chat import Image, ToolCall
from vera.messages.tooling import ToolOutput
from vera.store.conversation import Conversation
from vera.text import one_line
from vera.tools import specs
from vera.tools.action import FAILURES, Action, Progress, ToolError
from vera.tools.attachments import attach
from vera.tools.files.read import prepare_read
from vera.tools.files.search import prepare_glob, prepare_grep
from vera.tools.files.write import prepare_edit, prepare_write
from vera.tools.mcp.hub import McpHub
from vera.tools.permissions.rules import Permissions
from vera.tools.recall.tool import prepare_recall
from vera.tools.shell.bash import HiddenVariables, prepare_bash
from vera.tools.workspace import Workspace

TaskRunner = Callable[[str, Progress], Awaitable[ToolOutput]]

_CONCURRENT = frozenset({"read", "grep", "glob", "recall", "task"})


class Toolbox:
    def __init__(
        self,
        folder: Path,
        conversation: Conversation,
        permissions: Permissions,
        *,
        hidden_variables: HiddenVariables,
        page_bytes: Callable[[], int],
        run_task: TaskRunner | None = None,
        mcp: McpHub | None = None,
    ) -> None:
        self._workspace = workspace = Workspace(folder, conversation, permissions)
        self._tools: dict[str, Callable[..., Action]] = {
            "read": partial(prepare_read, workspace),
            "write": partial(prepare_write, workspace),
            "edit": partial(prepare_edit, workspace),
            "bash": partial(prepare_bash, workspace, hidden_variables),
            "grep": partial(prepare_grep, workspace),
            "glob": partial(prepare_glob, workspace),
            "recall": partial(prepare_recall, conversation, page_bytes),
        }
        self.specs = specs.BUILT_IN
        if run_task:
            self._tools["task"] = partial(_prepare_task, run_task)
            self.specs += (specs.TASK,)
        if mcp and mcp.names:
            self._tools["mcp_find"] = mcp.prepare_find
            self._tools["mcp_call"] = partial(mcp.prepare_call, workspace)
            self.specs += (specs.mcp_find(one_line(", ".join(mcp.names), 400)), specs.MCP_CALL)

    def prepare(self, call: ToolCall) -> Action:
        """Never raises: a call that makes no sense becomes an action whose result says so."""
        try:
            spec = next((spec for spec in self.specs if spec.name == call.name), None)
            if spec is None:
                raise ToolError(f'Unknown tool "{one_line(call.name, 80)}". The tools are {", ".join(self._tools)}.')
            return self._tools[spec.name](**specs.checked_arguments(call, spec))
        except FAILURES as error:
            return Action.failing(error)

    @staticmethod
    def is_concurrent(call: ToolCall) -> bool:
        return call.name in _CONCURRENT

    async def attach(self, text: str) -> tuple[list[ToolOutput], tuple[Image, ...]]:
        """The files and images that a user's message names."""
        return await attach(self._workspace, text)

    def prepare_shell(self, command: str) -> Action:
        """A command that the user typed, so with no approval and no time limit. VeraError if it is not one."""
        return replace(self._tools["bash"](command, timeout=None), question=None)


def _prepare_task(run_task: TaskRunner, prompt: str) -> Action:
    if not prompt.strip():
        raise ToolError("The prompt is empty. Say what the subagent should do and what it should report.")
    return Action(partial(run_task, prompt), subject=one_line(prompt, 80))
