"""Configuration from VERA_* variables, such as VERA_MODEL and VERA_COMPACTION__TRIGGER_FRACTION."""

import os
from typing import Any

from vera.config.schema import Config
from vera.errors import ConfigError

PREFIX = "VERA_"
_KEYS = Config.model_fields.keys() - {"version", "mcp_servers"}


def read_variables() -> dict[str, Any]:
    starts = tuple(PREFIX + key.upper() for key in _KEYS)
    if not any(name.startswith(starts) for name in os.environ):
        return {}  # the usual case, and the import below would be a fifth of start-up
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

    class Variables(Config, BaseSettings):
        model_config = SettingsConfigDict(defer_build=True)

    source = EnvSettingsSource(Variables, env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True)
    try:
        return {key: value for key, value in source().items() if key in _KEYS}
    except SettingsError as error:
        raise ConfigError(f"A {PREFIX}* variable that holds a block is not valid JSON: {error}") from None
