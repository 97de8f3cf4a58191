"""MCP servers behind two fixed tools, so that their definitions enter the window only when the model asks."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from vera.config.schema import McpServerConfig
from vera.messages.tooling import ToolOutput
from vera.text import encodable, one_line
from vera.tools.action import Action, Progress, ToolError
from vera.tools.mcp.connector import Surroundings
from vera.tools.mcp.results import to_output
from vera.tools.mcp.server import McpServer
from vera.tools.recall.ranking import Ranking
from vera.tools.tool import Arguments, JsonObject, Tool
from vera.tools.workspace import Workspace

if TYPE_CHECKING:
    from mcp.types import Tool as McpTool

FOUND_TOOLS = 5
_WAIT_FOR_OTHERS = 3  # seconds
_LONGEST_INSTRUCTIONS = 2000  # characters


class FindArguments(Arguments, frozen=True):
    query: str = ""


class CallArguments(Arguments, frozen=True):
    name: str
    arguments: JsonObject | None = None


class McpHub:
    def __init__(
        self,
        servers: Mapping[str, McpServerConfig],
        notify: Callable[[str], None],
        variables: Mapping[str, str],
        *,
        roots: Sequence[Path],
        mask: Callable[[str], str],
    ) -> None:
        surroundings = Surroundings(variables, roots, mask)
        self.servers = [McpServer(name, servers[name], surroundings, notify) for name in sorted(servers)]
        self._enabled = {server.name: server for server in self.servers if not server.config.disabled}

    @property
    def names(self) -> list[str]:
        return list(self._enabled)

    def start(self) -> None:
        """Returns at once. Starting again does nothing."""
        for server in self._enabled.values():
            server.start()

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self._enabled.values()))

    def tools(self) -> list[Tool[Any]]:
        if not self._enabled:
            return []
        names = one_line(", ".join(self._enabled), 400)
        find = f"Get definitions of tools on the user's MCP servers ({names}) by query words. No query lists all names."
        call = "Call an MCP tool by its SERVER/TOOL name. Get its definition from mcp_find first."
        return [
            Tool("mcp_find", find, FindArguments, self._prepare_find, kind="search"),
            Tool("mcp_call", call, CallArguments, self._prepare_call),
        ]

    def _prepare_find(self, _: Workspace, arguments: FindArguments) -> Action:
        return Action(lambda _: self._find(arguments.query))

    def _prepare_call(self, workspace: Workspace, given: CallArguments) -> Action:
        server, tool = self._resolve(given.name)
        arguments = given.arguments
        subject = f"{server.name}/{tool}"
        shown = encodable(json.dumps(arguments or {}, indent=2, ensure_ascii=False))

        async def call(progress: Progress) -> ToolOutput:
            definition = _named(server, await server.tools(), tool)
            result = await server.call(tool, json.loads(shown), progress)
            output = await asyncio.to_thread(to_output, result, workspace.conversation.outputs, workspace.masker)
            if output.is_error and _lacks_arguments(definition, arguments or {}):
                output = replace(output, text=f"{output.text}\n\n{_describe(server, definition)}")
            return replace(output, server=server.name)

        question = workspace.permissions.to_call(subject, shown)
        return Action(call, subject=subject, question=question, may_change_any_file=True)

    def _resolve(self, name: str) -> tuple[McpServer, str]:
        for server in reversed(self._enabled.values()):  # "a/b" before "a"
            if name.startswith(f"{server.name}/"):
                return server, name.removeprefix(f"{server.name}/")
        if len(self._enabled) == 1:
            return next(iter(self._enabled.values())), name
        raise ToolError(f"The name must be SERVER/TOOL, where SERVER is one of {', '.join(self._enabled)}.")

    async def _find(self, query: str) -> ToolOutput:
        found, problems = await self._catalogue()
        ranking = Ranking[tuple[McpServer, "McpTool"]](query, FOUND_TOOLS)
        for server, tools in found.items():
            for tool in tools:
                about = f"{server.name}/{tool.name} {one_line(tool.description or '', 1000)}"
                ranking.add((server, tool), about.encode(), favoured=tool.name.lower() in query.lower())
        if best := [hit.source for hit in ranking.best()]:
            exact = [(server, tool) for server, tool in best if query in (tool.name, f"{server.name}/{tool.name}")]
            servers = list(dict.fromkeys(server for server, _ in exact or best))
            parts = [_describe(server, tool) for server, tool in exact or best]
        else:
            servers = list(found)
            parts = ["No tool matches. These are all of them."] if query and found else []
            parts += [f"{server.name}: {', '.join(tool.name for tool in tools)}" for server, tools in found.items()]
        parts += [_instructions(server) for server in servers if server.instructions]
        name = servers[0].name if len(servers) == 1 else ""
        return ToolOutput(encodable("\n\n".join(parts + problems)), is_error=not found, subject=name, server=name)

    async def _catalogue(self) -> tuple[dict[McpServer, list["McpTool"]], list[str]]:
        """The tools of each server that answers. One that hangs does not hold up the others for long."""
        asked = {asyncio.ensure_future(server.tools()): server for server in self._enabled.values()}
        try:
            waiting = set(asked)
            while waiting and not any(task.done() and not task.exception() for task in asked):
                _, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait(asked, timeout=_WAIT_FOR_OTHERS)
            found, problems = {}, []
            for task, server in asked.items():
                if not task.done():
                    problems.append(f"MCP server {server.name} is still starting.")
                elif error := task.exception():
                    problems.append(str(error))
                else:
                    found[server] = task.result()
            return found, problems
        finally:
            for task in asked:
                task.cancel()


def _named(server: McpServer, tools: list["McpTool"], name: str) -> "McpTool":
    by_name = {tool.name: tool for tool in tools}
    if name in by_name:
        return by_name[name]
    near = get_close_matches(name[:100], by_name, 1)
    hint = f"Did you mean {server.name}/{near[0]}?" if near else "Look for one with mcp_find."
    raise ToolError(f'MCP server {server.name} has no tool "{one_line(name, 80)}". {hint}')


def _lacks_arguments(tool: "McpTool", arguments: dict[str, Any]) -> bool:
    return any(key not in arguments for key in tool.input_schema.get("required") or ())


def _describe(server: McpServer, tool: "McpTool") -> str:
    schema = json.dumps(tool.input_schema, separators=(",", ":"), ensure_ascii=False)
    return f"{server.name}/{tool.name}: {(tool.description or '').strip()}\narguments: {schema}"


def _instructions(server: McpServer) -> str:
    text = server.instructions
    shown = text if len(text) <= _LONGEST_INSTRUCTIONS else f"{text[:_LONGEST_INSTRUCTIONS]}…"
    return f"The server {server.name} says how to use its tools:\n{shown}"
