"""The tools of one conversation, behind one door."""

from collections.abc import Sequence
from typing import Any

from vera.messages.chat import ToolCall
from vera.messages.tooling import ToolKind
from vera.text import one_line
from vera.tools.action import FAILURES, Action, ToolError
from vera.tools.files.catalog import FILE_TOOLS
from vera.tools.recall.tool import RECALL
from vera.tools.shell.bash import BASH
from vera.tools.tool import Tool
from vera.tools.workspace import Workspace

BUILT_IN: tuple[Tool[Any], ...] = (*FILE_TOOLS, BASH, RECALL)


class Toolbox:
    def __init__(self, workspace: Workspace, tools: Sequence[Tool[Any]]) -> None:
        self.workspace = workspace
        self.specs = tuple(tool.spec for tool in tools if tool.is_offered)
        self._by_name = {name: tool for tool in tools for name in (tool.name, *tool.other_names)}

    def tool_for(self, call: ToolCall) -> Tool[Any] | None:
        return self._by_name.get(call.name.lower())

    def kind_of(self, call: ToolCall) -> ToolKind:
        return tool.kind if (tool := self.tool_for(call)) else "other"

    def prepare(self, call: ToolCall) -> Action:
        """Never raises: a call that makes no sense becomes an action whose result says so."""
        try:
            if (tool := self.tool_for(call)) is None:
                names = ", ".join(spec.name for spec in self.specs)
                raise ToolError(f'Unknown tool "{one_line(call.name, 80)}". The tools are {names}.')
            return tool.prepare(self.workspace, tool.read(call))
        except FAILURES as error:
            return Action.failing(error)
