"""/mcp: each MCP server with its state and its tools. Enter connects to one again."""

from collections.abc import Sequence

from textual.content import Content

from vera.agent.session import Session
from vera.commands.mcp import NO_SERVERS, address, detail, look_at, reconnect
from vera.text import one_line
from vera.tools.mcp.server import McpServer
from vera.tui.screens.picker import Picker
from vera.tui.text import MUTED, NOTHING, cell, lines, plain

_STYLES = {"connected": "$success", "starting": "$warning", "failed": "$error", "disabled": MUTED}


class McpScreen(Picker[McpServer, None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "MCP servers")

    def on_mount(self) -> None:
        for server in self.session.mcp.servers:
            self.run_worker(self._look_at(server))

    async def _look_at(self, server: McpServer) -> None:
        await look_at(server)
        self.reload()

    def options(self, typed: str) -> Sequence[McpServer]:
        return self.session.mcp.servers

    def draw(self, option: McpServer, width: int) -> Content:
        return Content.assemble(
            cell(option.name, 20).pad_right(2),
            cell(option.state, 11, _STYLES[option.state]),
            cell(detail(option), width - 33, MUTED),
        )

    def explain(self, option: McpServer) -> Content:
        if option.problem:
            about = plain(f"Not available: {option.problem}.", "$warning")
        else:
            about = plain(one_line(", ".join(option.tool_names or ()), 400))
        return lines(plain(one_line(address(option), 200), MUTED), about).rstrip()

    def aside(self) -> Content:
        return self.position() if len(self.shown) > 1 else NOTHING

    def empty(self) -> str:
        return NO_SERVERS

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "reconnect", "Esc": "close"} if self.shown else {"Esc": "close"}

    async def choose(self, option: McpServer) -> None:
        self.say(f"Connecting to {option.name}…")
        self.run_worker(self._reconnect(option))

    async def _reconnect(self, server: McpServer) -> None:
        with self.reporting():
            self.say(await reconnect(server))
        self.reload()
