"""An MCP server over HTTP that keeps sessions, and forgets them or goes down when a test says so."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
TOOLS = {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}


class SessionServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.begun = self.calls = 0
        self.session = self.forget_before = None
        self.unknown_status = 404
        self.always_forgets = self.is_down = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, message=None):
        body = json.dumps(message).encode() if message else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if message:
            self.send_header("Content-Type", "application/json")
            self.send_header("Mcp-Session-Id", self.server.session)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.answer(405)

    do_DELETE = do_GET

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = request["method"]
        if server.is_down:
            return None
        if method == server.forget_before or (server.always_forgets and method == "tools/list"):
            server.session = server.forget_before = None
        if method == "initialize":
            server.begun += 1
            server.session, result = f"session-{server.begun}", HELLO
        elif not self.headers["Mcp-Session-Id"]:
            return self.answer(400)
        elif self.headers["Mcp-Session-Id"] != server.session:
            return self.answer(server.unknown_status)
        elif "id" not in request:
            return self.answer(202)
        elif method == "tools/call":
            server.calls += 1
            result = {"content": [{"type": "text", "text": request["params"]["arguments"]["text"]}]}
        else:
            result = TOOLS
        return self.answer(200, {"jsonrpc": "2.0", "id": request["id"], "result": result})
