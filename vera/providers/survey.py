"""Asking a server what it serves. Each kind of server publishes its window in a different place."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from vera.config.schema import Api
from vera.errors import ModelError
from vera.providers.draft import mended, whole_number
from vera.providers.endpoints import HOSTED
from vera.providers.failures import Complaint, classify
from vera.providers.transport import Transport

OLLAMA_WINDOW = 32 * 1024  # memory grows with the window, so more must be asked for
_WINDOW_FIELDS = (
    "max_model_len",
    "max_input_tokens",
    "context_window",
    "context_length",
    "top_provider.context_length",
    "max_context_length",
    "meta.n_ctx",
)
_ABILITIES = {
    "thinking": "thinking",
    "adaptive": "thinking.types.adaptive",
    "disabled": "thinking.types.disabled",
    "effort": "effort",
}


@dataclass(frozen=True, slots=True)
class Served:
    """One model, as its server describes it."""

    name: str
    api: Api
    window: int | None = None  # for Ollama, the trained size
    max_output: int | None = None
    serial: bool = False
    lacks: frozenset[str] = frozenset()
    rolls: bool = False  # a reply that reaches the window may push the history out, and so never end
    unloaded: bool = False  # its true window shows only once it has answered

    def window_under(self, context_limit: int | None) -> int | None:
        """The window that requests get. Ollama's is whatever they ask for."""
        if self.api != "ollama":
            return self.window
        asked = context_limit or OLLAMA_WINDOW
        return min(asked, self.window or asked)


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _size(value: Any, *paths: str) -> int | None:
    return min(filter(None, (whole_number(_at(value, path)) for path in paths)), default=None)


def _named(page: Any, path: str, key: str) -> dict[str, Any]:
    """The objects of the list at `path`, by their `key`."""
    entries = _at(page, path)
    listed = entries if isinstance(entries, list) else ()
    return {mended(name): entry for entry in listed if isinstance(name := _at(entry, key), str) and name}


class Survey:
    """ModelError means that the server cannot be asked now; a page that it does not have is no error."""

    def __init__(self, transport: Transport, seconds: float) -> None:
        self._transport, self._endpoint, self._seconds = transport, transport.endpoint, seconds

    async def models(self) -> list[Served]:
        """Everything that the server lists, with the windows that the list gives."""
        if self._endpoint.api == "ollama":
            return self._ollama_models(await self._own_page("/api/tags"))
        entries = _named(await self._page(f"{self._endpoint.path}/models"), "data", "id")
        models = [self._listed(name, entry) for name, entry in entries.items()]
        if self._endpoint.run_by("gemini"):
            return await self._with_gemini_windows(models)
        llama = any(entry.get("owned_by") == "llamacpp" for entry in entries.values())
        settled = models and all(model.window for model in models) and not llama
        return models if settled or self._endpoint.run_by(*HOSTED) else await self._as_local_server(models)

    async def model(self, *names: str) -> Served:
        """The first of `names` that the server lists, else the last of them; its first model if that is blank."""
        listed = {model.name: model for model in await self.models()}
        first = next(iter(listed.values()), None)
        chosen = next((listed[name] for name in names if name in listed), None if names[-1] else first)
        if chosen is None and not names[-1]:
            raise ModelError(f"{self._endpoint.origin} lists no models. Name one with --model.")
        if chosen is None and first and (first.api == "ollama" or (first.serial and len(listed) == 1)):
            chosen = replace(first, name=names[-1])  # Ollama completes a name, and llama.cpp answers to any
        return await self.details(chosen or Served(names[-1], self._endpoint.api), listed=chosen is not None)

    async def details(self, model: Served, *, listed: bool = True) -> Served:
        """What only a question about this one model reveals."""
        if model.api == "anthropic" and not listed:  # an alias
            return self._listed(model.name, await self._page(f"{self._endpoint.path}/models/{model.name}"))
        if model.api != "ollama":
            return model
        page = await self._own_page("/api/show", {"model": model.name})
        info, able = _at(page, "model_info"), _at(page, "capabilities")
        sizes = info.items() if isinstance(info, dict) else ()
        trained = next((whole_number(size) for key, size in sizes if key.endswith(".context_length")), None)
        lacks = frozenset({"thinking"} if isinstance(able, list) and "thinking" not in able else ())
        return replace(model, window=trained or None, lacks=lacks, serial=True, unloaded=True)

    async def loaded_window(self, model: Served) -> int | None:
        """The window of a model that has just answered."""
        if model.api != "ollama":
            return (await self.model(model.name)).window
        running = _named(await self._own_page("/api/ps"), "models", "name")
        return _size(running.get(model.name) or running.get(f"{model.name}:latest"), "context_length")

    async def _page(self, path: str, body: object = None, key_header: str = "") -> Any:
        try:
            return await self._transport.look_up(path, self._seconds, body, key_header)
        except Complaint as complaint:
            if complaint.status in (401, 429, 503):  # 503 is llama.cpp while it loads the model
                raise classify(complaint, self._endpoint) from None
            return None

    async def _own_page(self, path: str, body: object = None) -> Any:
        """A page that a local server keeps outside /v1."""
        return await self._page(self._endpoint.root + path, body)

    def _listed(self, name: str, entry: Any) -> Served:
        lacks = (key for key, path in _ABILITIES.items() if _at(entry, f"capabilities.{path}.supported") is False)
        max_output = _size(entry, "max_tokens", "max_completion_tokens", "top_provider.max_completion_tokens")
        serial = _at(entry, "owned_by") == "llamacpp"
        return Served(name, self._endpoint.api, _size(entry, *_WINDOW_FIELDS), max_output, serial, frozenset(lacks))

    def _ollama_models(self, tags: Any) -> list[Served]:
        return [Served(name, "ollama", serial=True) for name in _named(tags, "models", "name")]

    async def _with_gemini_windows(self, models: list[Served]) -> list[Served]:
        path, native = self._endpoint.path.removesuffix("/openai") + "/models?pageSize=1000", {}
        with suppress(ModelError):
            native = _named(await self._page(path, key_header="x-goog-api-key"), "models", "name")
        sized = ((model, model.window or _size(native.get(model.name), "inputTokenLimit")) for model in models)
        return [replace(model, name=model.name.removeprefix("models/"), window=window) for model, window in sized]

    async def _as_local_server(self, models: list[Served]) -> list[Served]:
        """Tell llama.cpp, LM Studio and Ollama apart by their own pages."""
        paths = ("/props", "/api/v1/models", "/api/v0/models", "/api/tags", "/api/version")
        props, studio, old_studio, tags, version = await asyncio.gather(
            *map(self._own_page, paths), return_exceptions=True
        )
        if window := _size(props, "default_generation_settings.n_ctx"):
            return [replace(model, window=window, serial=True) for model in models or [self._listed("default", None)]]
        if studio_models := _named(studio, "models", "key") or _named(old_studio, "data", "id"):
            return [_in_lm_studio(model, studio_models.get(model.name)) for model in models]
        if self._endpoint.api == "openai-chat" and (_named(tags, "models", "name") or _at(version, "version")):
            return self._ollama_models(tags) or [replace(model, api="ollama") for model in models]
        return models


def _in_lm_studio(model: Served, entry: Any) -> Served:
    """Its `max_context_length` is only a ceiling; the window is chosen when the model is loaded."""
    instances = _at(entry, "loaded_instances")
    loaded = instances[0] if isinstance(instances, list) and instances else entry
    window = _size(loaded, "config.context_length", "loaded_context_length")
    return replace(model, window=window, serial=True, rolls=True, unloaded=window is None)
