"""OpenAI's Responses API, used without server-side state."""

from collections.abc import Iterator
from typing import Any, ClassVar

from vera.messages.chat import AssistantMessage, Message, Request, ToolCall, ToolMessage
from vera.providers.apis.base import Dialect, Json, Reader, function, openai_usage, present
from vera.providers.apis.messages import data_url, laid_out, wire_id
from vera.providers.client import DONE
from vera.providers.failures import ErrorResponse
from vera.providers.replies.builder import CallBuilder, ReplyBuilder

SMALLEST_CAP = 16


class ResponsesReader(Reader):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._calls: dict[object, CallBuilder] = {}  # by output index
        self._layout: list[Json] = []
        self._placed = 0  # characters of text that the layout covers
        self._is_refusal = False
        self._has_streamed_text = False  # of the open message

    def read(self, event: Any) -> None:
        if event == DONE:
            return
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta":
                self._has_streamed_text = True
                self.builder.add_text(event["delta"])
            case "refusal.delta":
                self._is_refusal = True
                self.builder.add_text(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.builder.add_reasoning(event["delta"])
            case "reasoning_summary_part.added" if self.builder.reasoning.length:
                self.builder.add_reasoning("\n\n")
            case "output_item.added" if event["item"]["type"] == "function_call":
                item = event["item"]
                self._calls[event.get("output_index")] = self.builder.start_call(item.get("call_id"), item.get("name"))
            case "function_call_arguments.delta":
                self.builder.add_arguments(self._calls[event.get("output_index")], event["delta"])
            case "output_item.done":
                self._close(event["item"], event.get("output_index"))
            case "completed" | "incomplete":
                self._end(event["response"])
            case "failed":
                raise ErrorResponse(event["response"].get("error") or "the response failed")
            case kind if kind == "error" or event.get("error"):
                raise ErrorResponse(event)

    def _close(self, item: Json, index: object) -> None:
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            fields = {key: item[key] for key in ("type", "id", "encrypted_content")}
            self._layout.append({"fields": fields | {"summary": []}})
        elif item["type"] == "message":
            self._is_refusal |= any(part.get("type") == "refusal" for part in item.get("content") or ())
            if not self._has_streamed_text:
                self.builder.add_text("".join(part.get("text", "") for part in item.get("content") or ()))
            fields = present(id=item.get("id"), phase=item.get("phase"))
            self._layout.append({"text": self.builder.text.length - self._placed, "fields": fields})
            self._placed, self._has_streamed_text = self.builder.text.length, False
        elif item["type"] == "function_call":
            call = self._calls.get(index) or self.builder.start_call(item.get("call_id"), item.get("name"))
            # llama.cpp gives no index, so the open call may be a later one than this.
            if not call.arguments.length:
                self.builder.add_arguments(call, item.get("arguments"))
            self._layout.append({"call": True, "fields": present(id=item.get("id"))})

    def _end(self, response: Json) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter" or self._is_refusal:
            self.builder.finish = "refused"
        else:
            self.builder.finish = "length" if reason else "stop"
        self.builder.usage = openai_usage(response.get("usage") or {}, "input_tokens", "output_tokens")

    def kept(self) -> Json:
        if not any("encrypted_content" in slot["fields"] for slot in self._layout):
            for slot in self._layout:
                slot["fields"].pop("id", None)  # an id only ties an item to the reasoning before it
        return present(layout=any(slot["fields"] for slot in self._layout) and self._layout)


class Responses(Dialect):
    summary = "a server with OpenAI's Responses API"
    reader = ResponsesReader
    route = "/responses"
    symptoms: ClassVar = {
        "no cache key": r"prompt_cache_key",
        "no summary": r"reasoning\.summary|reasoning summaries",
        "no {effort} effort": r"reasoning\.effort|unsupported value: '(none|low|medium|high)'",
        "no reasoning": r"encrypted content is not supported|parameter: 'reasoning'",
    }

    def body(self, request: Request, cap: int | None, window: int | None) -> Json:
        effort = self.openai_effort(request)
        reasoning = present(effort=effort, summary=effort != "none" and "no summary" not in self.quirks and "auto")
        reasons = "no reasoning" not in self.quirks
        return {"model": self.served.name, "stream": True, "store": False} | present(
            instructions=request.system,
            # Strict mode, the default here, would make every optional parameter required.
            tools=[{"type": "function", **function(tool), "strict": False} for tool in request.tools],
            input=[item for message in request.messages for item in _items(message)],
            include=reasons and ["reasoning.encrypted_content"],
            reasoning=reasons and reasoning,
            prompt_cache_key="no cache key" not in self.quirks and request.cache_key[:64],
            max_output_tokens=cap and max(cap, SMALLEST_CAP),
        )


def _items(message: Message) -> Iterator[Json]:
    if isinstance(message, AssistantMessage):
        yield from _output_items(message)
        return
    images = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images]
    content = [{"type": "input_text", "text": message.text}, *images] if images else message.text
    if isinstance(message, ToolMessage):
        yield {"type": "function_call_output", "call_id": wire_id(message.call_id), "output": content}
    else:
        yield {"type": "message", "role": "user", "content": content}


def _output_items(message: AssistantMessage) -> Iterator[Json]:
    reasoning: list[Json] = []  # valid only together with the item that followed it
    for part, fields in laid_out(message):
        if part is None:
            reasoning.append(fields)
            continue
        yield from reasoning
        reasoning.clear()
        if isinstance(part, ToolCall):
            named = {"call_id": wire_id(part.id), "name": part.name, "arguments": part.arguments}
            yield {"type": "function_call", **named, **fields}
        elif "id" in fields:
            content = [{"type": "output_text", "text": part, "annotations": []}]
            yield {"type": "message", "role": "assistant", "status": "completed", "content": content, **fields}
        else:
            yield {"type": "message", "role": "assistant", "content": part, **fields}
