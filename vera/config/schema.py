"""The keys of config.json. None stands for a default that depends on the window; `policy` works those out."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from msgspec import field
from msgspec.structs import asdict

from vera.config.problems import read_block
from vera.config.units import format_size, parse_fraction, parse_size
from vera.validation import Block


def http_url(url: object) -> str:
    if not isinstance(url, str) or not url.strip().lower().startswith(("http://", "https://")):
        raise ValueError("the address must start with http:// or https://")
    return url.strip()


def _model_ref(ref: str) -> str:
    if not all(ref.partition("/")):
        raise ValueError("name the model as PROVIDER/NAME, as /status shows it")
    return ref


Url = Annotated[str, http_url]
Size = Annotated[int, parse_size]
Fraction = Annotated[float, parse_fraction]
ModelRef = Annotated[str, _model_ref]
Api = Literal["openai-chat", "openai-responses", "anthropic", "ollama"]
Strategy = Literal["llm", "mechanical"]
Mode = Literal["default", "conservative", "aggressive"]
TrimLevel = Literal["tight", "normal", "relaxed", "lean"]
Effort = Literal["off", "low", "medium", "high"]


class ProviderConfig(Block, frozen=True, kw_only=True):
    api: Api = "openai-chat"
    base_url: Url
    api_key_env: str | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def as_saved(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}


class CompactionOverrides(Block, frozen=True):
    trigger_fraction: Fraction | None = None
    trigger_tokens: Size | None = None
    target_fraction: Fraction | None = None
    target_tokens: Size | None = None
    summary_word_cap: Size = 3000
    retained_user_turns: Size = 2


class CompactionConfig(CompactionOverrides, frozen=True):
    auto: bool = True
    strategy: Strategy = "llm"
    mode: Mode = "conservative"
    notify: bool = True
    model: str | None = None


class ToolResultsConfig(Block, frozen=True):
    ceiling_bytes: Size | None = None
    total_budget_bytes: Size | None = None
    stub_after_turns: Size = 3
    aging_level: TrimLevel = "normal"

    def check(self) -> None:
        if self.ceiling_bytes and self.total_budget_bytes and self.ceiling_bytes > self.total_budget_bytes:
            raise ValueError(
                f"ceiling_bytes ({format_size(self.ceiling_bytes)}) must not exceed "
                f"total_budget_bytes ({format_size(self.total_budget_bytes)})"
            )


class ModelOverrides(Block, frozen=True):
    """The keys that a model's own block may hold. `Settings.config_for` gives what applies to that model."""

    context_limit: Size | None = None
    compaction: CompactionOverrides = field(default_factory=CompactionOverrides)
    tool_results: ToolResultsConfig = field(default_factory=ToolResultsConfig)


class SandboxConfig(Block, frozen=True):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()


class McpServerConfig(Block, frozen=True):
    ignores_unknown_keys: ClassVar[bool] = True  # other programs share this shape, and add keys of their own

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    disabled: bool = False

    def check(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')


class Config(Block, frozen=True):
    version: Literal[1] = 1
    model: str | None = None
    base_url: Url | None = None
    providers: dict[str, ProviderConfig] = field(default_factory=dict)
    effort: Effort | None = None
    theme: Literal["dark", "light"] = "dark"
    context_limit: Size | None = None
    compaction: CompactionConfig = field(default_factory=CompactionConfig)
    tool_results: ToolResultsConfig = field(default_factory=ToolResultsConfig)
    models: dict[ModelRef, ModelOverrides] = field(default_factory=dict)
    sandbox: SandboxConfig = field(default_factory=SandboxConfig)
    mcp_servers: dict[str, McpServerConfig] = field(default_factory=dict, name="mcpServers")


def validate(values: Mapping[str, Any], origin: str) -> Config:
    """Check one layer of configuration. ConfigError names `origin`, each key at fault and what it accepts."""
    return read_block(Config, values, origin)
