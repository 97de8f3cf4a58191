"""How an MCP server is reached: as a child process, or over HTTP."""

import asyncio
import logging
import os
import re
import shutil
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from vera.config.schema import McpServerConfig
from vera.network import may_use_proxy
from vera.secrets.masking import mask
from vera.text import one_line
from vera.tools.action import ToolError
from vera.tools.shell.processes import family, send, watchdog

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
# The SDK tells neither the process id nor when the process ends. So the id comes first on stderr, and a spare
# descriptor keeps that pipe open for as long as the server lives, whatever it does with its own stderr.
_LAUNCHER = 'echo $$ >&2; exec "$@" 9>&2'
_KEPT_STDERR = 4096


class Surroundings(Struct, frozen=True):
    """What every server gets from Vera."""

    variables: Mapping[str, str]
    roots: Sequence[Path]  # the folders that it is invited to work in
    mask: Callable[[str], str]


class Connector:
    def __init__(self, config: McpServerConfig, surroundings: Surroundings, on_exit: Callable[[], None]) -> None:
        self.http_status = 0  # of the latest request
        self._config = config
        self._surroundings = surroundings
        self._on_exit = on_exit
        self._url = ""
        self._filled_in: set[str] = set()
        self._session = 0
        self._stderr = b""

    def prepare(self) -> AbstractAsyncContextManager[Any]:
        """Checks what it can at once, without the SDK. Entering the result connects."""
        for name in ("mcp", "client"):  # the SDK's loggers; with no handler they would print over the screen
            logging.getLogger(name).addHandler(logging.NullHandler())
        config, expand = self._config, self._expand
        if config.url:
            headers = {name: expand(value).strip() for name, value in config.headers.items()}
            if not all(value.isascii() and value.isprintable() for value in headers.values()):
                raise ToolError("a header holds a character that HTTP does not allow")
            self._url = expand(config.url)
            return self._over_http(self._url, headers)
        program, folder = self._path(config.command or ""), self._path(config.cwd or ".")
        variables = dict(self._surroundings.variables) | {name: expand(text) for name, text in config.env.items()}
        if not shutil.which(self._within_cwd(program) if "/" in program else program, path=variables.get("PATH")):
            raise ToolError(f"the program {config.command} was not found")
        return self._over_stdio([program, *map(expand, config.args)], variables, folder)

    def roots(self) -> Sequence[Path]:
        """Empty where the arguments name a folder: a file server would give up the user's choice for the roots."""
        named = (self._path(argument) for argument in self._config.args)
        is_chosen = any(path.startswith(("/", ".")) and os.path.isdir(self._within_cwd(path)) for path in named)
        return () if is_chosen else self._surroundings.roots

    def _path(self, text: str) -> str:
        return os.path.expanduser(self._expand(text))

    def _within_cwd(self, path: str) -> str:
        return os.path.join(self._path(self._config.cwd or "."), path)

    def terminate(self) -> None:
        if self._session:
            send(family(self._session), signal.SIGKILL)

    def explain(self, error: BaseException) -> str:
        """One line, free of the server's keys."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        reason = str(error) or type(error).__name__
        if self.http_status in (401, 403):
            reason = f'HTTP {self.http_status}; check its "headers"'
        if "closed" in reason and (last_words := self._stderr.decode(errors="replace").strip()):
            reason += f" ({last_words.splitlines()[-1].strip()})"
        # Any part of an address or of a variable may be a key, whatever its name.
        given = [self._url, *self._filled_in, *self._config.env.values()]
        return one_line(mask(self._surroundings.mask(reason), given), 300)

    def _expand(self, text: str) -> str:
        """Fill in ${NAME} and ${NAME:-default}."""

        def value(found: re.Match[str]) -> str:
            if (given := os.environ.get(found[1], found[2])) is None:
                raise ToolError(f"the variable {found[1]} is not set")
            self._filled_in.add(given)
            return given

        return _VARIABLE.sub(value, text)

    @asynccontextmanager
    async def _over_http(self, url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self.http_status = response.status_code

        timeout = httpx2.Timeout(30, read=None)
        async with (
            httpx2.AsyncClient(
                headers=headers, timeout=timeout, trust_env=may_use_proxy(url), event_hooks={"response": [note_status]}
            ) as client,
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
