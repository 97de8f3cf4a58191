"""The layers of configuration: flags, over variables, over a model's block, over the rest of the file."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from vera.config.dotted import value_of
from vera.config.jsonfile import editing, read_object
from vera.config.paths import Paths
from vera.config.schema import Config, McpServerConfig, Strategy, validate
from vera.config.variables import read_variables


class Temporary(Struct):
    """What /compact flags change until Vera exits."""

    auto: bool | None = None
    strategy: Strategy | None = None
    threshold: int | None = None  # per cent


def _merged(low: Mapping[str, Any], high: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(low)
    for key, value in high.items():
        if isinstance(value, dict) and isinstance(low.get(key), dict):
            merged[key] = _merged(low[key], value)
        elif value is not None:
            merged[key] = value
    return merged


def _assign(values: dict[str, Any], key: str, value: Any) -> None:
    """Set a key such as `compaction.mode`; None removes it, and a block that it leaves empty."""
    name, _, rest = key.partition(".")
    if rest:
        block = dict(values.get(name) or {})
        block[rest] = value
        if value is None:
            del block[rest]
        value = block or None
    if value is None:
        values.pop(name, None)
    else:
        values[name] = value


class Settings:
    """`config` is what applies; `saved` is what the file alone says. Keys are dotted, as in `compaction.mode`."""

    def __init__(self, paths: Paths, flags: Mapping[str, Any] | None = None, *, use_variables: bool = True) -> None:
        self.paths = paths
        self.temporary = Temporary()
        self._flags = {key: value for key, value in (flags or {}).items() if value is not None}
        self._variables = read_variables() if use_variables else {}
        self._added_servers: dict[str, McpServerConfig] = {}
        self._load(read_object(paths.config))

    def _resolve(self, stored: dict[str, Any]) -> tuple[Config, Config, dict[str, Config]]:
        """What the file alone says, what applies, and what applies to each model that has a block."""
        saved = validate(stored, str(self.paths.config))
        shared = {key: value for key, value in stored.items() if key != "models"}
        for_models = {}
        for ref in saved.models:
            values = _merged(shared, stored["models"][ref])
            for_models[ref] = self._overruled(values, validate(values, f"{self.paths.config}: models.{ref}"))
        return saved, self._overruled(stored, saved), for_models

    def _overruled(self, values: dict[str, Any], config: Config) -> Config:
        """`config`, which was made from `values`, under the variables and the flags."""
        for origin, layer in (("VERA_* variables", self._variables), ("Command line", self._flags)):
            if layer:
                values = _merged(values, layer)
                config = validate(values, origin)
        return replace(config, mcp_servers=config.mcp_servers | self._added_servers)

    def _load(self, stored: dict[str, Any]) -> None:
        self.saved, self.config, self._for_models = self._resolve(stored)
        self._stored = stored

    def config_for(self, model_ref: str) -> Config:
        """`config`, with that model's own block laid over the top level of the file."""
        return self._for_models.get(model_ref, self.config)

    def as_if(self, config: Config) -> "Settings":
        """A copy in which `config` applies, to every model."""
        trial = copy(self)
        trial.config, trial._for_models = config, {}
        return trial

    def is_set_for(self, model_ref: str, key: str) -> bool:
        """Whether that model's own block holds this key."""
        return model_ref in self._for_models and value_of(self._stored["models"][model_ref], key) is not None

    def is_set(self, key: str) -> bool:
        """Whether the file holds this key."""
        return value_of(self._stored, key) is not None

    def overruled_by(self, key: str) -> str | None:
        """The flag or variable that takes this key's place, if any."""
        if key in self._flags:
            return "--" + key.replace("_", "-")
        if value_of(self._variables, key) is not None:
            return "VERA_" + key.replace(".", "__").upper()
        return None

    def save(self, changes: Mapping[str, Any]) -> None:
        """Store these keys and no others; None returns a key to its default. ConfigError means nothing changed."""
        with editing(self.paths.config) as stored:
            for key, value in changes.items():
                if not isinstance(stored.get(key.partition(".")[0]) or {}, dict) and "." in key:
                    self._resolve(stored)  # names the block that is no object
                _assign(stored, key, value)
            self._resolve(stored)
        self._load(stored)

    def add_servers(self, servers: Mapping[str, McpServerConfig]) -> None:
        """An editor's MCP servers. They replace the file's of the same name, and are never saved."""
        self._added_servers |= servers
        self._load(self._stored)

    def release(self, *keys: str) -> None:
        """Stop a flag or variable from overruling these top-level keys: the user has since chosen otherwise."""
        for key in keys:
            self._flags.pop(key, None)
            self._variables.pop(key, None)
        self._load(self._stored)
