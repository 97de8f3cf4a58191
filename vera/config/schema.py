"""The keys of config.json. None stands for a default that depends on the window; `policy` works those out."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from vera.config.units import format_size, parse_fraction, parse_size
from vera.errors import ConfigError


def http_url(url: str) -> str:
    if not url.strip().lower().startswith(("http://", "https://")):
        raise ValueError("the address must start with http:// or https://")
    return url.strip()


Url = Annotated[str, AfterValidator(http_url)]
Size = Annotated[int, BeforeValidator(parse_size)]
Fraction = Annotated[float, BeforeValidator(parse_fraction)]
Api = Literal["openai-chat", "openai-responses", "anthropic", "ollama"]
Strategy = Literal["llm", "mechanical"]
Mode = Literal["default", "conservative", "aggressive"]
TrimLevel = Literal["tight", "normal", "relaxed"]
Effort = Literal["off", "low", "medium", "high"]


class _Block(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        """Name a misspelt key; a null means the default."""
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                nested = [f"{block}.{name}" for block, model in _NESTED.items() for name in model.model_fields]
                near = get_close_matches(key, known, 1) or get_close_matches(key, nested, 1, 0.5)
                hint = f'did you mean "{_as_written(near[0])}"?' if near else f"the keys are {', '.join(known)}"
                raise ValueError(f'unknown key "{key}"; {hint}')
        return {key: value for key, value in given.items() if value is not None}


def _as_written(key: str) -> str:
    block, _, name = key.rpartition(".")
    return f'{name}" inside "{block}' if block else name


class ProviderConfig(_Block):
    api: Api = "openai-chat"
    base_url: Url
    api_key_env: str | None = None
    headers: dict[str, str] = {}


class CompactionConfig(_Block):
    trigger_fraction: Fraction | None = None
    trigger_tokens: Size | None = None
    target_fraction: Fraction | None = None
    target_tokens: Size | None = None
    summary_word_cap: Size = 3000
    retained_user_turns: Size = 2
    auto: bool = True
    strategy: Strategy = "llm"
    mode: Mode = "conservative"
    notify: bool = True
    model: str | None = None


class ToolResultsConfig(_Block):
    ceiling_bytes: Size | None = None
    total_budget_bytes: Size | None = None
    stub_after_turns: Size = 3
    aging_level: TrimLevel = "normal"

    @model_validator(mode="after")
    def _limit_within_budget(self) -> Self:
        if self.ceiling_bytes and self.total_budget_bytes and self.ceiling_bytes > self.total_budget_bytes:
            raise ValueError(
                f"ceiling_bytes ({format_size(self.ceiling_bytes)}) must not exceed "
                f"total_budget_bytes ({format_size(self.total_budget_bytes)})"
            )
        return self


class SandboxConfig(_Block):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()


class McpServerConfig(BaseModel):
    """Other programs share this shape and add keys of their own, so unknown keys are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    disabled: bool = False

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        return self


_NESTED: dict[str, type[_Block]] = {"compaction": CompactionConfig, "tool_results": ToolResultsConfig}


class Config(_Block):
    version: Literal[1] = 1
    model: str | None = None
    base_url: Url | None = None
    providers: dict[str, ProviderConfig] = {}
    effort: Effort | None = None
    theme: Literal["dark", "light"] = "dark"
    context_limit: Size | None = None
    compaction: CompactionConfig = Field(default_factory=CompactionConfig.model_construct)
    tool_results: ToolResultsConfig = Field(default_factory=ToolResultsConfig.model_construct)
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig.model_construct)
    mcp_servers: dict[str, McpServerConfig] = Field(default={}, alias="mcpServers")


def _cause(problem: ErrorDetails) -> str:
    # Only a wrong choice is quoted: any other misplaced value could be a key.
    given = f", not {str(problem['input'])[:20]!r}" if problem["type"] == "literal_error" else ""
    return problem["msg"].removeprefix("Value error, ") + given


def validate(values: Mapping[str, Any], origin: str) -> Config:
    """Check one layer of configuration. The error names `origin`, each key at fault and what it accepts."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problems = ((".".join(map(str, problem["loc"])), _cause(problem)) for problem in error.errors())
        raise ConfigError("\n".join(": ".join(filter(None, (origin, *problem))) for problem in problems)) from None
