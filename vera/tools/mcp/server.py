"""One MCP server: its state, the requests that Vera makes of it, and when it is connected anew."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from vera.config.schema import McpServerConfig
from vera.text import one_line
from vera.tools.action import Progress, ToolError
from vera.tools.mcp.connection import START_SECONDS, Connection
from vera.tools.mcp.connector import Surroundings

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

T = TypeVar("T")
State = Literal["starting", "connected", "failed", "disabled"]

CALL_SECONDS = 300
_MOST_PAGES = 100
_BAD_REQUEST = 400


class _SessionLost(ToolError):
    """The server no longer knows this connection's session, so it did not act on the request."""


class McpServer:
    def __init__(
        self, name: str, config: McpServerConfig, surroundings: Surroundings, notify: Callable[[str], None]
    ) -> None:
        self.name = name
        self.config = config
        self.tool_names: list[str] | None = None  # as last listed
        self._surroundings = surroundings
        self._notify = notify
        self._connection: Connection | None = None
        self._replacing = asyncio.Lock()
        self._may_come_back = False  # a server on the network that has answered before
        self._is_reconnecting = False  # whoever asked for that is told how it went
        self._is_closed = False

    @property
    def state(self) -> State:
        if self.config.disabled:
            return "disabled"
        if self.problem:
            return "failed"
        return "connected" if self._connection and self._connection.client else "starting"

    @property
    def problem(self) -> str:
        return self._connection.problem if self._connection else ""

    @property
    def instructions(self) -> str:
        """What the server wants a model to know about using it."""
        client = self._connection.client if self._connection and not self.problem else None
        return (client.instructions or "").strip() if client else ""

    def start(self) -> Connection:
        self._connection = self._connection or Connection(self.config, self._surroundings, self._failed)
        return self._connection

    async def reconnect(self) -> None:
        """End the connection and list the tools over a new one, or raise ToolError."""
        self._is_reconnecting = True
        try:
            await self._replace(self.start())
            await self.tools()
        finally:
            self._is_reconnecting = False

    async def aclose(self) -> None:
        self._is_closed = True
        if self._connection:
            await self._connection.aclose()

    async def tools(self) -> list["Tool"]:
        """Asked afresh each time, since a server's tools can change."""

        async def list_all(client: "Client") -> list["Tool"]:
            tools: list[Tool] = []
            cursor = None
            for _ in range(_MOST_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            return tools

        tools = await self._request(list_all, START_SECONDS, is_well_formed=True)
        self.tool_names = [tool.name for tool in tools]
        return tools

    async def call(self, tool: str, arguments: dict[str, Any], tell: Progress) -> "CallToolResult":
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            if message:
                tell(f"{one_line(self._surroundings.mask(message), 200)}\n")

        async def call(client: "Client") -> "CallToolResult":
            return await client.call_tool(tool, arguments, progress_callback=on_progress)

        return await self._request(call, CALL_SECONDS)

    def _unavailable(self, connection: Connection) -> str:
        return f"MCP server {self.name} is not available: {connection.problem}."

    def _failed(self, connection: Connection) -> None:
        is_still_down = self._may_come_back and not connection.client
        if not is_still_down and not self._is_reconnecting:
            self._notify(f"{self._unavailable(connection)} Work goes on without it; /mcp reconnects it.")

    async def _replace(self, old: Connection) -> Connection:
        async with self._replacing:
            if self._connection is old:  # else another request has replaced it already
                await old.aclose()
                if not self._is_closed:
                    self._connection = None
            return self.start()

    async def _request(
        self, ask: Callable[["Client"], Awaitable[T]], seconds: float, *, is_well_formed: bool = False
    ) -> T:
        connection = self.start()
        if connection.problem and (self._may_come_back or self._replacing.locked()):
            connection = await self._replace(connection)
        try:
            return await self._attempt(connection, ask, seconds, is_well_formed)
        except _SessionLost:
            return await self._attempt(await self._replace(connection), ask, seconds, is_well_formed)

    async def _attempt(
        self, connection: Connection, ask: Callable[["Client"], Awaitable[T]], seconds: float, is_well_formed: bool
    ) -> T:
        await connection.settle()
        if connection.problem or connection.client is None:
            raise ToolError(self._unavailable(connection))
        self._may_come_back = bool(self.config.url)
        from mcp import SessionNotFoundError
        from mcp.types import CONNECTION_CLOSED

        try:
            async with asyncio.timeout(seconds):
                return await ask(connection.client)
        except TimeoutError:
            raise ToolError(f"MCP server {self.name} did not answer within {seconds} s.") from None
        except Exception as error:
            reason = connection.connector.explain(error)
            if getattr(error, "code", None) == CONNECTION_CLOSED:
                connection.fail(reason)
            if connection.problem:
                raise ToolError(self._unavailable(connection)) from None
            # The protocol asks for 404, but many servers answer an unknown session with 400.
            is_lost = is_well_formed and connection.connector.http_status == _BAD_REQUEST
            failure = _SessionLost if is_lost or isinstance(error, SessionNotFoundError) else ToolError
            raise failure(f"MCP server {self.name} reported an error: {reason}") from None
