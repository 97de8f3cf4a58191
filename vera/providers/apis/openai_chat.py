"""Chat Completions, as OpenAI and the many servers that imitate it speak it."""

import re
from dataclasses import replace
from typing import Any, ClassVar

from vera.messages.chat import AssistantMessage, Finish, Message, Request, ToolMessage, UserMessage
from vera.providers.apis.base import Dialect, Json, Reader, function, openai_usage, present
from vera.providers.draft import CallDraft, Draft, mended, whole_number
from vera.providers.endpoints import Endpoint
from vera.providers.failures import Complaint
from vera.providers.history import bridged, data_url, images_after_results, wire_id
from vera.providers.survey import Served
from vera.providers.transport import DONE

_FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refused"}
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
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._open: dict[object, tuple[object, CallDraft]] = {}  # by index: the id as given, and the call
        self._reasoning_field = ""
        self._details: list[Json] = []
        self._signatures: Json = {}

    def read(self, event: Any) -> None:
        if event == DONE:
            # Some servers give no finish reason; a call that is cut short shows a stream that broke upstream.
            if not self.draft.finish and all(call.parsed() is not None for call in self.draft.tool_calls()):
                self.draft.finish = "stop"
            return
        groq = event.get("x_groq") or {}
        if event.get("error") or groq.get("error") or event.get("object") == "error":
            raise Complaint(groq if groq.get("error") else event)
        for choice in (event.get("choices") or ())[:1]:
            self._read_delta(choice.get("delta") or choice.get("message") or {})
            if (reason := choice.get("finish_reason")) in _FAILED:
                raise Complaint(choice.get("error") or f"the reply ended with {reason}")
            if reason:
                self.draft.finish = _FINISHES.get(reason, "stop")
        if counts := event.get("usage") or groq.get("usage"):
            self.draft.usage = openai_usage(counts, "prompt_tokens", "completion_tokens")
        if (timings := event.get("timings")) and self.draft.usage and self.draft.usage.cached is None:
            self.draft.usage = replace(self.draft.usage, cached=whole_number(timings.get("cache_n")))

    def _read_delta(self, delta: Json) -> None:
        for name in _REASONING_FIELDS:
            if delta.get(name):  # only the first: some servers send the same text twice
                self._reasoning_field = name
                self.draft.think(delta[name])
                break
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        content = delta.get("content") or delta.get("refusal")
        parts: list[Json] = content if isinstance(content, list) else [{"text": content}]
        for part in parts:
            self.draft.say(part.get("text"))
            for thought in part.get("thinking", ()):
                self.draft.think(thought.get("text"))
        for fragment in delta.get("tool_calls") or ():
            self._read_call(fragment)
        if delta.get("extra_content") and self.draft.calls:
            self._signatures.setdefault(self.draft.calls[0].id, delta["extra_content"])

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
            call = self.draft.call(given_id, given.get("name"))
            self._open[index] = given_id, call
        call.name = call.name or mended(str(given.get("name") or ""))
        self.draft.argue(call, given.get("arguments"))
        if fragment.get("extra_content"):
            self._signatures[call.id] = fragment["extra_content"]

    @staticmethod
    def _starts_another(call: CallDraft, open_id: object, given_id: object, given: Json) -> bool:
        if not (given.get("name") and call.name):
            return False
        if given_id and open_id and given_id != open_id:
            return True
        # With no id to go by, a name after whole arguments starts the next call; some servers repeat the name.
        return call.is_whole and (bool(given.get("arguments")) or not given_id)

    def kept(self) -> Json:
        fields: Json = present(reasoning_details=self._details)
        # Under its other names, reasoning matters only to the tool loop that it belongs to.
        if not fields and self._reasoning_field and (self.draft.calls or self._reasoning_field == "reasoning_content"):
            fields[self._reasoning_field] = str(self.draft.reasoning)
        return present(fields=fields, signatures=self._signatures)


class Chat(Dialect):
    reader = ChatReader
    route = "/chat/completions"
    symptoms: ClassVar = {
        "always reasoning": r"must be passed back|reasoning_content.{0,20}(missing|required)|missing.{0,9}reasoning_c",
        "always signed": r"missing a thought_signature",
        "strict roles": r"roles must alternate|unexpected role 'user' after",
        "short ids": r"length of 9|9.character",
        "no stream options": r"stream_options",
        "no {effort} effort": r"reasoning.effort|support thinking|reasoning is mandatory",
        "no reasoning": r"reasoning",
        "other cap field": r"max_completion_tokens",
    }

    def __init__(self, endpoint: Endpoint, served: Served) -> None:
        super().__init__(endpoint, served)
        self.quirks = {quirk for quirk, vendors in _KNOWN_QUIRKS.items() if endpoint.run_by(*vendors)}

    def body(self, request: Request, cap: int | None, window: int | None) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: Json = {"model": self.served.name, "messages": [*system, *map(self._message, self._history(request))]}
        body |= present(tools=[{"type": "function", "function": function(tool)} for tool in request.tools], stream=True)
        if "no stream options" not in self.quirks:
            body["stream_options"] = {"include_usage": True}
        if cap:
            body["max_completion_tokens" if "other cap field" in self.quirks else "max_tokens"] = cap
        effort = self.openai_effort(request)
        if self.endpoint.run_by("openrouter"):
            return body | self._routing(request, effort, body["messages"])
        cache_key = self.endpoint.run_by("openai", "mistral") and request.cache_key
        return body | present(reasoning_effort=effort, prompt_cache_key=cache_key)

    def _history(self, request: Request) -> list[Message]:
        messages = list(images_after_results(request.messages))
        if "strict roles" in self.quirks:
            return bridged(messages, (UserMessage, ToolMessage))
        # Many templates refuse two user messages in a row. A summary request is only ever appended to.
        end = len(messages) - request.aside
        return bridged(messages[:end], (UserMessage,)) + messages[end:]

    def _routing(self, request: Request, effort: str | None, messages: list[Json]) -> Json:
        """OpenRouter's own fields. Unasked, it cuts the middle out of a long request, and caches nothing for Claude."""
        if self.served.name.startswith("anthropic/"):
            shared = [message for message in messages[: len(messages) - request.aside] if message["content"]]
            for message in shared[:1] + shared[1:][-1:]:
                if isinstance(message["content"], str):
                    message["content"] = [{"type": "text", "text": message["content"]}]
                message["content"][-1]["cache_control"] = {"type": "ephemeral"}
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
