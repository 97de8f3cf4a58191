"""/mcp, without the screen."""

import pytest

from tests.tools.mcp.session_server import SessionServer
from vera.commands.mcp import server_lines
from vera.commands.registry import run_command
from vera.errors import UsageError


async def test_it_lists_each_state_and_reconnects_by_name(serve, open_session):
    with SessionServer() as web:
        servers = {"web": {"url": web.url}, "gone": {"command": "no-such"}, "off": {"command": "x", "disabled": True}}
        serve([], config={"mcpServers": servers})
        session = await open_session()
        session.approver = None
        await run_command(session, "/mcp")
        assert server_lines(session) == [
            "gone  failed     the program no-such was not found",
            "off   disabled",
            "web   connected  1 tool",
        ]
        assert (await run_command(session, "/mcp reconnect web")).text == "Connected to web: 1 tool."
        assert web.begun == 2
        for line, reason in (("/mcp reconnect wbe", "one of: gone, off, web"), ("/mcp off", "disabled")):
            with pytest.raises(UsageError, match=reason):
                await run_command(session, line)
