"""How an MCP server is reached: as a child process, or over HTTP."""

import asyncio
import logging
import os
import re
import shutil
import signal
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

from vera.config.schema import McpServerConfig
from vera.text import one_line
from vera.tools.action import ToolError
from vera.tools.shell.processes import family, send, watchdog

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
# The SDK tells neither the process id nor when the process ends. So the id comes first on stderr, and a spare
# descriptor keeps that pipe open for as long as the server lives, whatever it does with its own stderr.
_LAUNCHER = 'echo $$ >&2; exec "$@" 9>&2'
_KEPT_STDERR = 4096
_SHORTEST_SECRET = 8


class Transport:
    def __init__(self, config: McpServerConfig, variables: Mapping[str, str], on_exit: Callable[[], None]) -> None:
        self._config = config
        self._on_exit = on_exit
        self._variables = variables
        self._secrets = {config.url or "", *config.env.values(), *" ".join(config.headers.values()).split()}
        self._session = 0
        self._stderr = b""
        self._refusal = ""

    def prepare(self) -> AbstractAsyncContextManager[Any]:
        """Checks what it can at once, without the SDK. Entering the result connects."""
        for name in ("mcp", "client"):  # the SDK's loggers; with no handler they would print over the screen
            logging.getLogger(name).addHandler(logging.NullHandler())
        config, expand = self._config, self._expand
        if config.url:
            headers = {name: expand(value).strip() for name, value in config.headers.items()}
            if not all(value.isascii() and value.isprintable() for value in headers.values()):
                raise ToolError("a header holds a character that HTTP does not allow")
            return self._over_http(expand(config.url), headers)
        program, folder = (os.path.expanduser(expand(path or ".")) for path in (config.command, config.cwd))
        variables = dict(self._variables) | {name: expand(text) for name, text in config.env.items()}
        if not shutil.which(os.path.join(folder, program) if "/" in program else program, path=variables.get("PATH")):
            raise ToolError(f"the program {config.command} was not found")
        return self._over_stdio([program, *map(expand, config.args)], variables, folder)

    def terminate(self) -> None:
        if self._session:
            send(family(self._session), signal.SIGKILL)

    def explain(self, error: BaseException) -> str:
        """One line, free of the server's keys."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        reason = self._refusal or str(error) or type(error).__name__
        if "closed" in reason and (last_words := self._stderr.decode(errors="replace").strip()):
            reason += f" ({last_words.splitlines()[-1].strip()})"
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                reason = reason.replace(secret, "[hidden]")
        return one_line(reason, 300)

    def _expand(self, text: str) -> str:
        """Fill in ${NAME} and ${NAME:-default}."""

        def value(found: re.Match[str]) -> str:
            if (given := os.environ.get(found[1], found[2])) is None:
                raise ToolError(f"the variable {found[1]} is not set")
            self._secrets.add(given)
            return given

        return _VARIABLE.sub(value, text)

    @asynccontextmanager
    async def _over_http(self, url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        async def note_refusal(response: httpx2.Response) -> None:
            refused = response.request.method == "POST" and response.status_code in (401, 403)
            self._refusal = f'HTTP {response.status_code}; check its "headers"' if refused else ""

        timeout = httpx2.Timeout(30, read=None)
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [note_refusal]}) as client,
            streamable_http_client(url, http_client=client, max_sse_event_size=2**26) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _over_stdio(self, words: list[str], variables: dict[str, str], folder: str) -> AsyncIterator[Any]:
        from mcp import StdioServerParameters, stdio_client

        loop, arguments = asyncio.get_running_loop(), ["-c", _LAUNCHER, "sh", *words]
        parameters = StdioServerParameters(command="/bin/sh", args=arguments, env=variables, cwd=folder)
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        loop.add_reader(reading, self._read_stderr, reading)
        try:
            with open(writing, "w") as stderr:
                async with stdio_client(parameters, stderr) as streams:
                    stderr.close()
                    yield streams
        finally:
            self._read_stderr(reading)
            loop.remove_reader(reading)
            os.close(reading)
            self.terminate()
            watchdog.release(self._session)
            self._session = 0

    def _read_stderr(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            if not (data := os.read(pipe, 2**16)):
                asyncio.get_running_loop().remove_reader(pipe)
                self._on_exit()
            if not self._session and (first := re.search(rb"^(\d+)\n", data, re.MULTILINE)):
                self._session, data = int(first[1]), data[first.end() :]
                watchdog.watch(self._session)
            self._stderr = (self._stderr + data)[-_KEPT_STDERR:]
