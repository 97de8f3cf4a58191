"""Anthropic's Messages API."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from vera.messages.chat import AssistantMessage, Finish, Message, Request, ToolCall, ToolMessage, Usage, UserMessage
from vera.providers.apis.base import Dialect, Json, Reader, present
from vera.providers.apis.breakpoints import Breakpoints
from vera.providers.draft import CallDraft, Draft, whole_number
from vera.providers.endpoints import Endpoint
from vera.providers.failures import Complaint
from vera.providers.history import encoded, laid_out, wire_id
from vera.providers.survey import Served
from vera.providers.transport import DONE

USUAL_CAP = 32_000  # for a model that does not say how much it can write
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384}
_SMALLEST_BUDGET = 1024
_CACHED = {"cache_control": {"type": "ephemeral"}}
_FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refused"}


class AnthropicReader(Reader):
    bound = True

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._slots: dict[object, Json] = {}  # by block index
        self._calls: dict[object, CallDraft] = {}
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
                if reason := event["delta"].get("stop_reason"):
                    self.draft.finish = _FINISHES.get(reason, "stop")
            case "message_stop":
                self.draft.finish = self.draft.finish or "stop"
            case _ if event.get("error"):
                raise Complaint(event)

    def _start(self, index: object, block: Json) -> None:
        if block["type"] == "tool_use":
            self._slots[index] = {"call": True}
            self._calls[index] = self.draft.call(block.get("id"), block.get("name"))
            self.draft.argue(self._calls[index], block.get("input"))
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
            before = self.draft.text.length
            self.draft.say(delta.get("text"))
            slot["text"] += self.draft.text.length - before
        elif "call" in slot:
            self.draft.argue(self._calls[index], delta.get("partial_json"))
        else:
            self.draft.think(delta.get("thinking"))
            for key in ("thinking", "signature"):
                slot["fields"][key] += delta.get(key) or ""

    def _count(self, counts: Json | None) -> None:
        """Later counts replace earlier ones. `input_tokens` leaves out what the cache read or wrote."""
        self._counts |= present(**counts or {})
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        fresh, cached, written, output = (whole_number(self._counts.get(name)) for name in names)
        if total := fresh + cached + written:
            self.draft.usage = Usage(total, output, cached, written)

    def kept(self) -> Json:
        # Thinking that the output cap cut off has no signature, and would be refused.
        layout = [slot for slot in self._slots.values() if slot.get("fields", {}).get("signature") != ""]
        return present(layout=any("fields" in slot for slot in layout) and layout)


class Anthropic(Dialect):
    reader = AnthropicReader
    route = "/messages"
    symptoms: ClassVar = {
        "strict roles": r"roles must alternate",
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
            tools=[{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools],
            messages=self._turns(request, self._breakpoints.place(request) if caching else set()),
            **self._thinking(request, cap),
        )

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
        effort = request.effort
        if not effort or "no thinking" in self.quirks:
            return {}
        if effort == "off":
            return present(thinking="no disabled" not in self.quirks and {"type": "disabled"})
        if "no adaptive" not in self.quirks:
            level = "no effort" not in self.quirks and {"effort": effort}
            return present(thinking={"type": "adaptive", "display": "summarized"}, output_config=level)
        budget = min(_BUDGETS[effort], cap // 2)
        allowed = budget >= _SMALLEST_BUDGET and not _loop_lacks_thinking(request.messages)
        return present(thinking=allowed and {"type": "enabled", "budget_tokens": budget})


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
