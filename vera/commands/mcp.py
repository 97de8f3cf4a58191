"""/mcp: each MCP server's state, and connecting to one again."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from vera.agent.session import Session
from vera.commands.outcomes import Open, Outcome, Say
from vera.errors import UsageError, VeraError
from vera.text import one_line, plural
from vera.tools.mcp.server import McpServer

NO_SERVERS = 'No MCP servers are set up. Add them to config.json under "mcpServers".'


def address(server: McpServer) -> str:
    """The program or the host, without the arguments or the path, which may hold a key."""
    config = server.config
    if not config.url:
        return config.command or ""
    with suppress(ValueError):
        return urlsplit(config.url).netloc.rpartition("@")[2]
    return ""


def detail(server: McpServer) -> str:
    if server.state == "connected" and server.tool_names is not None:
        return plural(len(server.tool_names), "tool")
    return server.problem


def server_lines(session: Session) -> list[str]:
    servers = session.mcp.servers
    width = max((len(server.name) for server in servers), default=0)
    lines = (f"{one_line(server.name, 200):<{width}}  {server.state:<9}  {detail(server)}" for server in servers)
    return [line.rstrip() for line in lines] or [NO_SERVERS]


async def look_at(server: McpServer) -> None:
    """Bring the server's state and its list of tools up to date."""
    if not server.config.disabled:
        with suppress(VeraError):
            await server.tools()


async def reconnect(server: McpServer) -> str:
    if server.config.disabled:
        raise UsageError(f'{server.name} is disabled. Remove its "disabled" from config.json, and restart Vera.')
    await server.reconnect()
    return f"Connected to {server.name}: {detail(server)}."


async def mcp(session: Session, argument: str) -> Outcome:
    servers = {server.name: server for server in session.mcp.servers}
    if not argument:
        if session.approver is None:  # printed once, so it must not say "starting"
            await asyncio.gather(*map(look_at, servers.values()))
        return Open("mcp")
    name = argument if argument in servers else argument.removeprefix("reconnect").strip()
    if name not in servers:
        raise UsageError(f"/mcp reconnect takes one of: {', '.join(servers)}." if servers else NO_SERVERS)
    return Say(await reconnect(servers[name]))
