"""Anthropic's Messages API."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar
from urllib.parse import quote

from msgspec.structs import replace

from vera.config.keys import ANTHROPIC_TOKEN_VARIABLE
from vera.messages.chat import (
    AssistantMessage,
    Finish,
    Message,
    Request,
    ToolCall,
    ToolMessage,
    ToolSpec,
    Usage,
    UserMessage,
)
from vera.providers.apis.base import Dialect, Json, Reader, present
from vera.providers.apis.breakpoints import Breakpoints
from vera.providers.apis.messages import encoded, laid_out, wire_id
from vera.providers.client import DONE, ApiClient
from vera.providers.endpoints import Endpoint, Key
from vera.providers.failures import ErrorResponse, unreadable_call
from vera.providers.replies.builder import CallBuilder, ReplyBuilder, whole_number
from vera.providers.served import Served, by_name, from_entry, value_at

USUAL_CAP = 32_000  # for a model that does not say how much it can write
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384}
_SMALLEST_BUDGET = 1024
_MOST_PAGES = 20
_ABILITIES = {
    "thinking": "thinking",
    "adaptive": "thinking.types.adaptive",
    "disabled": "thinking.types.disabled",
    "between_tools": "thinking.types.between_tools",
    "effort": "effort",
}
_CACHED = {"cache_control": {"type": "ephemeral"}}
_FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refused"}


class AnthropicReader(Reader):
    bound = True

    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._slots: dict[object, Json] = {}  # by block index
        self._calls: dict[object, CallBuilder] = {}
        self._counts: Json = {}

    def read(self, event: Any) -> None:
        if event == DONE:
            return
        match event.get("type"):
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                self._stop(event["delta"])
            case "message_stop":
                self.builder.finish = self.builder.finish or "stop"
            case _ if event.get("error"):
                raise ErrorResponse(event)

    def _stop(self, delta: Json) -> None:
        reason = delta.get("stop_reason")
        if reason == "schema_enforcement_failed":
            raise unreadable_call(reason)
        if reason:
            self.builder.finish = _FINISHES.get(reason, "stop")
            self.builder.refusal = str(value_at(delta, "stop_details.explanation") or "")

    def _start(self, index: object, block: Json) -> None:
        if block["type"] == "tool_use":
            self._slots[index] = {"call": True}
            self._calls[index] = self.builder.start_call(block.get("id"), block.get("name"))
            self.builder.add_arguments(self._calls[index], block.get("input"))
        elif block["type"] == "redacted_thinking":
            self._slots[index] = {"fields": block}
        elif block["type"] in ("text", "thinking"):
            thinking = {"type": "thinking", "thinking": "", "signature": ""}
            self._slots[index] = {"text": 0} if block["type"] == "text" else {"fields": thinking}
            self._extend(index, block)

    def _extend(self, index: object, delta: Json) -> None:
        if (slot := self._slots.get(index)) is None:
            return  # a kind of block that Vera does not use
        if "text" in slot:
            before = self.builder.text.length
            self.builder.add_text(delta.get("text"))
            slot["text"] += self.builder.text.length - before
        elif "call" in slot:
            self.builder.add_arguments(self._calls[index], delta.get("partial_json"))
        else:
            self.builder.add_reasoning(delta.get("thinking"))
            for key in ("thinking", "signature"):
                slot["fields"][key] += delta.get(key) or ""

    def _count(self, counts: Json | None) -> None:
        """Later counts replace earlier ones. `input_tokens` leaves out what the cache read or wrote."""
        self._counts |= present(**counts or {})
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        fresh, cached, written, output = (whole_number(self._counts.get(name)) for name in names)
        if total := fresh + cached + written:
            self.builder.usage = Usage(total, output, cached, written)

    def kept(self) -> Json:
        # Thinking that the output cap cut off has no signature, and would be refused.
        layout = [slot for slot in self._slots.values() if slot.get("fields", {}).get("signature") != ""]
        return present(layout=any("fields" in slot for slot in layout) and layout)


class Anthropic(Dialect):
    summary = "a server with Anthropic's Messages API"
    reader = AnthropicReader
    route = "/messages"
    symptoms: ClassVar = {
        "strict roles": r"roles must alternate",
        "no eager input": r"eager_input_streaming",
        "no disabled": r"thinking\.type\W{1,4}disabled|disabled\W{1,4}(is )?not supported",
        "no between_tools": r"between_tools",
        "no adaptive": r"adaptive",
        "no effort": r"effort|output_config",
        "no thinking": r"thinking(\.type|\"?:)|support thinking|thinking.{0,30}not supported",
        "no cache": r"cache_control",
    }

    def __init__(self, endpoint: Endpoint, served: Served) -> None:
        super().__init__(endpoint, served)
        self.quirks = {f"no {ability}" for ability in served.lacks}
        self._most = served.max_output or USUAL_CAP
        self._breakpoints = Breakpoints()

    @staticmethod
    def headers(key: Key) -> dict[str, str]:
        version = {"anthropic-version": "2023-06-01"}
        if key.value and key.variable != ANTHROPIC_TOKEN_VARIABLE:
            return version | {"x-api-key": key.value}
        return version | Dialect.headers(key)

    @classmethod
    async def models(cls, client: ApiClient) -> list[Served]:
        entries: Json = {}
        after = ""
        for _ in range(_MOST_PAGES):
            page = await client.page(f"{_prefix(client.endpoint)}/models?limit=1000{after}")
            listed = by_name(page, "data", "id")
            entries |= listed
            if not (listed and value_at(page, "has_more")):
                break
            after = f"&after_id={quote(list(listed)[-1])}"
        return [_served(name, entry) for name, entry in entries.items()]

    @classmethod
    async def alias(cls, client: ApiClient, name: str, listed: Collection[str]) -> Served | None:
        entry = await client.page(f"{_prefix(client.endpoint)}/models/{quote(name)}")
        return _served(name, entry) if isinstance(entry, dict) else None

    @property
    def path(self) -> str:
        return _prefix(self.endpoint) + self.route

    def adapt(self, complaint: str, request: Request) -> None:
        if most := re.search(r"max_tokens: \d+ > (\d+)", complaint):
            self._most = int(most[1])
        else:
            super().adapt(complaint, request)

    def body(self, request: Request, cap: int | None, window: int | None) -> Json:
        cap = min(self._most, cap or request.room or self._most)
        caching = "no cache" not in self.quirks
        return {"model": self.served.name, "max_tokens": cap, "stream": True} | present(
            system=request.system and [{"type": "text", "text": request.system, **(_CACHED if caching else {})}],
            tools=list(map(self._tool, request.tools)),
            messages=self._turns(request, self._breakpoints.place(request) if caching else set()),
            **self._thinking(request, cap),
        )

    def _tool(self, tool: ToolSpec) -> Json:
        # Without eager streaming, a long call arrives only once all of it has been written.
        eager = present(eager_input_streaming="no eager input" not in self.quirks)
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters, **eager}

    def _turns(self, request: Request, marks: set[int]) -> list[Json]:
        turns: list[Json] = []
        apart = len(request.messages) - 1 if request.aside and "strict roles" not in self.quirks else None
        for at, message in enumerate(request.messages):
            role, blocks = "assistant" if isinstance(message, AssistantMessage) else "user", list(_blocks(message))
            if at in marks and "thinking" not in blocks[-1]["type"]:
                blocks[-1] = blocks[-1] | _CACHED
            if turns and turns[-1]["role"] == role and at != apart:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
        return turns

    def _thinking(self, request: Request, cap: int) -> Json:
        effort, always_thinks = request.effort, "no disabled" in self.quirks
        # A model that always thinks writes its remarks between calls as thinking, which is empty unless asked for.
        if "no thinking" in self.quirks or not (effort or always_thinks):
            return {}
        if effort == "off":
            if not always_thinks:
                return {"thinking": {"type": "disabled"}}
            if "no between_tools" not in self.quirks:
                return {"thinking": {"type": "between_tools"}}
            effort = "low"
        if "no adaptive" not in self.quirks:
            level = effort and "no effort" not in self.quirks and {"effort": effort}
            return present(thinking={"type": "adaptive", "display": "summarized"}, output_config=level)
        if not effort:
            return {}
        budget = min(_BUDGETS[effort], cap // 2)
        allowed = budget >= _SMALLEST_BUDGET and not _loop_lacks_thinking(request.messages)
        return present(thinking=allowed and {"type": "enabled", "budget_tokens": budget})


def _prefix(endpoint: Endpoint) -> str:
    """Its SDKs add /v1 to any address, so people give addresses without it."""
    return endpoint.path.removesuffix("/v1") + "/v1"


def _served(name: str, entry: Any) -> Served:
    lacks = (key for key, path in _ABILITIES.items() if value_at(entry, f"capabilities.{path}.supported") is False)
    return replace(from_entry(name, "anthropic", entry), lacks=frozenset(lacks))


def _loop_lacks_thinking(messages: Sequence[Message]) -> bool:
    """With a thinking budget, an open tool loop must start with its thinking block, which a compaction removes."""
    first = None
    for message in reversed(messages):
        if isinstance(message, AssistantMessage):
            if not message.calls:
                break
            first = message
        elif isinstance(message, UserMessage) and first:
            break
    return first is not None and first.replay is None


def _blocks(message: Message) -> Iterator[Json]:
    if isinstance(message, AssistantMessage):
        for part, fields in laid_out(message):
            if isinstance(part, ToolCall):
                yield {"type": "tool_use", "id": wire_id(part.id), "name": part.name, "input": part.parsed() or {}}
            else:
                yield fields if part is None else {"type": "text", "text": part}
        return
    content: list[Json] = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": encoded(image)}}
        for image in message.images
    ]
    content.append({"type": "text", "text": message.text})
    if isinstance(message, ToolMessage):
        result = {"type": "tool_result", "tool_use_id": wire_id(message.call_id)}
        yield result | present(content=content if message.images else message.text, is_error=message.is_error)
    else:
        yield from content
