"""A model on a server: its window, and one reply with all the retries that could help."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from vera.config.schema import Api
from vera.config.settings import Settings
from vera.errors import ModelError, Overflow
from vera.messages.chat import AssistantMessage, ModelInfo, Reply, Request, Retrying, StreamEvent
from vera.providers import catalogue
from vera.providers.apis.anthropic import Anthropic
from vera.providers.apis.base import Dialect, Json
from vera.providers.apis.ollama import Ollama
from vera.providers.apis.openai_chat import Chat
from vera.providers.apis.openai_responses import Responses
from vera.providers.draft import Draft
from vera.providers.endpoints import Endpoint
from vera.providers.failures import Complaint, ReplyWontFit, classify
from vera.providers.history import sendable
from vera.providers.limits import LearntLimits
from vera.providers.patience import HOSTED, LOCAL, OLLAMA, Patience, Transient
from vera.providers.receive import receive
from vera.providers.survey import Served, Survey
from vera.providers.transport import Transport

SMALLEST_WINDOW = 256  # a smaller figure in an error is not a window
_DIALECTS: dict[Api, type[Dialect]] = {
    "openai-chat": Chat,
    "openai-responses": Responses,
    "anthropic": Anthropic,
    "ollama": Ollama,
}


class RemoteModel:
    """A blank `name` stands for the server's first model. `whole_name` is used instead if the server lists it."""

    def __init__(
        self, settings: Settings, endpoint: Endpoint, name: str, whole_name: str = "", patience: Patience | None = None
    ) -> None:
        self._settings, self._endpoint, self._names, self._patience = settings, endpoint, (whole_name, name), patience
        self._transport = Transport(endpoint)
        self._survey = Survey(self._transport, (patience or HOSTED).look_up)
        self._limits = LearntLimits(settings.paths, endpoint.origin)
        self._describing = asyncio.Lock()
        self._look_ups_left = 2  # a server that gives replies but fails look-ups is soon left in peace
        self._sum_must_fit = False
        self._catalogued: int | None = None
        self._adopt(Served(name, endpoint.api))

    @property
    def ref(self) -> str:
        name = self._served.name
        return name if "/" in name and name == self._names[0] else f"{self._endpoint.name}/{name or '…'}"

    @property
    def info(self) -> ModelInfo:
        served, published = self._served, self._published
        if self._learnt and (served.api != "ollama" or self._learnt < (published or 0)):
            return ModelInfo(self._learnt, self._learnt_from, served.serial)
        if published:
            return ModelInfo(published, "the server", served.serial)
        return ModelInfo(self._catalogued, "the catalogue" if self._catalogued else "", served.serial)

    async def describe(self) -> None:
        with suppress(ModelError):
            await self._look_up()

    async def complete(self, request: Request, on_event: Callable[[StreamEvent], None]) -> Reply:
        attempt = 1
        while True:
            try:
                reply = await self._attempt(request, on_event)
            except Transient as failure:
                seconds = self._timing.pause(failure, attempt)
                on_event(Retrying(str(failure), seconds, attempt))
                await asyncio.sleep(seconds)
                attempt += 1
            else:
                await self._check_window(reply)
                return reply

    async def aclose(self) -> None:
        await self._transport.aclose()

    @property
    def _served(self) -> Served:
        return self._dialect.served

    @property
    def _published(self) -> int | None:
        return self._served.window_under(self._settings.config.context_limit)

    @property
    def _timing(self) -> Patience:
        is_local = self._served.serial or self._endpoint.is_loopback
        return self._patience or (OLLAMA if self._served.api == "ollama" else LOCAL if is_local else HOSTED)

    def _adopt(self, served: Served) -> None:
        self._dialect = _DIALECTS[served.api](self._endpoint, served)
        self._learnt, self._learnt_from = self._limits.recall(served), "an overflow error"

    async def _look_up(self) -> None:
        async with self._describing:
            try:
                if self._look_ups_left:
                    self._adopt(await self._survey.model(*self._names))
                    self._look_ups_left = 0
            finally:
                served = self._served
                if not (served.window or served.serial or self._catalogued) and catalogue.may_know(self.ref):
                    self._catalogued = await asyncio.to_thread(catalogue.window, self.ref)

    async def _attempt(self, request: Request, on_event: Callable[[StreamEvent], None]) -> Reply:
        """Send the request, and again at once for as long as a refusal shows how to write it differently."""
        await (self.describe() if self._served.name else self._look_up())
        request = replace(request, messages=sendable(request.messages, self.ref))
        cap = self._cap(request.room)
        dialect, quirks = self._dialect, set(self._dialect.quirks)
        body = dialect.body(request, cap, self._published)
        while True:
            draft = Draft(request, on_event)
            try:
                return await self._send(dialect, body, draft)
            except Complaint as complaint:
                images = any(not isinstance(m, AssistantMessage) and m.images for m in request.messages)
                error = classify(complaint, self._endpoint, sent_images=images)
                self._learn(error, complaint)
            cap = error.cap if isinstance(error, ReplyWontFit) else cap
            refused, body = body, dialect.body(request, cap, self._published)
            if draft.size or body == refused:
                dialect.quirks = quirks  # they did not help
                raise error

    def _cap(self, room: int | None) -> int | None:
        """None wherever that is safe: `room` is an estimate, and a cap would overrule the server's own."""
        if room and (self._served.rolls or self._sum_must_fit):
            return max(1, min(room, self._served.max_output or room))
        return None

    async def _send(self, dialect: Dialect, body: Json, draft: Draft) -> Reply:
        reader = dialect.reader(draft)
        await receive(self._transport.stream(dialect.path, body), reader, self._timing, self._endpoint.name)
        self._look_ups_left = max(0, self._look_ups_left - 1)
        return draft.reply(self.ref, reader.kept(), bound=reader.bound)

    def _learn(self, error: ModelError, complaint: Complaint) -> None:
        if isinstance(error, Overflow):
            self._sum_must_fit |= isinstance(error, ReplyWontFit)
            if error.limit and error.limit >= SMALLEST_WINDOW and error.limit != self.info.window:
                self._correct(error.limit)
        elif type(error) in (ModelError, Transient) and complaint.status in (400, 422, 500):
            self._dialect.adapt(complaint.text)

    def _correct(self, limit: int | None) -> None:
        self._learnt, self._learnt_from = limit, "an overflow error"
        self._limits.remember(self._served, limit)

    async def _check_window(self, reply: Reply) -> None:
        """A reply can disprove a learnt limit, and it leaves a local model loaded, with its true window on show."""
        if self._learnt and reply.usage and reply.usage.input > self._learnt:
            self._correct(None)
        if self._served.unloaded:
            self._dialect.served = replace(self._served, unloaded=False)
            with suppress(ModelError):
                window = await self._survey.loaded_window(self._served)
                if window and window < (self._published or window + 1):
                    self._learnt, self._learnt_from = window, "the server"
