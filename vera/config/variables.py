"""Configuration from VERA_* variables, such as VERA_MODEL and VERA_COMPACTION__TRIGGER_FRACTION."""

import os
from typing import Any

from vera.config.schema import Config
from vera.errors import ConfigError

PREFIX = "VERA_"
_BLOCKS = ("providers", "compaction", "tool_results")
_KEYS = [key for key in Config.__struct_fields__ if key not in ("version", "models", "sandbox", "mcp_servers")]


def read_variables() -> dict[str, Any]:
    starts = tuple(PREFIX + key.upper() for key in _KEYS)
    if not any(name.startswith(starts) for name in os.environ):
        return {}  # the usual case, and the import below would be a fifth of start-up
    from pydantic import create_model
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    keys: dict[str, Any] = {key: (dict[str, Any] if key in _BLOCKS else str, None) for key in _KEYS}
    variables = create_model("Variables", __base__=BaseSettings, __cls_kwargs__={"defer_build": True}, **keys)
    source = EnvSettingsSource(variables, env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True)
    try:
        return source()
    except SettingsError as error:
        raise ConfigError(f"A {PREFIX}* variable that holds a block is not valid JSON: {error}") from None
