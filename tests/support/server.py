"""A strict model server on loopback. It counts tokens, keeps a prefix cache and refuses what the real API refuses.

with StrictServer([Canned(calls=[("read", {"path": "a.txt"})]), "Done."], window=8192) as server:
    config = server.config  # the content of a config.json that uses it
"""

import itertools
import json
import select
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.server_apis import APIS
from tests.support.server_types import IMAGE_TOKENS, Call, Canned, Invalid, Message, Seen, count

__all__ = ["APIS", "Call", "Canned", "Message", "Seen", "StrictServer", "count"]

LOOKBACK = 20  # positions that an Anthropic breakpoint searches for an earlier cache entry


class StrictServer(ThreadingHTTPServer):
    """`answer` is a list of replies, used in order, or a function from `Seen` to a reply: a `Canned` or a string.

    `requests` holds the requests that were answered, `overflows` those that were too large, `invalid` the reason
    for each other refusal, and `visits` the path and headers of every HTTP request. `pages` maps further paths,
    such as /props, with or without a query, to their JSON.
    """

    def __init__(
        self,
        answer=(),
        *,
        api="openai-chat",
        window=128 * 1024,
        publish=True,
        report_usage=True,
        scale=1.0,
        models=("mock",),
        pages=None,
    ):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer if callable(answer) else self._in_order(list(answer))
        self.api, self.window, self.publish, self.report_usage, self.scale = api, window, publish, report_usage, scale
        self.models, self.pages = models, pages or {}
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = self.origin if api == "ollama" else f"{self.origin}/v1"
        self.requests, self.overflows, self.invalid, self.visits = [], [], [], []
        self.connections = 0
        self.closing = False
        self._cache, self._call_numbers = set(), itertools.count(1)

    def __enter__(self):
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.closing = True
        socket.create_connection(self.server_address).close()  # wakes the accepting thread
        self._thread.join()
        self.server_close()

    def _accept(self):
        while not self.closing:
            self.handle_request()
            self.connections += 1

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    @property
    def provider(self):
        return {"api": self.api, "base_url": self.url}

    @property
    def config(self):
        return {"model": f"test/{self.models[0]}", "providers": {"test": self.provider}}

    @staticmethod
    def _in_order(replies):
        return lambda seen: replies.pop(0) if replies else Canned("The test has no more replies", status=400)

    def page(self, path):
        if path in self.pages:
            return self.pages[path]
        field = "max_input_tokens" if self.api == "anthropic" else "max_model_len"
        window = {field: self.window} if self.publish and self.api != "ollama" else {}
        pages = {"/v1/models": {"data": [{"id": name, **window} for name in self.models]}}
        if self.api == "anthropic":
            pages |= {f"/v1/models/{name}": {"id": name, **window} for name in self.models}
        if self.api == "ollama":
            trained = {"general.architecture": "mock", "mock.context_length": self.window} if self.publish else {}
            pages["/api/show"] = {"model_info": trained, "capabilities": ["completion", "tools", "thinking", "vision"]}
            pages["/api/tags"] = {"models": [{"name": name} for name in self.models]}
        return pages.get(path)

    def serve(self, raw, headers):
        """The request as it was understood, the reply to it, and that reply's events."""
        api = APIS[self.api]
        try:
            seen = api.read(json.loads(raw))
        except (Invalid, LookupError, TypeError, ValueError) as fault:
            self.invalid.append(repr(fault))
            return None, Canned(str(fault), status=400), None
        seen.headers, seen.size = headers, len(raw)
        prefixes = self._prefixes(seen)
        seen.tokens = prefixes[-1][1]
        window = min(self.window, seen.body["options"].get("num_ctx", 4096)) if self.api == "ollama" else self.window
        if seen.tokens > window:
            self.overflows.append(seen)
            return seen, Canned(api.overflow(seen.tokens, window), status=400), None
        written = self._use_cache(seen, prefixes)
        self.requests.append(seen)
        reply = self.answer(seen)
        reply = Canned(reply) if isinstance(reply, str) else reply
        calls = [
            Call(f"call_{next(self._call_numbers)}", name, given if isinstance(given, str) else json.dumps(given))
            for name, given in reply.calls
        ]
        output = round(count(Message("assistant", reply.text, calls, reasoning=reply.reasoning).content) * self.scale)
        usage = {"output": output, "written": written} if self.report_usage else None
        return seen, reply, api.events(seen, reply, calls, usage)

    def _prefixes(self, seen):
        """A digest and a token count for the instructions, and for the request up to each message."""
        head = Message("system", (json.dumps(list(seen.tools.values())) if seen.tools else "") + seen.system)
        prefixes, digest, tokens = [], 0, 0
        for message in [head, *seen.messages]:
            digest = hash((digest, message.role, message.content, *message.images))
            tokens += round((count(message.content) + 4 + IMAGE_TOKENS * len(message.images)) * self.scale)
            prefixes.append((digest, tokens))
        return prefixes

    def _use_cache(self, seen, prefixes):
        """Anthropic stores and finds prefixes at breakpoints; the others do at every message."""
        stored = searched = prefixes
        if self.api == "anthropic":
            flags = [seen.system_marked, *(message.marked for message in seen.messages)]
            marks = [index for index, marked in enumerate(flags) if marked]
            stored = [prefixes[mark] for mark in marks]
            searched = [prefix for mark in marks for prefix in prefixes[max(0, mark - LOOKBACK) : mark + 1]]
        seen.cached = max((tokens for digest, tokens in searched if digest in self._cache), default=0)
        self._cache.update(digest for digest, _ in stored)
        return stored[-1][1] - seen.cached if stored else 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path, api = urlsplit(self.path).path, APIS[self.server.api]
        self.server.visits.append((path, headers))
        seen, reply, events = self.server.serve(raw, headers) if path == api.route else (None, self._page(path), None)
        try:
            self._wait(reply.delay)
            while reply.hold and not reply.hold.wait(0.005):
                self._wait(0.001)
            if reply.status == 200 and reply.body is None:
                return self._stream(api, reply, *events)
            return self._send_whole(reply)
        except ConnectionError:
            self.close_connection = True
            return seen and seen.hung_up.set()

    do_GET = do_POST

    def _page(self, path):
        page = self.server.pages.get(self.path) or self.server.page(path) or Canned("Not found", status=404)
        return page if isinstance(page, Canned) else Canned(body=page)

    def _wait(self, seconds):
        """Sleep, unless the client hangs up or the test ends."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if self.server.closing or select.select([self.connection], [], [], min(left, 0.05))[0]:
                raise ConnectionError

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_whole(self, reply):
        body = APIS[self.server.api].error(reply.text) if reply.body is None else reply.body
        data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        self._begin(reply.status, {"Content-Type": "application/json", "Content-Length": len(data), **reply.headers})
        self.wfile.write(data)

    def _stream(self, api, reply, start, end):
        self._begin(200, {"Content-Type": api.media_type, "Transfer-Encoding": "chunked", **reply.headers})
        if reply.drop or reply.stall or reply.error:
            end = [api.stream_error(reply.error)] if reply.error else []
        for event in [*start, *end] if reply.pause else ["".join([*start, *end])]:
            if data := event.encode(errors="backslashreplace"):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            self._wait(reply.pause)
        self._wait(float("inf") if reply.stall else 0)
        if reply.drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
