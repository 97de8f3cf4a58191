"""Providers' keys: in variables, or in a private file where each is bound to the address it was given for."""

import os
from contextlib import suppress
from itertools import chain
from urllib.parse import urlsplit

from vera.config.jsonfile import editing, read_object
from vera.config.paths import Paths
from vera.config.schema import Config
from vera.config.settings import Settings
from vera.errors import ConfigError

ANTHROPIC_TOKEN_VARIABLE = "ANTHROPIC_AUTH_TOKEN"  # its value is sent as a bearer token
USUAL_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", ANTHROPIC_TOKEN_VARIABLE),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
}


def origin(url: str) -> str:
    """Scheme, host and port: who receives what is sent to `url`."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""  # nobody; the address is refused when it is used
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def tidy(key: str) -> str:
    """A key without the spaces and quotes that pasting leaves around it."""
    return key.strip().strip("\"'").strip()


def variable_key(name: str) -> str:
    return tidy(os.environ.get(name, ""))


def _stored(paths: Paths) -> dict[tuple[str, str], str]:
    return {
        (name, str(entry.get("origin"))): tidy(entry["key"])
        for name, entry in read_object(paths.keys).items()
        if isinstance(entry, dict) and isinstance(entry.get("key"), str)
    }


def stored_key(paths: Paths, provider: str, url: str) -> str:
    """Empty if there is none, or if the provider has since been pointed somewhere else."""
    return _stored(paths).get((provider, origin(url)), "")


def store_key(paths: Paths, provider: str, url: str, key: str) -> None:
    with editing(paths.keys) as keys:
        keys[provider] = {"origin": origin(url), "key": key}


def secret_variables(config: Config) -> frozenset[str]:
    """The name of every variable that may hold a provider's key."""
    named = (provider.api_key_env for provider in config.providers.values() if provider.api_key_env)
    return frozenset(chain(*USUAL_VARIABLES.values(), named))


def secrets(settings: Settings) -> list[str]:
    """Every key that Vera can see, longest first, for redaction."""
    keys = {variable_key(name) for name in secret_variables(settings.config)}
    with suppress(ConfigError):  # a broken file is reported when a key is needed
        keys.update(_stored(settings.paths).values())
    return sorted(keys - {""}, key=len, reverse=True)


def variables_without_keys(config: Config) -> dict[str, str]:
    """The environment for a program that Vera starts."""
    hidden = secret_variables(config)
    return {name: value for name, value in os.environ.items() if name not in hidden}
