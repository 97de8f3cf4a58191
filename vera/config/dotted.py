"""Keys such as `compaction.mode`, in a configuration or in the JSON that it is read from."""

from typing import Any

from msgspec.structs import replace

from vera.config.schema import Config


def key_path(key: str) -> list[str]:
    """Only the first dot divides, since a provider's name may hold others."""
    return key.split(".", 1)


def value_of(block: Config | dict[str, Any], key: str) -> Any:
    """None if the JSON lacks the key."""
    found: Any = block
    for name in key_path(key):
        found = found.get(name) if isinstance(found, dict) else getattr(found, name, None)
    return found


def with_value(config: Config, key: str, value: Any) -> Config:
    """An unchecked copy with one key changed. None is the default."""
    name, *inner = key_path(key)
    if value is None:
        value = value_of(Config(), key)
    if inner:
        value = replace(getattr(config, name), **{inner[0]: value})
    return replace(config, **{name: value})
