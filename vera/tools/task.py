"""The task tool. What runs a subagent is handed in, since the turn loop lies above this package."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from vera.messages.tooling import ToolOutput
from vera.tools.action import Action, Progress, ToolError
from vera.tools.tool import Arguments, Tool
from vera.tools.workspace import Workspace

TaskRunner = Callable[[str, Progress], Awaitable[ToolOutput]]


class TaskArguments(Arguments, frozen=True):
    unlisted: ClassVar[frozenset[str]] = frozenset({"description", "subagent_type"})

    prompt: str
    description: str = ""
    subagent_type: str = ""


def task_tool(run_task: TaskRunner) -> Tool[TaskArguments]:
    def prepare(_: Workspace, arguments: TaskArguments) -> Action:
        if not arguments.prompt.strip():
            raise ToolError("The prompt is empty. Say what the subagent should do and what it should report.")
        return Action(partial(run_task, arguments.prompt), subject=arguments.prompt)

    description = "Give a self-contained job to a subagent. It sees only prompt; you see only its answer."
    return Tool("task", description, TaskArguments, prepare, runs_beside="subagents", other_names=("agent",))
