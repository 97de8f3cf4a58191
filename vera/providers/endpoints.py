"""Where each provider is, and which key belongs to it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from vera.config.keys import USUAL_VARIABLES, origin, stored_key, variable_key
from vera.config.schema import Api, ProviderConfig
from vera.config.settings import Settings
from vera.errors import ConfigError

HOSTED: dict[str, tuple[Api, str]] = {
    "anthropic": ("anthropic", "https://api.anthropic.com/v1"),
    "openai": ("openai-responses", "https://api.openai.com/v1"),
    "openrouter": ("openai-chat", "https://openrouter.ai/api/v1"),
    "gemini": ("openai-chat", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "deepseek": ("openai-chat", "https://api.deepseek.com/v1"),
}
LOCAL: dict[str, tuple[Api, str]] = {
    "ollama": ("ollama", "http://127.0.0.1:11434"),
    "lmstudio": ("openai-chat", "http://127.0.0.1:1234/v1"),
    "llamacpp": ("openai-chat", "http://127.0.0.1:8080/v1"),
    "vllm": ("openai-chat", "http://127.0.0.1:8000/v1"),
}
BUILT_IN = HOSTED | LOCAL
UNNAMED = "server"  # the provider that --base-url stands for

_ROUTES = ("/chat/completions", "/responses", "/messages", "/api/chat")


@dataclass(frozen=True, slots=True)
class Key:
    value: str = ""
    variable: str | None = None  # where it is expected, unless it is stored or not needed

    def __repr__(self) -> str:
        return f"Key(variable={self.variable!r})"

    def hidden_in(self, text: str) -> str:
        """A letter or two, as given to a server that checks nothing, is no secret and would garble the text."""
        return text.replace(self.value, "[key]") if len(self.value) > 3 else text

    @property
    def is_sendable(self) -> bool:
        return all("!" <= character <= "~" for character in self.value)


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    api: Api
    base_url: str
    key: Key

    @property
    def origin(self) -> str:
        return origin(self.base_url)

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "::1", "0.0.0.0")

    @property
    def path(self) -> str:
        """Where the API's routes start. People give it with or without /v1, or give a whole route."""
        path = urlsplit(self.base_url).path.rstrip("/")
        for route in _ROUTES:
            path = path.removesuffix(route)
        return path.removesuffix("/v1") + "/v1" if not path or self.api == "anthropic" else path

    @property
    def root(self) -> str:
        """Where a local server's own routes start."""
        return self.path.removesuffix("/v1").removesuffix("/api")

    def url(self, path: str) -> str:
        """`path` on this server. A query in the address, such as Azure's api-version, is kept."""
        base, (path, _, query) = urlsplit(self.base_url), path.partition("?")
        return base._replace(path=path, query=base.query or query).geturl()

    def run_by(self, *vendors: str) -> bool:
        """Whether the address, or the name that the user gave it, is that of one of `vendors`."""
        words = {self.name, *self.host.replace("generativelanguage", "gemini").split(".")}
        return not words.isdisjoint(vendors)


def check_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or " " in url or not url.isprintable():
            raise ValueError("give a host, as in http://127.0.0.1:8080/v1")
    except ValueError as error:
        raise ConfigError(f"The server's address is not valid: {error}") from None


def providers(settings: Settings) -> dict[str, ProviderConfig]:
    """The user's providers, then the built-in ones whose names they leave free."""
    known = dict(settings.config.providers)
    for name, (api, url) in BUILT_IN.items():
        known.setdefault(name, ProviderConfig.model_construct(api=api, base_url=url))
    return known


def endpoint(settings: Settings, name: str, provider: ProviderConfig) -> Endpoint:
    check_address(provider.base_url)
    return Endpoint(name, provider.api, provider.base_url, _key(settings, name, provider))


def endpoint_at(settings: Settings, name: str, api: Api, url: str) -> Endpoint:
    """A server given by address alone. It gets a key only if that is the address of a provider which has one."""
    check_address(url)
    known = providers(settings)
    owners = [owner for owner, provider in known.items() if origin(provider.base_url) == origin(url)]
    if not owners:
        return Endpoint(name, api, url, Key())
    owner = name if name in owners else owners[0]
    return Endpoint(name, api if owner in LOCAL else known[owner].api, url, _key(settings, owner, known[owner]))


def _key(settings: Settings, name: str, provider: ProviderConfig) -> Key:
    named = provider.api_key_env
    if not (named and variable_key(named)) and (stored := stored_key(settings.paths, name, provider.base_url)):
        return Key(stored)
    usual = (USUAL_VARIABLES[vendor] for vendor, (_, url) in HOSTED.items() if origin(url) == origin(provider.base_url))
    variable = named or next(usual, None)
    return Key(variable_key(variable), variable) if variable else Key()
