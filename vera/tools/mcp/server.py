"""The connection to one MCP server. It lives in a task of its own, so no failure of it can reach a turn."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from vera.config.schema import McpServerConfig
from vera.text import one_line
from vera.tools.action import Progress, ToolError
from vera.tools.mcp.transport import Transport

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

START_SECONDS = 30
CALL_SECONDS = 300
_HEAD_START = 1
_MOST_PAGES = 100


class McpServer:
    def __init__(
        self, name: str, config: McpServerConfig, notify: Callable[[str], None], variables: Mapping[str, str]
    ) -> None:
        self.name = name
        self._transport = Transport(config, variables, self._exited)
        self._notify = notify
        self._task: asyncio.Task[None] | None = None
        self._client: Client | None = None
        self._needed = asyncio.Event()
        self._settled = asyncio.Event()  # it is connected, or never will be
        self._over = asyncio.Event()
        self._problem = ""

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._serve())

    async def aclose(self) -> None:
        self._problem = self._problem or f"MCP server {self.name} is closed."
        self._over.set()
        if self._task:
            if not self._settled.is_set():
                self._transport.terminate()
                self._task.cancel()
            await asyncio.wait([self._task])
        self._settled.set()

    async def tools(self) -> list["Tool"]:
        """Asked afresh each time, since a server's tools can change."""
        tools: list[Tool] = []
        async with self._connected(START_SECONDS) as client:
            cursor = None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
        return tools

    async def call(self, tool: str, arguments: dict[str, Any], tell: Progress) -> "CallToolResult":
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            if message:
                tell(f"{one_line(message, 200)}\n")

        async with self._connected(CALL_SECONDS) as client:
            return await client.call_tool(tool, arguments, progress_callback=on_progress)

    async def _serve(self) -> None:
        try:
            transport = self._transport.prepare()
            # Importing the SDK takes longer than all of Vera's start-up, and even from a thread would slow it.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._needed.wait(), _HEAD_START)
            await asyncio.to_thread(importlib.import_module, "mcp")
            from mcp import Client

            async with (
                asyncio.timeout(START_SECONDS) as deadline,
                Client(transport, validate_tool_results=False) as self._client,
            ):
                deadline.reschedule(None)
                self._settled.set()
                await self._over.wait()
        except TimeoutError:
            self._fail(f"it did not answer within {START_SECONDS} s")
        except Exception as error:  # the SDK passes on whatever its transports raise, often in groups
            self._fail(self._transport.explain(error))

    def _exited(self) -> None:
        if self._settled.is_set():  # until then `_serve` knows the reason better
            self._fail(self._transport.explain(ConnectionError("Connection closed")))

    def _fail(self, reason: str) -> None:
        if not self._problem:
            self._problem = f"MCP server {self.name} is not available: {reason.rstrip('.')}."
            self._notify(f"{self._problem} Work goes on without it.")
        self._settled.set()
        self._over.set()

    @asynccontextmanager
    async def _connected(self, seconds: float) -> AsyncIterator["Client"]:
        self.start()
        self._needed.set()
        await self._settled.wait()
        if self._problem or self._client is None:
            raise ToolError(self._problem)
        from mcp.types import CONNECTION_CLOSED

        try:
            async with asyncio.timeout(seconds):
                yield self._client
        except TimeoutError:
            raise ToolError(f"MCP server {self.name} did not answer within {seconds} s.") from None
        except Exception as error:
            reason = self._transport.explain(error)
            if getattr(error, "code", None) == CONNECTION_CLOSED:
                self._fail(reason)
            raise ToolError(self._problem or f"MCP server {self.name} reported an error: {reason}") from None
