"""From configuration to a model, without touching the network."""

from difflib import get_close_matches

from vera.config.schema import Api
from vera.config.settings import Settings
from vera.errors import ConfigError
from vera.messages.chat import Model
from vera.providers.endpoints import BUILT_IN, UNNAMED, endpoint, endpoint_at, providers
from vera.providers.model import RemoteModel
from vera.providers.timeouts import Timeouts


def connect(settings: Settings, ref: str | None = None, timeouts: Timeouts | None = None) -> Model | None:
    """The model called PROVIDER/NAME, or else the configured one; None if there is none."""
    config, known = settings.config, providers(settings)
    provider, _, name = (ref or config.model or "").strip().partition("/")
    if config.base_url and not (ref and provider in known):
        return _at_address(settings, config.base_url, ref or _named_with_address(settings), timeouts)
    if not (provider or name):
        return None
    if provider not in known or not name:
        raise ConfigError(_not_a_model(provider, name, list(known)))
    return RemoteModel(settings, endpoint(settings, provider, known[provider]), name, timeouts=timeouts)


def _named_with_address(settings: Settings) -> str:
    """The model that goes with `base_url`. One saved for a built-in provider says nothing about this server."""
    ref = settings.config.model or ""
    left_over = settings.overruled_by("base_url") and not settings.overruled_by("model")
    return "" if left_over and ref.partition("/")[0] in BUILT_IN else ref


def _at_address(settings: Settings, url: str, ref: str, timeouts: Timeouts | None) -> Model:
    provider, _, name = ref.partition("/") if "/" in ref else (UNNAMED, "", ref)
    api: Api = "openai-chat"  # what "OpenAI-compatible" means, so also for openai/NAME
    if provider in settings.config.providers or (provider in BUILT_IN and provider != "openai"):
        api = providers(settings)[provider].api
    # In "Qwen/Qwen3-8B" the slash is part of the name; only the server's list can tell.
    return RemoteModel(settings, endpoint_at(settings, provider, api, url), name, whole_name=ref, timeouts=timeouts)


def _not_a_model(provider: str, name: str, known: list[str]) -> str:
    if not name:
        return f'"{provider}" is not a model. Write PROVIDER/NAME, as in ollama/qwen3-coder, or add --base-url.'
    near = get_close_matches(provider, known, 1)
    hint = f'Did you mean "{near[0]}"?' if near else f"The providers are {', '.join(known)}."
    return f'Unknown provider "{provider}". {hint} Add others with /model, or under "providers" in config.json.'
