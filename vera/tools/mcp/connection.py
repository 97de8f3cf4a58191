"""One connection to an MCP server. It lives in a task of its own, so no failure of it can reach a turn."""

import asyncio
import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from vera import __version__
from vera.config.schema import McpServerConfig
from vera.tools.mcp.connector import Connector, Surroundings

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import ListRootsResult

START_SECONDS = 30
_HEAD_START = 1
_ROOTS_SECONDS = 0.3  # a server never says when it has taken its roots in, and until then it refuses their files


class Connection:
    def __init__(
        self, config: McpServerConfig, surroundings: Surroundings, on_failure: Callable[["Connection"], None]
    ) -> None:
        self.connector = Connector(config, surroundings, self._exited)
        self.client: Client | None = None  # set once the server has answered
        self.problem = ""  # why it is over
        self._on_failure = on_failure
        self._ready_at = 0.0
        self._needed = asyncio.Event()
        self._settled = asyncio.Event()  # it is connected, or never will be
        self._over = asyncio.Event()
        self._task = asyncio.create_task(self._serve())

    async def settle(self) -> None:
        """Wait until there is a client or a problem."""
        self._needed.set()
        await self._settled.wait()
        await asyncio.sleep(max(self._ready_at - time.monotonic(), 0))

    def fail(self, reason: str) -> None:
        if not self.problem:
            self.problem = reason.rstrip(".")
            self._on_failure(self)
        self._settled.set()
        self._over.set()

    async def aclose(self) -> None:
        self.problem = self.problem or "its connection was closed"
        if not self._settled.is_set():
            self.connector.terminate()
            self._task.cancel()
        self._settled.set()
        self._over.set()
        await asyncio.wait([self._task])

    async def _serve(self) -> None:
        try:
            streams = self.connector.prepare()
            # Importing the SDK takes longer than all of Vera's start-up, and even from a thread would slow it.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._needed.wait(), _HEAD_START)
            await asyncio.to_thread(importlib.import_module, "mcp")
            from mcp import Client
            from mcp.types import Implementation

            client = Client(
                streams,
                client_info=Implementation(name="vera", version=__version__),
                list_roots_callback=self._list_roots if self.connector.roots() else None,
                validate_tool_results=False,
            )
            async with asyncio.timeout(START_SECONDS) as deadline, client as self.client:
                deadline.reschedule(None)
                self._settled.set()
                await self._over.wait()
        except TimeoutError:
            self.fail(f"it did not answer within {START_SECONDS} s")
        except Exception as error:  # the SDK passes on whatever its transports raise, often in groups
            self.fail(self.connector.explain(error))

    async def _list_roots(self, context: object) -> "ListRootsResult":
        from mcp.types import ListRootsResult

        self._ready_at = time.monotonic() + _ROOTS_SECONDS
        roots = [{"uri": root.as_uri(), "name": root.name} for root in self.connector.roots()]
        return ListRootsResult.model_validate({"roots": roots})

    def _exited(self) -> None:
        if self._settled.is_set():  # until then `_serve` knows the reason better
            self.fail(self.connector.explain(ConnectionError("Connection closed")))
