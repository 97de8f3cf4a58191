"""OpenAI's Responses API, used without server-side state."""

from collections.abc import Iterator
from typing import Any, ClassVar

from vera.messages.chat import AssistantMessage, Message, Request, ToolCall, ToolMessage
from vera.providers.apis.base import Dialect, Json, Reader, function, openai_usage, present
from vera.providers.draft import CallDraft, Draft
from vera.providers.failures import Complaint
from vera.providers.history import data_url, laid_out, wire_id
from vera.providers.transport import DONE

SMALLEST_CAP = 16


class ResponsesReader(Reader):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._calls: dict[object, CallDraft] = {}  # by output index
        self._layout: list[Json] = []
        self._placed = 0  # characters of text that the layout covers

    def read(self, event: Any) -> None:
        if event == DONE:
            return
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.draft.say(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.draft.think(event["delta"])
            case "reasoning_summary_part.added" if self.draft.reasoning.length:
                self.draft.think("\n\n")
            case "output_item.added" if event["item"]["type"] == "function_call":
                item = event["item"]
                self._calls[event.get("output_index")] = self.draft.call(item.get("call_id"), item.get("name"))
            case "function_call_arguments.delta":
                self.draft.argue(self._calls[event.get("output_index")], event["delta"])
            case "output_item.done":
                self._close(event["item"], event.get("output_index"))
            case "completed" | "incomplete":
                self._end(event["response"])
            case "failed":
                raise Complaint(event["response"].get("error") or "the response failed")
            case kind if kind == "error" or event.get("error"):
                raise Complaint(event)

    def _close(self, item: Json, index: object) -> None:
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            fields = {key: item[key] for key in ("type", "id", "encrypted_content")}
            self._layout.append({"fields": fields | {"summary": []}})
        elif item["type"] == "message":
            if self.draft.text.length == self._placed:
                self.draft.say("".join(part.get("text", "") for part in item.get("content") or ()))
            fields = present(id=item.get("id"), phase=item.get("phase"))
            self._layout.append({"text": self.draft.text.length - self._placed, "fields": fields})
            self._placed = self.draft.text.length
        elif item["type"] == "function_call":
            call = self._calls.get(index) or self.draft.call(item.get("call_id"), item.get("name"))
            # llama.cpp gives no index, so the open call may be a later one than this.
            if not call.arguments.length:
                self.draft.argue(call, item.get("arguments"))
            self._layout.append({"call": True, "fields": present(id=item.get("id"))})

    def _end(self, response: Json) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.draft.finish = "refused" if reason == "content_filter" else "length" if reason else "stop"
        self.draft.usage = openai_usage(response.get("usage") or {}, "input_tokens", "output_tokens")

    def kept(self) -> Json:
        if not any("encrypted_content" in slot["fields"] for slot in self._layout):
            for slot in self._layout:
                slot["fields"].pop("id", None)  # an id only ties an item to the reasoning before it
        return present(layout=any(slot["fields"] for slot in self._layout) and self._layout)


class Responses(Dialect):
    reader = ResponsesReader
    route = "/responses"
    symptoms: ClassVar = {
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
            prompt_cache_key=request.cache_key[:64],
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
