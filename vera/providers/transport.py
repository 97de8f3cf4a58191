"""HTTP to one endpoint: its key, look-ups, and streams of JSON events."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpx
from httpx_sse import EventSource
from pydantic_core import PydanticSerializationError, to_json

from vera import __version__
from vera.errors import ModelError
from vera.providers.endpoints import Endpoint
from vera.providers.failures import Complaint
from vera.providers.patience import Transient
from vera.text import encodable

MAX_BODY = 32 * 1024**2  # of a reply that is not streamed
MAX_ERROR = 16 * 1024
CONNECT_SECONDS = 10
DONE = "[DONE]"


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._client: httpx.AsyncClient | None = None

    async def look_up(self, path: str, seconds: float, body: object = None, key_header: str = "") -> Any:
        """The JSON at `path`; Complaint or ModelError if there is none."""
        try:
            async with asyncio.timeout(seconds), self._exchange(path, body, key_header) as response:
                return _parsed(await _read(response, MAX_BODY))
        except TimeoutError:
            raise Transient(f"{self.endpoint.origin} did not answer within {seconds:g} s.") from None

    async def stream(self, path: str, body: object) -> AsyncGenerator[Any, None]:
        """Each event's JSON, or its text if it is not JSON."""
        async with self._exchange(path, body) as response:
            media_type = response.headers.get("content-type", "")
            if "text/event-stream" in media_type:
                async with aclosing(EventSource(response).aiter_sse()) as events:
                    async for event in events:
                        if event.event == "error":
                            raise Complaint(_parsed(event.data))
                        if event.data:
                            yield _parsed(event.data)
            elif "html" in media_type:
                raise ModelError(f"{self.endpoint.origin} answered with a web page, not a model API. Check base_url.")
            elif "ndjson" in media_type or path.endswith("/api/chat"):
                async with aclosing(_lines(response)) as lines:
                    async for line in lines:
                        yield _parsed(line)
            else:
                yield _parsed(await _read(response, MAX_BODY))

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    @asynccontextmanager
    async def _exchange(self, path: str, body: object, key_header: str = "") -> AsyncIterator[httpx.Response]:
        headers = self._headers(key_header)
        self._client = self._client or self._open()
        method, content = ("GET", None) if body is None else ("POST", _serialised(body))
        try:
            async with self._client.stream(method, self.endpoint.url(path), content=content, headers=headers) as reply:
                if not reply.is_success:
                    raise Complaint(_parsed(await _read(reply, MAX_ERROR)), reply.status_code, reply.headers)
                yield reply
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._explained(error) from None

    def _open(self) -> httpx.AsyncClient:
        endpoint = self.endpoint
        try:
            return httpx.AsyncClient(
                timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=50),
                # Loading certificates takes 30 ms, and plain HTTP, with no redirects, never uses them.
                verify=endpoint.origin.startswith("https") and httpx.create_ssl_context(),
                trust_env=not endpoint.is_loopback,  # a proxy cannot reach this machine's own servers
            )
        except (OSError, ValueError, ImportError) as error:
            raise ModelError(f"The proxy or certificate variables cannot be used: {error}") from None

    def _headers(self, key_header: str) -> dict[str, str]:
        name, key = self.endpoint.name, self.endpoint.key
        if key.variable and not key.value:
            raise ModelError(f"There is no key for {name}. Set {key.variable}, or add a key with /model.")
        if not key.is_sendable:
            raise ModelError(f"The key in {key.variable or 'keys.json'} holds a space or another stray character.")
        headers = {"Content-Type": "application/json", "User-Agent": f"vera/{__version__}"}
        if self.endpoint.api == "anthropic":
            headers["anthropic-version"], key_header = "2023-06-01", "x-api-key"
        if key.value:
            headers[key_header or "Authorization"] = key.value if key_header else f"Bearer {key.value}"
        return headers

    def _explained(self, error: Exception) -> ModelError:
        where, cause = self.endpoint.origin, str(error) or type(error).__name__
        if isinstance(error, httpx.InvalidURL) or "[SSL" in cause:
            advice = " For a private authority, set SSL_CERT_FILE." if "CERTIFICATE" in cause else ""
            return ModelError(f"Could not connect to {where}: {cause}.{advice}")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            advice = "that the server is running" if self.endpoint.is_loopback else "the address, network and proxy"
            return Transient(f"Could not connect to {where}: {cause}. Check {advice}.", attempts=3)
        # The cause is left out: a protocol error quotes the bytes that it received, which may echo the key.
        return Transient(f"The connection to {where} was lost before the reply ended.")


def _serialised(body: object) -> bytes:
    try:
        return to_json(body, inf_nan_mode="null")
    except PydanticSerializationError:  # a lone surrogate, from an escape in a call's arguments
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


async def _lines(response: httpx.Response) -> AsyncGenerator[str, None]:
    """Unlike `aiter_lines`, this does not split at U+2028, which JSON strings may hold."""
    pending: list[str] = []
    async for text in response.aiter_text():
        *ends, rest = text.split("\n")
        for end in ends:
            if line := "".join((*pending, end)).strip():
                yield line
            pending.clear()
        pending.append(rest)
    if line := "".join(pending).strip():
        yield line
