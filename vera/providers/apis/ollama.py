"""Ollama's native API. Its /v1 route cannot set the window, and drops history without a word."""

from typing import Any, ClassVar

from vera.messages.chat import AssistantMessage, Message, Request, ToolMessage, Usage
from vera.providers.apis.base import Dialect, Json, Reader, function, present
from vera.providers.draft import whole_number
from vera.providers.failures import Complaint
from vera.providers.history import encoded, images_after_results


class OllamaReader(Reader):
    def read(self, event: Any) -> None:
        if event.get("error"):
            raise Complaint(event)
        message = event.get("message") or {}
        self.draft.think(message.get("thinking"))
        self.draft.say(message.get("content"))
        for call in message.get("tool_calls") or ():
            given = call["function"]
            self.draft.argue(self.draft.call(call.get("id"), given.get("name")), given.get("arguments"))
        if event.get("done"):
            self.draft.finish = "length" if event.get("done_reason") == "length" else "stop"
            if tokens := whole_number(event.get("prompt_eval_count")):
                self.draft.usage = Usage(tokens, whole_number(event.get("eval_count")))

    def kept(self) -> Json:
        """Templates show a model its earlier thinking only within a tool loop."""
        return present(thinking=self.draft.calls and str(self.draft.reasoning))


class Ollama(Dialect):
    reader = OllamaReader
    route = "/api/chat"
    symptoms: ClassVar = {"no levels": r"think value", "no thinking": r"support thinking"}

    @property
    def path(self) -> str:
        return self.endpoint.root + self.route

    def body(self, request: Request, cap: int | None, window: int | None) -> Json:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: Json = {
            "model": self.served.name,
            "messages": [*system, *map(_message, images_after_results(request.messages))],
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": {"num_ctx": window},
        }
        if request.effort and "thinking" not in self.served.lacks and "no thinking" not in self.quirks:
            body["think"] = request.effort != "off" and ("no levels" in self.quirks or request.effort)
        return body | present(tools=[{"type": "function", "function": function(tool)} for tool in request.tools])


def _message(message: Message) -> Json:
    if isinstance(message, ToolMessage):
        return {"role": "tool", "content": message.text, "tool_name": message.name, "tool_call_id": message.call_id}
    if isinstance(message, AssistantMessage):
        calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.parsed() or {}}} for c in message.calls]
        thinking = message.replay and message.replay.data.get("thinking")
        return {"role": "assistant", "content": message.text} | present(thinking=thinking, tool_calls=calls)
    return {"role": "user", "content": message.text} | present(images=[encoded(image) for image in message.images])
