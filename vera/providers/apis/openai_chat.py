"""Chat Completions, as OpenAI and the many servers that imitate it speak it."""

import re
from typing import Any, ClassVar

from msgspec.structs import replace

from vera.messages.chat import AssistantMessage, Message, Request, ToolMessage, UserMessage
from vera.providers.apis.base import Dialect, Json, Reader, function, openai_usage, present
from vera.providers.apis.breakpoints import Breakpoints
from vera.providers.apis.messages import bridged, data_url, images_after_results, wire_id
from vera.providers.client import DONE
from vera.providers.endpoints import Endpoint
from vera.providers.failures import ErrorResponse, unreadable_call
from vera.providers.replies.builder import CallBuilder, ReplyBuilder, mended, whole_number
from vera.providers.served import Served

_CUT_OFF = ("length", "model_length", "max_tokens")
# Gemini adds its own reason, as in "content_filter: RECITATION", and gateways pass that on in several forms.
_FILTERED = re.compile(r"content_filter|refusal|safety|recitation|prohibited_content|blocklist|spii")
_MALFORMED = re.compile(r"function_call_filter|malformed_function_call|unexpected_tool_call")
_CLAUDE = re.compile(r"claude|anthropic[/.]|\b(opus|sonnet|haiku|fable)\b", re.IGNORECASE)
_OUTPUT_RANGE = re.compile(r"range of max_tokens is \[1, (\d+)\]")
_ASKED_CAP = 64 * 1024  # for a server whose default cap is far under what its models can write
_FAILED = ("error", "insufficient_system_resource", "aborted")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_ANY_ID, _SHORT_ID = re.compile(r"[\w.:-]{1,40}", re.ASCII), re.compile(r"[a-zA-Z0-9]{9}")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_KNOWN_QUIRKS = {
    "other cap field": ("openai", "azure", "groq"),
    "no stream options": ("mistral",),
    "short ids": ("mistral",),
    "strict roles": ("mistral",),
    "always reasoning": ("deepseek",),
    "no reasoning": ("groq",),
    "always signed": ("gemini",),
}


