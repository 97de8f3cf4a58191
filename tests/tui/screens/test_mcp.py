from tests.tools.mcp.session_server import SessionServer


async def test_a_server_that_was_down_is_reconnected_with_enter(opened):
    with SessionServer() as web:
        web.is_down = True
        servers = {"[/x]": {"url": f"{web.url}?key=private-key-1234"}, "off": {"command": "x", "disabled": True}}
        async with opened("/mcp", config={"mcpServers": servers}) as vera:
            await vera.sees("❯ [/x] failed", "off disabled", "Not available", "Enter reconnect")
            assert "private" not in vera.screen
            web.is_down = False
            vera.press("enter")
            await vera.sees("❯ [/x] connected 1 tool", "echo", "Connected to [/x]")


async def test_with_no_servers_it_says_where_they_go(opened):
    async with opened("/mcp") as vera:
        await vera.sees('under "mcpServers"')
        vera.press("enter", "escape")
        await vera.sees("ctx")
