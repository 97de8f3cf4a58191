"""What is known of one model: from its server, from the catalogue, and from its errors."""

import asyncio
import time
from contextlib import suppress

from vera.config.settings import Settings
from vera.errors import ModelError
from vera.messages.chat import ModelInfo, Usage
from vera.providers import catalogue
from vera.providers.apis.registry import DIALECTS
from vera.providers.client import ApiClient
from vera.providers.limits import LearntLimits
from vera.providers.probe import ServerProbe
from vera.providers.served import Served

SMALLEST_WINDOW = 256  # a smaller figure in an error is not a window
SECOND_CHANCES = 2  # replies after which a server that fails its look-ups is left in peace


class Profile:
    """A blank `name` stands for the server's first model. `whole_name` is used instead if the server lists it."""

    def __init__(self, settings: Settings, client: ApiClient, name: str, whole_name: str) -> None:
        self._settings, self._provider, self._names = settings, client.endpoint.name, (whole_name, name)
        self._probe, self._seconds = ServerProbe(client), client.seconds
        self._limits = LearntLimits(settings.paths, client.endpoint.origin)
        self._looking = asyncio.Lock()
        self._should_ask, self._is_described, self._replies = True, False, 0
        self._catalogued: int | None = None
        self._learnt: int | None = None
        self._unloaded = False
        self._adopt(DIALECTS[client.endpoint.api].assumed(name, client.endpoint.api))

    @property
    def ref(self) -> str:
        name = self.served.name
        return name if "/" in name and name == self._names[0] else f"{self._provider}/{name or '…'}"

    @property
    def published(self) -> int | None:
        return self.served.window_under(self._settings.config.context_limit)

    @property
    def info(self) -> ModelInfo:
        served = self.served
        return ModelInfo(*self._window(), served.serial, served.can_constrain, served.listed_instead)

    def _window(self) -> tuple[int | None, str]:
        published = self.published
        # Where each request chooses its window, an error shows what could be served, not what Vera asks for.
        if self._learnt and not (self.served.usual_window and published and self._learnt >= published):
            return self._learnt, self._learnt_from
        if published:
            return published, "the server"
        return self._catalogued, "the catalogue" if self._catalogued else ""

    async def look_up(self) -> None:
        """ModelError only if the model cannot be used without an answer, for want of its name."""
        async with self._looking:
            if self._should_ask or not self.served.name:
                await self._ask_the_server()
            if not (self.info.window or self.served.serial) and catalogue.may_know(self.ref):
                self._catalogued = await asyncio.to_thread(catalogue.window, self.ref)

    def correct(self, limit: int) -> None:
        """Take the limit that an overflow error names."""
        if limit >= SMALLEST_WINDOW and limit != self.info.window:
            self._learnt, self._learnt_from = limit, "an overflow error"
            self._limits.remember(self.served, limit)

    async def note_reply(self, usage: Usage | None) -> None:
        """A reply can disprove a learnt limit, and it leaves a local model loaded, with its true window on show."""
        self._replies += 1
        self._should_ask = not self._is_described and self._replies <= SECOND_CHANCES
        if self._learnt and usage and usage.input > self._learnt:
            self._learnt = None
            self._limits.remember(self.served, None)
        if self._unloaded:
            self._unloaded = False
            with suppress(ModelError):
                window = await self._probe.loaded_window(self.served)
                if window and (not self.published or window < self.published):
                    self._learnt, self._learnt_from = window, "the server"

    async def _ask_the_server(self) -> None:
        started = time.monotonic()
        try:
            self._adopt(await self._probe.model(*self._names))
            self._should_ask, self._is_described = False, True
        except ModelError:
            self._should_ask = time.monotonic() - started < self._seconds / 2  # a slow failure must not hold up steps
            if not self.served.name:
                raise

    def _adopt(self, served: Served) -> None:
        self.served, self._unloaded = served, served.unloaded
        self._learnt, self._learnt_from = self._limits.recall(served), "an overflow error"
