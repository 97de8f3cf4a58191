"""Ollama's native API. Its /v1 route cannot set the window, and drops history without a word."""

from collections.abc import Collection
from typing import Any, ClassVar

from msgspec.structs import replace

from vera.config.schema import Api
from vera.messages.chat import AssistantMessage, Message, Request, ToolMessage, Usage
from vera.providers.apis.base import Dialect, Json, Reader, function, present
from vera.providers.apis.messages import encoded, images_after_results
from vera.providers.client import ApiClient, Framing, json_lines
from vera.providers.failures import ErrorResponse
from vera.providers.replies.builder import whole_number
from vera.providers.served import Served, by_name, size_at, value_at
from vera.providers.timeouts import LOCAL

USUAL_WINDOW = 32 * 1024  # memory grows with the window, so more must be asked for


class OllamaReader(Reader):
    def read(self, event: Any) -> None:
        if event.get("error"):
            raise ErrorResponse(event)
        message = event.get("message") or {}
        self.builder.add_reasoning(message.get("thinking"))
        self.builder.add_text(message.get("content"))
        for call in message.get("tool_calls") or ():
            given = call["function"]
            self.builder.add_arguments(
                self.builder.start_call(call.get("id"), given.get("name")), given.get("arguments")
            )
        if event.get("done"):
            self.builder.finish = "length" if event.get("done_reason") == "length" else "stop"
            if tokens := whole_number(event.get("prompt_eval_count")):
                self.builder.usage = Usage(tokens, whole_number(event.get("eval_count")))

    def kept(self) -> Json:
        """Templates show a model its earlier thinking only within a tool loop."""
        return present(thinking=self.builder.calls and str(self.builder.reasoning))


class Ollama(Dialect):
    summary = "an Ollama server at another address"
    reader = OllamaReader
    route = "/api/chat"
    symptoms: ClassVar = {"no levels": r"think value", "no thinking": r"support thinking"}
    timeouts = replace(LOCAL, next_output=900)  # it is silent while the model writes a tool call
    is_imitated = False

    @staticmethod
    def assumed(name: str, api: Api) -> Served:
        return _served(name)

    @classmethod
    async def models(cls, client: ApiClient) -> list[Served]:
        return list(map(_served, by_name(await client.own_page("/api/tags"), "models", "name")))

    @classmethod
    async def behind_imitation(cls, client: ApiClient, listed: list[Served]) -> list[Served]:
        """Its models, if the server that was given as a Chat Completions one is Ollama."""
        if client.endpoint.api != "openai-chat":
            return []
        if models := await cls.models(client):
            return models
        is_ollama = value_at(await client.own_page("/api/version"), "version")
        return [_served(model.name) for model in listed] if is_ollama else []

    @classmethod
    async def alias(cls, client: ApiClient, name: str, listed: Collection[str]) -> Served | None:
        return _served(name) if {name.lower(), f"{name.lower()}:latest"} & set(map(str.lower, listed)) else None

    @classmethod
    async def details(cls, client: ApiClient, model: Served) -> Served:
        page = await client.own_page("/api/show", {"model": model.name})
        info, abilities = value_at(page, "model_info"), value_at(page, "capabilities")
        sizes = info.items() if isinstance(info, dict) else ()
        trained = next((whole_number(size) for key, size in sizes if key.endswith(".context_length")), None)
        lacks = frozenset({"thinking"} if isinstance(abilities, list) and "thinking" not in abilities else ())
        return replace(_served(model.name), window=trained or None, lacks=lacks, listed_instead=model.listed_instead)

    @classmethod
    async def loaded_window(cls, client: ApiClient, model: Served) -> int | None:
        running = by_name(await client.own_page("/api/ps"), "models", "name")
        return size_at(running.get(model.name) or running.get(f"{model.name}:latest"), "context_length")

    @property
    def framing(self) -> Framing:
        return json_lines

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

    def constrained(self, body: Json, schema: Json | None) -> Json:
        return body | present(format=schema, options=body["options"] | {"temperature": 0, "repeat_penalty": 1})


def _served(name: str) -> Served:
    return Served(name, "ollama", usual_window=USUAL_WINDOW, serial=True, can_constrain=True, unloaded=True)


def _message(message: Message) -> Json:
    if isinstance(message, ToolMessage):
        return {"role": "tool", "content": message.text, "tool_name": message.name, "tool_call_id": message.call_id}
    if isinstance(message, AssistantMessage):
        calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.parsed() or {}}} for c in message.calls]
        thinking = message.replay and message.replay.data.get("thinking")
        return {"role": "assistant", "content": message.text} | present(thinking=thinking, tool_calls=calls)
    return {"role": "user", "content": message.text} | present(images=[encoded(image) for image in message.images])
