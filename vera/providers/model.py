"""A model on a server: one reply, with all the retries that could help."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from vera.config.schema import Api
from vera.config.settings import Settings
from vera.errors import ModelError, Overflow
from vera.messages.chat import AssistantMessage, ModelInfo, Reply, Request, Retrying, StreamEvent
from vera.providers.apis.anthropic import Anthropic
from vera.providers.apis.base import Dialect
from vera.providers.apis.ollama import Ollama
from vera.providers.apis.openai_chat import Chat
from vera.providers.apis.openai_responses import Responses
from vera.providers.draft import Draft
from vera.providers.endpoints import Endpoint
from vera.providers.failures import Complaint, ReplyWontFit, classify
from vera.providers.history import sendable
from vera.providers.patience import HOSTED, LOCAL, OLLAMA, Patience, Transient
from vera.providers.profile import Profile
from vera.providers.receive import receive
from vera.providers.transport import Transport

_DIALECTS: dict[Api, type[Dialect]] = {
    "openai-chat": Chat,
    "openai-responses": Responses,
    "anthropic": Anthropic,
    "ollama": Ollama,
}


class RemoteModel:
    def __init__(
        self, settings: Settings, endpoint: Endpoint, name: str, whole_name: str = "", patience: Patience | None = None
    ) -> None:
        self._endpoint, self._given_patience = endpoint, patience
        self._transport = Transport(endpoint)
        self._profile = Profile(settings, self._transport, name, whole_name, (patience or HOSTED).look_up)
        self._dialect: Dialect | None = None
        self._sum_must_fit = False

    @property
    def ref(self) -> str:
        return self._profile.ref

    @property
    def info(self) -> ModelInfo:
        return self._profile.info

    async def describe(self) -> None:
        with suppress(ModelError):
            await self._profile.look_up()

    async def complete(self, request: Request, on_event: Callable[[StreamEvent], None]) -> Reply:
        failures: Counter[int] = Counter()  # by kind, so that rate limits do not use up the tries for a stall
        while True:
            try:
                reply = await self._attempt(request, on_event)
            except Transient as failure:
                failures[failure.attempts] += 1
                seconds = self._patience.pause(failure, failures[failure.attempts])
                on_event(Retrying(str(failure), seconds, failures.total()))
                await asyncio.sleep(seconds)
            else:
                await self._profile.note_reply(reply.usage)
                return reply

    async def aclose(self) -> None:
        await self._transport.aclose()

    @property
    def _patience(self) -> Patience:
        served = self._profile.served
        usual = OLLAMA if served.api == "ollama" else LOCAL if served.serial or self._endpoint.is_loopback else HOSTED
        return self._given_patience or usual

    async def _attempt(self, request: Request, on_event: Callable[[StreamEvent], None]) -> Reply:
        """Send the request, and again at once for as long as a refusal shows how to write it differently."""
        dialect = await self._current_dialect()
        request = replace(request, messages=sendable(request.messages, self.ref))
        cap, quirks = self._cap(request.room), set(dialect.quirks)
        body = dialect.body(request, cap, self._profile.published)
        while True:
            reader = dialect.reader(Draft(request, on_event))
            try:
                await receive(self._transport.stream(dialect.path, body), reader, self._patience, self._endpoint.name)
                return reader.draft.reply(self.ref, reader.kept(), bound=reader.bound)
            except Complaint as complaint:
                error = self._learn_from(complaint, dialect, request)
            cap = error.cap if isinstance(error, ReplyWontFit) else cap
            refused, body = body, dialect.body(request, cap, self._profile.published)
            if reader.draft.size or body == refused:
                dialect.quirks = quirks  # they did not help
                raise error

    async def _current_dialect(self) -> Dialect:
        await self._profile.look_up()
        served = self._profile.served
        if self._dialect is None or self._dialect.served is not served:
            self._dialect = _DIALECTS[served.api](self._endpoint, served)
        return self._dialect

    def _cap(self, room: int | None) -> int | None:
        """None wherever that is safe: `room` is an estimate, and a cap would overrule the server's own."""
        served = self._profile.served
        return min(room, served.max_output or room) if room and (served.rolls or self._sum_must_fit) else None

    def _learn_from(self, complaint: Complaint, dialect: Dialect, request: Request) -> ModelError:
        images = any(not isinstance(message, AssistantMessage) and message.images for message in request.messages)
        error = classify(complaint, self._endpoint, sent_images=images)
        if isinstance(error, Overflow):
            self._sum_must_fit |= isinstance(error, ReplyWontFit)
            self._profile.correct(error.limit or 0)
        elif type(error) in (ModelError, Transient) and complaint.status in (400, 422, 500):
            dialect.adapt(complaint.text, request)
        return error
