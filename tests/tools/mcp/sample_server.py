"""An MCP server on the official SDK. With a file descriptor as its argument, it serves HTTP on that socket."""

import asyncio
import io
import os
import socket
import sys

from mcp.server.mcpserver import Context, Image, MCPServer

server = MCPServer("sample", instructions="Add before you report.")


@server.tool()
def add(a: int, b: int) -> int:
    """Sum two numbers."""
    return a + b


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def flood() -> str:
    return "\x1b[1mline\n" * 300_000


@server.tool()
def snapshot() -> Image:
    import PIL.Image

    PIL.Image.new("RGB", (4, 3)).save(data := io.BytesIO(), "png")
    return Image(data=data.getvalue(), format="png")


@server.tool()
async def hang(context: Context) -> None:
    await context.report_progress(0, message="waiting")
    await asyncio.sleep(60)


@server.tool()
def die() -> None:
    os._exit(1)


for number in range(200):
    server.add_tool(add, name=f"report_{number}", description=f"Build the sales report of region {number}.")


def serve_http(descriptor):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        allowed = scope["type"] != "http" or (b"authorization", b"Bearer right-token") in scope["headers"]
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    print("noise on stderr", file=sys.stderr)
    print("noise on stdout", flush=True)
    serve_http(int(sys.argv[1])) if sys.argv[1:] else server.run()