class ChatReader(Reader):
    def __init__(self, builder: ReplyBuilder) -> None:
        super().__init__(builder)
        self._open: dict[object, tuple[object, CallBuilder]] = {}  # by index: the id as given, and the call
        self._reasoning_field = ""
        self._details: list[Json] = []
        self._signatures: Json = {}
        self._is_refusal = False

    def read(self, event: Any) -> None:
        if event == DONE:
            # Some servers give no finish reason; a call that is cut short shows a stream that broke upstream.
            if not self.builder.finish and all(call.parsed() is not None for call in self.builder.tool_calls()):
                self._finish("stop", {})
            return
        groq = event.get("x_groq") or {}
        if event.get("error") or groq.get("error") or event.get("object") == "error":
            raise ErrorResponse(groq if groq.get("error") else event)
        for choice in (event.get("choices") or ())[:1]:
            self._read_delta(choice.get("delta") or choice.get("message") or {})
            if reason := choice.get("finish_reason"):
                self._finish(reason, choice)
        if counts := event.get("usage") or groq.get("usage"):
            self.builder.usage = openai_usage(counts, "prompt_tokens", "completion_tokens")
        if (timings := event.get("timings")) and self.builder.usage and self.builder.usage.cached is None:
            self.builder.usage = replace(self.builder.usage, cached=whole_number(timings.get("cache_n")))

    def _finish(self, reason: str, choice: Json) -> None:
        reasons = f"{reason} {choice.get('native_finish_reason') or ''}".strip()
        if _MALFORMED.search(reasons.lower()):
            raise unreadable_call(reasons)
        if _FILTERED.search(reasons.lower()) or self._is_refusal:
            self.builder.finish = "refused"
            self.builder.refusal = "" if self._is_refusal else f"the reply ended with {reasons}"
        elif reason in _FAILED:
            raise ErrorResponse(choice.get("error") or f"the reply ended with {reason}")
        else:
            self.builder.finish = "length" if reason in _CUT_OFF else "stop"

    def _read_delta(self, delta: Json) -> None:
        for name in _REASONING_FIELDS:
            if delta.get(name):  # only the first: some servers send the same text twice
                self._reasoning_field = name
                self.builder.add_reasoning(delta[name])
                break
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        if refusal := delta.get("refusal"):
            self._is_refusal = True
            self.builder.add_text(refusal)
        if isinstance(content := delta.get("content"), list):
            self._read_parts(content)
        else:
            self.builder.add_text(content)
        for fragment in delta.get("tool_calls") or ():
            self._read_call(fragment)
        if delta.get("extra_content") and self.builder.calls:
            self._signatures.setdefault(self.builder.calls[0].id, delta["extra_content"])

    def _read_parts(self, parts: list[Json]) -> None:
        for part in parts:
            self.builder.add_text(part.get("text"))
            for thought in part.get("thinking", ()):
                self.builder.add_reasoning(thought.get("text"))

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams each block of reasoning in fragments, and wants it back whole."""
        self.bound |= str(detail.get("format")).startswith("anthropic")
        last = self._details[-1] if self._details else None
        if not last or "data" in detail or any(last.get(key) != detail.get(key) for key in ("type", "index")):
            self._details.append(dict(detail))
            return
        texts = {key: (last.get(key) or "") + detail[key] for key in ("text", "summary") if detail.get(key)}
        last.update(present(**detail) | texts)

    def _read_call(self, fragment: Json) -> None:
        index, given_id, given = fragment.get("index"), fragment.get("id"), fragment.get("function") or {}
        given_id = None if given_id == "null" else given_id
        open_id, call = self._open.get(index, (None, None))
        if call is None or self._starts_another(call, open_id, given_id, given):
            call = self.builder.start_call(given_id, given.get("name"))
            self._open[index] = given_id, call
        call.name = call.name or mended(str(given.get("name") or ""))
        self.builder.add_arguments(call, given.get("arguments"))
        if fragment.get("extra_content"):
            self._signatures[call.id] = fragment["extra_content"]

    @staticmethod
    def _starts_another(call: CallBuilder, open_id: object, given_id: object, given: Json) -> bool:
        if not (given.get("name") and call.name):
            return False
        if given_id and open_id and given_id != open_id:
            return True
        # With no id to go by, a name after whole arguments starts the next call; some servers repeat the name.
        return call.is_whole and (bool(given.get("arguments")) or not given_id)

    def kept(self) -> Json:
        fields: Json = present(reasoning_details=self._details)
        # Under its other names, reasoning matters only to the tool loop that it belongs to.
        if (
            not fields
            and self._reasoning_field
            and (self.builder.calls or self._reasoning_field == "reasoning_content")
        ):
            fields[self._reasoning_field] = str(self.builder.reasoning)
        return present(fields=fields, signatures=self._signatures)


class Chat(Dialect):
    summary = "llama.cpp, vLLM, LM Studio and most others"
    reader = ChatReader
    route = "/chat/completions"
    symptoms: ClassVar = {
        "always reasoning": r"must be passed back|reasoning_content.{0,20}(missing|required)|missing.{0,9}reasoning_c",
        "always signed": r"missing a thought_signature",
        "strict roles": r"roles must alternate|unexpected role 'user' after",
        "short ids": r"length of 9|9.character",
        "no stream options": r"stream_options",
        "no cache": r"cache_control",
        "no cache key": r"prompt_cache_key",
        "no {effort} effort": r"reasoning.effort|support thinking|reasoning is mandatory",
        "no reasoning": r"reasoning",
        "other cap field": r"max_completion_tokens",
    }

    def __init__(self, endpoint: Endpoint, served: Served) -> None:
        super().__init__(endpoint, served)
        self.quirks = {quirk for quirk, vendors in _KNOWN_QUIRKS.items() if endpoint.run_by(*vendors)}
        self._breakpoints = Breakpoints()
        self._asked_cap = (served.max_output or _ASKED_CAP) if endpoint.run_by("deepseek") else None

    def adapt(self, complaint: str, request: Request) -> None:
        if most := _OUTPUT_RANGE.search(complaint):
            self._asked_cap = int(most[1])
        else:
            super().adapt(complaint, request)

    def body(self, request: Request, cap: int | None, window: int | None) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        request = replace(request, messages=self._messages(request))
        messages = list(map(self._message, request.messages))
        if _CLAUDE.search(self.served.name) and "no cache" not in self.quirks:
            for message in (*system, *(messages[at] for at in self._breakpoints.place(request))):
                _mark_for_cache(message)
        body: Json = {"model": self.served.name, "messages": [*system, *messages]}
        body |= present(tools=[{"type": "function", "function": function(tool)} for tool in request.tools], stream=True)
        if "no stream options" not in self.quirks:
            body["stream_options"] = {"include_usage": True}
        if self._asked_cap:
            cap = min(self._asked_cap, cap or request.room or self._asked_cap)
        if cap:
            body["max_completion_tokens" if "other cap field" in self.quirks else "max_tokens"] = cap
        effort = self.openai_effort(request)
        if self.endpoint.run_by("openrouter"):
            return body | self._routing(request, effort)
        cache_key = (
            self.endpoint.run_by("openai", "mistral") and "no cache key" not in self.quirks and request.cache_key
        )
        return body | present(reasoning_effort=effort, prompt_cache_key=cache_key)

    def constrained(self, body: Json, schema: Json | None) -> Json:
        held = schema and {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return body | {"temperature": 0, "repeat_penalty": 1} | present(response_format=held)

    def _messages(self, request: Request) -> list[Message]:
        messages = list(images_after_results(request.messages))
        if "strict roles" in self.quirks:
            return bridged(messages, (UserMessage, ToolMessage))
        # Many templates refuse two user messages in a row. A summary request is only ever appended to.
        end = len(messages) - 1 if request.aside else len(messages)
        return bridged(messages[:end], (UserMessage,)) + messages[end:]

    def _routing(self, request: Request, effort: str | None) -> Json:
        """OpenRouter's own fields. Unasked, it cuts the middle out of a long request."""
        plugins = [{"id": "context-compression", "enabled": False}]
        return present(plugins=plugins, session_id=request.cache_key, reasoning=effort and {"effort": effort})

    def _message(self, message: Message) -> Json:
        if isinstance(message, ToolMessage):
            return {"role": "tool", "tool_call_id": self._id(message.call_id), "content": message.text}
        if isinstance(message, AssistantMessage):
            return self._assistant(message)
        images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
        return {
            "role": "user",
            "content": [{"type": "text", "text": message.text}, *images] if images else message.text,
        }

    def _assistant(self, message: AssistantMessage) -> Json:
        kept = message.replay.data if message.replay else {}
        wire: Json = {"role": "assistant", "content": message.text}
        if "always reasoning" in self.quirks:
            wire["reasoning_content"] = ""
        if "no reasoning" not in self.quirks:
            wire |= kept.get("fields", {})
        for index, call in enumerate(message.calls):
            named = {"name": call.name, "arguments": call.arguments}
            filler = index == 0 and "always signed" in self.quirks and _UNSIGNED
            signature = present(extra_content=kept.get("signatures", {}).get(call.id, filler))
            wire.setdefault("tool_calls", []).append(
                {"id": self._id(call.id), "type": "function", "function": named, **signature}
            )
        return wire

    def _id(self, call_id: str) -> str:
        return wire_id(call_id, _SHORT_ID if "short ids" in self.quirks else _ANY_ID)


def _mark_for_cache(message: Json) -> None:
    """Claude caches nothing without a breakpoint, whichever gateway it is behind."""
    if not message["content"]:
        return
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][-1]["cache_control"] = {"type": "ephemeral"}
