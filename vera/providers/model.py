"""A model on a server: one reply, with all the retries that could help."""

import asyncio
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from vera.config.settings import Settings
from vera.errors import ModelError, Overflow
from vera.messages.chat import AssistantMessage, Image, ModelInfo, OnEvent, Reply, Request, Retrying, Usage
from vera.network import is_loopback
from vera.providers.apis.base import Dialect, Json
from vera.providers.apis.messages import sendable
from vera.providers.apis.registry import DIALECTS
from vera.providers.client import ApiClient
from vera.providers.endpoints import Endpoint
from vera.providers.failures import CapTooCostly, ErrorResponse, ReplyWontFit, Unexplained, classify
from vera.providers.profile import Profile
from vera.providers.replies.builder import ReplyBuilder
from vera.providers.replies.constrained import as_plain_chat, reply_schema
from vera.providers.replies.receive import receive
from vera.providers.timeouts import HOSTED, LOCAL, Timeouts, Transient
from vera.providers.undercount import is_undercounted


class RemoteModel:
    def __init__(
        self, settings: Settings, endpoint: Endpoint, name: str, whole_name: str = "", timeouts: Timeouts | None = None
    ) -> None:
        self._endpoint, self._given_timeouts = endpoint, timeouts
        self._client = ApiClient(endpoint, DIALECTS[endpoint.api].headers, (timeouts or HOSTED).look_up)
        self._profile = Profile(settings, self._client, name, whole_name)
        self._dialect: Dialect | None = None
        self._sum_must_fit = False
        self._accepted_images: set[Image] = set()
        self._refused_images: set[Image] = set()
        self._last_counted: tuple[Request, Usage] | None = None

    @property
    def ref(self) -> str:
        return self._profile.ref

    @property
    def info(self) -> ModelInfo:
        return self._profile.info

    async def describe(self) -> None:
        with suppress(ModelError):
            await self._profile.look_up()

    async def complete(self, request: Request, on_event: OnEvent) -> Reply:
        new_images = _images(request) - self._accepted_images - self._refused_images
        try:
            reply = await self._with_retries(request, on_event, self._refused_images)
            self._accepted_images |= new_images
        except Unexplained as error:
            if not new_images:
                raise
            # A refusal that an image caused need not mention one, and would meet every later request too.
            on_event(Retrying(f"Leaving out the new images, because {error}", 0, 1))
            reply = await self._with_retries(request, on_event, self._refused_images | new_images)
            self._refused_images |= new_images
        await self._profile.note_reply(reply.usage)
        return self._checked_for_undercount(request, reply)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _with_retries(self, request: Request, on_event: OnEvent, left_out: set[Image]) -> Reply:
        failures: Counter[int] = Counter()  # by kind, so that rate limits do not use up the tries for a stall
        while True:
            try:
                return await self._attempt(request, on_event, left_out)
            except Transient as failure:
                failures[failure.attempts] += 1
                seconds = self._timeouts.pause(failure, failures[failure.attempts])
                on_event(Retrying(str(failure), seconds, failures.total()))
                await asyncio.sleep(seconds)

    def _checked_for_undercount(self, request: Request, reply: Reply) -> Reply:
        if request.aside or not reply.usage:
            return reply
        before, self._last_counted = self._last_counted, (request, reply.usage)
        return replace(reply, undercounted=bool(before and is_undercounted(*before, request, reply.usage)))

    @property
    def _timeouts(self) -> Timeouts:
        served = self._profile.served
        is_local = served.serial or is_loopback(self._endpoint.origin)
        return self._given_timeouts or DIALECTS[served.api].timeouts or (LOCAL if is_local else HOSTED)

    async def _attempt(self, request: Request, on_event: OnEvent, left_out: set[Image]) -> Reply:
        """Send the request, and again at once for as long as a refusal shows how to write it differently."""
        dialect = await self._current_dialect()
        request = replace(request, messages=sendable(request.messages, self.ref, left_out))
        cap, quirks = self._cap(request.room), set(dialect.quirks)
        body = self._body(dialect, request, cap)
        while True:
            reader = dialect.reader(ReplyBuilder(request, on_event))
            try:
                stream = self._client.stream(dialect.path, body, dialect.framing)
                await receive(stream, reader, self._timeouts, self._endpoint.name)
                return reader.builder.reply(self.ref, reader.kept(), bound=reader.bound)
            except ErrorResponse as response:
                error = self._learn_from(response, dialect, request)
            cap = error.cap if isinstance(error, ReplyWontFit | CapTooCostly) else cap
            refused, body = body, self._body(dialect, request, cap)
            if reader.builder.size or body == refused:
                dialect.quirks = quirks  # they did not help
                raise error

    def _body(self, dialect: Dialect, request: Request, cap: int | None) -> Json:
        if not request.constraint:
            return dialect.body(request, cap, self._profile.published)
        body = dialect.body(as_plain_chat(request), cap, self._profile.published)
        return dialect.constrained(body, reply_schema(request.constraint))

    async def _current_dialect(self) -> Dialect:
        await self._profile.look_up()
        served = self._profile.served
        if self._dialect is None or self._dialect.served is not served:
            self._dialect = DIALECTS[served.api](self._endpoint, served)
        return self._dialect

    def _cap(self, room: int | None) -> int | None:
        """None wherever that is safe: `room` is an estimate, and a cap would overrule the server's own."""
        served = self._profile.served
        return min(room, served.max_output or room) if room and (served.rolls or self._sum_must_fit) else None

    def _learn_from(self, response: ErrorResponse, dialect: Dialect, request: Request) -> ModelError:
        error = classify(response, self._endpoint, sent_images=bool(_images(request)))
        if isinstance(error, Overflow):
            self._sum_must_fit |= isinstance(error, ReplyWontFit)
            self._profile.correct(error.limit or 0)
        elif isinstance(error, Unexplained | Transient) and response.status in (400, 422, 500):
            dialect.adapt(response.text, request)
        return error


def _images(request: Request) -> set[Image]:
    return {image for m in request.messages if not isinstance(m, AssistantMessage) for image in m.images}
