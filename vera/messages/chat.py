"""Requests and replies, in a form that belongs to no API."""

import json
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

TRIMMABLE_TOKENS = 100  # from about this size a trim may replace a result or a call's arguments, and so spoil a cache


class Image(Struct, frozen=True):
    """A picture stored once in the conversation's folder."""

    path: str
    media_type: str
    width: int
    height: int
    size: int


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # JSON as the model wrote it; in a Request it is always a valid object

    def parsed(self) -> dict[str, Any] | None:
        """The arguments, or None if they are not a JSON object."""
        try:
            value = json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def with_arguments(self, **changes: Any) -> "ToolCall":
        return ToolCall(self.id, self.name, json.dumps((self.parsed() or {}) | changes, ensure_ascii=False))


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Replay(Struct, frozen=True):
    """Reasoning or signatures that a provider wants back. Only the model named by `origin` is sent it."""

    origin: str
    data: dict[str, Any]
    bound: bool = False  # valid only while everything before it is unchanged, so any edit drops it


class UserMessage(Struct, frozen=True):
    text: str
    images: tuple[Image, ...] = ()


class AssistantMessage(Struct, frozen=True):
    text: str
    calls: tuple[ToolCall, ...] = ()
    replay: Replay | None = None


class ToolMessage(Struct, frozen=True):
    call_id: str
    name: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


Message = UserMessage | AssistantMessage | ToolMessage


class Constraint(Struct, frozen=True):
    """What the server must hold a reply to: one call of one of `tools`, or an answer if that is allowed.

    With no tools the reply is free text, though still written with no sampling.
    """

    tools: tuple[ToolSpec, ...]
    may_answer: bool


class Request(Struct, frozen=True):
    """Starts with a user message and pairs every call. Two user messages may follow each other, or a result."""

    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    room: int | None = None  # tokens left in the window for the reply; None if the window is unknown
    cache_key: str = ""
    effort: str | None = None
    aside: bool = False  # a summary request: no later request will share its last message
    constraint: Constraint | None = None  # only for a model whose `info.can_constrain`


class Usage(Struct, frozen=True):
    input: int = 0  # all input tokens, cached ones included
    output: int = 0  # reasoning included
    cached: int | None = None  # None if the server does not say
    cache_written: int = 0
    cost: float | None = None  # dollars; providers set it only when the server states it
    cost_estimated: bool = False


Finish = Literal["stop", "length", "refused"]


class Reply(Struct, frozen=True):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()  # ids are unique within the conversation
    reasoning: str = ""
    replay: Replay | None = None
    finish: Finish = "stop"
    usage: Usage | None = None
    refusal: str = ""  # for the user, when the finish is "refused"; such a reply has no calls
    recovered: bool = False  # its calls were left in its text, and Vera read them from there
    repeated: bool = False  # Vera stopped it for repeating itself; the finish is then "length"
    undercounted: bool = False  # the request grew and the server's count did not, so it may be dropping messages


class TextDelta(Struct, frozen=True):
    text: str


class ReasoningDelta(Struct, frozen=True):
    text: str


class CallProgress(Struct, frozen=True):
    """The model is writing the arguments of a call."""

    name: str
    characters: int


class Retrying(Struct, frozen=True):
    """The attempt failed and whatever it streamed is void; the next starts in `seconds`."""

    reason: str
    seconds: float
    attempt: int


StreamEvent = TextDelta | ReasoningDelta | CallProgress | Retrying
OnEvent = Callable[[StreamEvent], None]


class ModelInfo(Struct, frozen=True):
    window: int | None = None
    source: str = ""  # "the server", "the catalogue" or "an overflow error"
    serial: bool = False  # the server runs one request at a time
    can_constrain: bool = False  # the server can hold a reply to a schema
    listed_instead: tuple[str, ...] = ()  # the server's models, nearest name first, if this is not one of them


class Model(Protocol):
    @property
    def ref(self) -> str:
        """PROVIDER/NAME."""

    @property
    def info(self) -> ModelInfo:
        """What is known so far. `describe` fills it in, and an overflow error that names a limit corrects it."""

    async def describe(self) -> None:
        """Look the model up. Free once it has succeeded, and never raises."""

    async def complete(self, request: Request, on_event: OnEvent) -> Reply:
        """One whole reply, or ModelError. Cancelling closes the connection."""

    async def aclose(self) -> None: ...
