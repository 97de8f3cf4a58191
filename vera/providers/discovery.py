"""Finding the models that the user could pick. Only lists are fetched; nothing is sent to a model."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

from msgspec import Struct

from vera.config.keys import origin, store_key, tidy
from vera.config.schema import Api, ProviderConfig, validate
from vera.config.settings import Settings
from vera.errors import ConfigError, VeraError
from vera.providers import catalogue
from vera.providers.apis.base import present
from vera.providers.apis.registry import DIALECTS
from vera.providers.client import ApiClient
from vera.providers.endpoints import (
    BUILT_IN,
    HOSTED,
    LOCAL,
    UNNAMED,
    Endpoint,
    Key,
    address_variable,
    check_address,
    endpoint,
    endpoint_at,
    providers,
)
from vera.providers.limits import LearntLimits
from vera.providers.probe import ServerProbe
from vera.providers.served import Served
from vera.providers.timeouts import Timeouts

_NOT_FOR_CHAT = re.compile(r"embed|whisper|tts|dall-e|moderation|transcribe|realtime|audio|imagen|gpt-image|sora|veo-")


class LocalServer(Struct, frozen=True):
    name: str
    base_url: str
    api: Api = "openai-chat"


USUAL_LOCAL_SERVERS = tuple(LocalServer(name, url, api) for name, (api, url) in LOCAL.items())


class Offer(Struct, frozen=True):
    ref: str
    window: int | None
    origin: str  # the address, or the variable, that led to it
    provider: ProviderConfig | None = None  # to be saved as providers.<name> when this is picked


class Problem(Struct, frozen=True):
    provider: str
    text: str


async def discover(
    settings: Settings, local_servers: Sequence[LocalServer] | None = None
) -> AsyncIterator[list[Offer] | Problem]:
    """Ask the configured providers, those with a key, and `local_servers`, all at once; yield as each answers."""
    config, known = settings.config, providers(settings)
    local_servers = USUAL_LOCAL_SERVERS if local_servers is None else local_servers
    chosen = [name for name in known if name in config.providers or address_variable(name)]
    asked = [_ask(settings, name, known[name]) for name in dict.fromkeys((*chosen, *HOSTED))]
    taken = {origin(known[name].base_url) for name in chosen}
    for server in [LocalServer(UNNAMED, config.base_url), *local_servers] if config.base_url else local_servers:
        if server.name not in chosen and origin(server.base_url) not in taken:
            taken.add(origin(server.base_url))
            asked.append(_ask(settings, server.name, ProviderConfig(api=server.api, base_url=server.base_url)))
    tasks = [asyncio.create_task(question) for question in asked]
    try:
        for task in asyncio.as_completed(tasks):
            if answer := await task:
                yield answer
    finally:
        for task in tasks:
            task.cancel()


async def _ask(settings: Settings, name: str, provider: ProviderConfig) -> list[Offer] | Problem | None:
    """None where there is nothing to say: a provider that the user has no key for, or a port with no server."""
    configured = name in settings.config.providers or bool(address_variable(name))
    expected = configured or name in (*HOSTED, UNNAMED)
    try:
        if name == UNNAMED and not configured:
            server = endpoint_at(settings, name, provider.api, provider.base_url)
        else:
            server = endpoint(settings, name, provider)
        if name in HOSTED and not (configured or server.key.value):
            return None
        models = await _models(server)
    except VeraError as error:
        return Problem(name, str(error)) if expected else None
    if not models:
        return Problem(name, f"{server.origin} lists no models.") if expected else None
    unsaved = None if configured or BUILT_IN.get(name) == (provider.api, provider.base_url) else provider
    return await asyncio.to_thread(lambda: [_offer(settings, server, model, unsaved) for model in models])


async def _models(server: Endpoint) -> list[Served]:
    async with aclosing(ApiClient(server, DIALECTS[server.api].headers, Timeouts().look_up)) as client:
        probe = ServerProbe(client)
        listed = [model for model in await probe.models() if not _NOT_FOR_CHAT.search(model.name)]
        return [await probe.details(model) for model in listed]


def _offer(settings: Settings, server: Endpoint, model: Served, unsaved: ProviderConfig | None) -> Offer:
    ref = f"{server.name}/{model.name}"
    window = model.window_under(settings.config.context_limit) or (None if model.serial else catalogue.window(ref))
    learnt = LearntLimits(settings.paths, server.origin).recall(model)
    return Offer(ref, learnt or window, server.key.variable or server.origin, unsaved)


def add_endpoint(settings: Settings, name: str, base_url: str, api: str, key: str = "") -> None:
    """Save a provider in config.json, and its key, if any, in keys.json. ConfigError says what to correct."""
    name, key = name.strip(), tidy(key)
    given: dict[str, Any] = {"api": api, "base_url": base_url.strip()}
    if not re.fullmatch(r"[\w-]{1,40}", name):
        raise ConfigError("The name must be one word of letters, digits, - and _, such as work-server.")
    if not given["base_url"] and name in BUILT_IN:
        given["api"], given["base_url"] = BUILT_IN[name]
    provider = validate({"providers": {name: given}}, "").providers[name]
    check_address(provider.base_url)
    if not Key(key).is_sendable:
        raise ConfigError("The key holds a space or another stray character. Paste it again.")
    before = settings.saved.providers.get(name)
    if before and origin(before.base_url) == origin(provider.base_url):
        given |= present(api_key_env=not key and before.api_key_env, headers=before.headers)
    if key:
        store_key(settings.paths, name, provider.base_url, key)
    settings.save({f"providers.{name}": given})
