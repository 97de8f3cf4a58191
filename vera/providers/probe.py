"""Asking a server what it serves. Servers that share an API still publish their windows in different places."""

import asyncio
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from vera.errors import ModelError
from vera.providers.apis.registry import DIALECTS
from vera.providers.client import ApiClient
from vera.providers.served import Served, as_llama_cpp, by_name, size_at, value_at

_LLAMA_WINDOW = "default_generation_settings.n_ctx"


class ServerProbe:
    """ModelError means that the server cannot be asked now; a page that it does not have is no error."""

    def __init__(self, client: ApiClient) -> None:
        self._client, self._endpoint = client, client.endpoint

    async def models(self) -> list[Served]:
        """Everything that the server lists, with the windows that the list gives."""
        dialect = DIALECTS[self._endpoint.api]
        models = await dialect.models(self._client)
        if self._endpoint.run_by("gemini"):
            return await self._with_gemini_windows(models)
        is_settled = models and all(model.window and not model.serial for model in models)
        if is_settled or self._endpoint.is_vendors or not dialect.is_imitated:
            return models
        return await self._as_local_server(models)

    async def model(self, *names: str) -> Served:
        """The first of `names` that the server lists, else the last of them; its first model if that is blank."""
        listed = {model.name: model for model in await self.models()}
        first = next(iter(listed.values()), None)
        if chosen := next((listed[name] for name in names if name in listed), None):
            return await self.details(chosen)
        name = names[-1]
        if not name and first:
            return await self.details(first)
        if not name:
            raise ModelError(f"{self._endpoint.origin} lists no models. Name one with --model.")
        if first and first.serial and not first.usual_window and len(listed) == 1:
            return replace(first, name=name)  # llama.cpp answers to any name
        api = first.api if first else self._endpoint.api
        if known := await DIALECTS[api].alias(self._client, name, listed):
            return await self.details(known)
        nearest = sorted(listed, key=lambda other: -SequenceMatcher(None, name, other).ratio())
        return await self.details(Served(name, api, listed_instead=tuple(nearest)))

    async def details(self, model: Served) -> Served:
        return await DIALECTS[model.api].details(self._client, model)

    async def loaded_window(self, model: Served) -> int | None:
        """The window of a model that has just answered."""
        return (
            await DIALECTS[model.api].loaded_window(self._client, model)
            or (not model.usual_window and await self._window_listed_now(model))
            or None
        )

    async def _window_listed_now(self, model: Served) -> int | None:
        if window := (await self.model(model.name)).window:
            return window
        # Asked any earlier, llama.cpp's router would load the model to answer this.
        return size_at(await self._client.own_page(f"/props?model={quote(model.name)}"), _LLAMA_WINDOW)

    async def _with_gemini_windows(self, models: list[Served]) -> list[Served]:
        path, native = self._endpoint.path.removesuffix("/openai") + "/models?pageSize=1000", {}
        with suppress(ModelError):
            native = by_name(await self._client.page(path, key_header="x-goog-api-key"), "models", "name")
        sized = ((model, model.window or size_at(native.get(model.name), "inputTokenLimit")) for model in models)
        return [replace(model, name=model.name.removeprefix("models/"), window=window) for model, window in sized]

    async def _as_local_server(self, models: list[Served]) -> list[Served]:
        """Tell llama.cpp, LM Studio and servers with an API of their own apart, by their pages."""
        pages = map(self._client.own_page, ("/props", "/api/v1/models", "/api/v0/models"))
        others = (dialect.behind_imitation(self._client, models) for dialect in DIALECTS.values())
        props, studio, old_studio, *native = await asyncio.gather(*pages, *others, return_exceptions=True)
        if window := size_at(props, _LLAMA_WINDOW):
            return [as_llama_cpp(model, window) for model in models or [Served("default", self._endpoint.api)]]
        if studio_models := by_name(studio, "models", "key") or by_name(old_studio, "data", "id"):
            return [_in_lm_studio(model, studio_models.get(model.name)) for model in models]
        return next((found for found in native if found and isinstance(found, list)), models)


def _in_lm_studio(model: Served, entry: Any) -> Served:
    """Its `max_context_length` is only a ceiling; the window is chosen when the model is loaded."""
    instances = value_at(entry, "loaded_instances")
    loaded = instances[0] if isinstance(instances, list) and instances else entry
    window = size_at(loaded, "config.context_length", "loaded_context_length")
    return replace(model, window=window, serial=True, rolls=True, unloaded=window is None)
