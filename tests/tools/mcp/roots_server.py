"""An MCP server over stdio whose one tool asks the client for its roots."""

import json
import sys


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def roots():
    send(id="roots", method="roots/list")
    return " ".join(root["uri"] for root in json.loads(sys.stdin.readline())["result"]["roots"])


for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        has_roots = "roots" in request["params"]["capabilities"]
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "roots", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
    elif request["method"] == "tools/list":
        send(id=request["id"], result={"tools": [{"name": "roots", "inputSchema": {"type": "object"}}]})
    elif request["method"] == "tools/call":
        send(id=request["id"], result={"content": [{"type": "text", "text": roots() if has_roots else "none offered"}]})
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
