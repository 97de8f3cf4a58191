"""HTTP to one endpoint: its key, look-ups, and streams of JSON events."""

import asyncio
import json
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import msgspec

from vera import __version__
from vera.errors import ModelError
from vera.network import is_loopback, may_use_proxy
from vera.providers.endpoints import Endpoint, Key
from vera.providers.failures import ErrorResponse, classify
from vera.providers.timeouts import Transient
from vera.text import encodable

# httpx imports its command line, and so click, rich and pygments, unless that import fails, which it allows for.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

import httpx  # noqa: E402
from httpx_sse import EventSource  # noqa: E402

MAX_BODY = 32 * 1024**2  # of a reply that is not streamed
MAX_ERROR = 16 * 1024
CONNECT_SECONDS = 10
DONE = "[DONE]"

Framing = Callable[[httpx.Response], AsyncGenerator[Any, None]]


class ApiClient:
    """`api_headers` gives the headers that the API wants with a key; `seconds` is the wait for a look-up."""

    def __init__(self, endpoint: Endpoint, api_headers: Callable[[Key], dict[str, str]], seconds: float) -> None:
        self.endpoint = endpoint
        self.seconds = seconds
        self._api_headers = api_headers
        self._http: httpx.AsyncClient | None = None

    async def page(self, path: str, body: object = None, key_header: str = "") -> Any:
        """The JSON at `path`; None if there is no such page, ModelError if the server cannot be asked now."""
        try:
            async with asyncio.timeout(self.seconds), self._exchange(path, body, key_header) as response:
                return _parsed(await _read(response, MAX_BODY))
        except TimeoutError:
            raise Transient(f"{self.endpoint.origin} did not answer within {self.seconds:g} s.") from None
        except ErrorResponse as refusal:
            if refusal.status in (401, 429, 503):  # 503 is llama.cpp while it loads the model
                raise classify(refusal, self.endpoint) from None
            return None

    async def own_page(self, path: str, body: object = None) -> Any:
        """A page that a local server keeps outside /v1."""
        return await self.page(self.endpoint.root + path, body)

    @asynccontextmanager
    async def stream(self, path: str, body: object, framing: Framing) -> AsyncIterator[AsyncIterator[Any]]:
        """Each event's JSON, or its text if it is not JSON."""
        async with self._exchange(path, body) as response:
            if "html" in response.headers.get("content-type", ""):
                raise ModelError(f"{self.endpoint.origin} answered with a web page, not a model API. Check base_url.")
            async with aclosing(framing(response)) as events:
                yield events

    async def aclose(self) -> None:
        http, self._http = self._http, None
        if http:
            await http.aclose()

    @asynccontextmanager
    async def _exchange(self, path: str, body: object, key_header: str = "") -> AsyncIterator[httpx.Response]:
        headers = self._headers(key_header)
        self._http = self._http or self._open()
        method, content = ("GET", None) if body is None else ("POST", _serialized(body))
        try:
            async with self._http.stream(method, self.endpoint.url(path), content=content, headers=headers) as reply:
                if not reply.is_success:
                    raise ErrorResponse(_parsed(await _read(reply, MAX_ERROR)), reply.status_code, reply.headers)
                yield reply
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._explained(error) from None

    def _open(self) -> httpx.AsyncClient:
        origin = self.endpoint.origin
        try:
            return httpx.AsyncClient(
                timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=50),
                # Loading certificates takes 30 ms, and plain HTTP, with no redirects, never uses them.
                verify=origin.startswith("https") and httpx.create_ssl_context(),
                trust_env=may_use_proxy(origin),
            )
        except (OSError, ValueError, ImportError) as error:
            cause = self.endpoint.masked(str(error))
            raise ModelError(f"The proxy or certificate variables cannot be used: {cause}") from None

    def _headers(self, key_header: str) -> httpx.Headers:
        self.endpoint.check_credentials()
        key = self.endpoint.key
        headers = httpx.Headers({"Content-Type": "application/json", "User-Agent": f"vera/{__version__}"})
        headers.update({key_header: key.value} if key_header and key.value else self._api_headers(key))
        headers.update(self.endpoint.headers)
        return headers

    def _explained(self, error: Exception) -> ModelError:
        where, cause = self.endpoint.origin, str(error) or type(error).__name__
        if isinstance(error, httpx.InvalidURL) or "[SSL" in cause:
            advice = " For a private authority, set SSL_CERT_FILE." if "CERTIFICATE" in cause else ""
            return ModelError(f"Could not connect to {where}: {cause}.{advice}")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            advice = "that the server is running" if is_loopback(where) else "the address, network and proxy"
            return Transient(f"Could not connect to {where}: {cause}. Check {advice}.", attempts=3)
        # The cause is left out: a protocol error quotes the bytes that it received, which may echo the key.
        return Transient(f"The connection to {where} was lost before the reply ended.")


async def server_sent_events(response: httpx.Response) -> AsyncGenerator[Any, None]:
    """A server that does not stream gives its whole body as one event."""
    if "text/event-stream" not in response.headers.get("content-type", ""):
        yield _parsed(await _read(response, MAX_BODY))
        return
    async with aclosing(EventSource(response).aiter_sse()) as events:
        async for event in events:
            if event.event == "error":
                raise ErrorResponse(_parsed(event.data))
            if data := event.data:
                yield _parsed(data)


async def json_lines(response: httpx.Response) -> AsyncGenerator[Any, None]:
    """Unlike `aiter_lines`, this does not split at U+2028, which JSON strings may hold."""
    pending: list[str] = []
    async for text in response.aiter_text():
        *ends, rest = text.split("\n")
        for end in ends:
            if line := "".join((*pending, end)).strip():
                yield _parsed(line)
            pending.clear()
        pending.append(rest)
    if line := "".join(pending).strip():
        yield _parsed(line)


def _serialized(body: object) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:  # a lone surrogate, from an escape in a call's arguments
        return encodable(json.dumps(body, ensure_ascii=False)).encode()


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


async def _read(response: httpx.Response, limit: int) -> str:
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > limit:
            break
    return data[:limit].decode(errors="replace")
