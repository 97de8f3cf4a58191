"""Where each provider is, and which key belongs to it."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct, field
from msgspec.structs import replace

from vera.config.keys import ANTHROPIC_TOKEN_VARIABLE, USUAL_VARIABLES, origin, stored_key, variable_key
from vera.config.schema import Api, ProviderConfig
from vera.config.settings import Settings
from vera.errors import ConfigError, ModelError
from vera.secrets.known import header_secrets
from vera.secrets.masking import mask
from vera.text import one_line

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

# Other tools read these, and whoever sets one means the provider's key for that address alone.
_ADDRESS_VARIABLES = {name: [f"{name.upper()}_BASE_URL", f"{name.upper()}_API_BASE"] for name in HOSTED}
_ADDRESS_VARIABLES["gemini"].append("GOOGLE_GEMINI_BASE_URL")
_ADDRESS_VARIABLES["ollama"] = ["OLLAMA_HOST"]
_ROUTES = ("/chat/completions", "/responses", "/messages", "/api/chat")


class Key(Struct, frozen=True):
    value: str = ""
    variable: str | None = None  # where it is expected, unless it is stored or not needed

    def __repr__(self) -> str:
        return f"Key(variable={self.variable!r})"

    @property
    def is_sendable(self) -> bool:
        return all("!" <= character <= "~" for character in self.value)


class Endpoint(Struct, frozen=True):
    name: str
    api: Api
    base_url: str
    key: Key
    headers: Mapping[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Endpoint({self.name})"  # a header may hold a key

    @property
    def origin(self) -> str:
        return origin(self.base_url)

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def is_vendors(self) -> bool:
        """Whether this is the address of a built-in hosted provider itself."""
        return any(origin(url) == self.origin for _, url in HOSTED.values())

    @property
    def path(self) -> str:
        """Where the API's routes start. People give it with or without /v1, or give a whole route."""
        path = urlsplit(self.base_url).path.rstrip("/")
        for route in _ROUTES:
            path = path.removesuffix(route)
        return path or "/v1"

    @property
    def root(self) -> str:
        """Where a local server's own routes start."""
        return self.path.removesuffix("/v1").removesuffix("/api")

    def url(self, path: str) -> str:
        """`path` on this server. A query in the address, such as Azure's api-version, is kept."""
        base, (path, _, query) = urlsplit(self.base_url), path.partition("?")
        return base._replace(path=path, query="&".join(filter(None, (base.query, query)))).geturl()

    def masked(self, text: str) -> str:
        return mask(text, [self.key.value, *header_secrets(self.headers)])

    def check_credentials(self) -> None:
        """ModelError unless the key and the headers can be sent. It never quotes them."""
        key = self.key
        if key.variable and not key.value and not header_secrets(self.headers):
            raise ModelError(f"There is no key for {self.name}. Set {key.variable}, or add a key with /model.")
        if not key.is_sendable:
            raise ModelError(f"The key in {key.variable or 'keys.json'} holds a space or another stray character.")
        for name, value in self.headers.items():
            where = f'The header "{one_line(name, 60)}" of {self.name}'
            if unset := re.search(r"\$\{(\w+)\}|(?:^| )\$([A-Z_]+)$", value):
                raise ModelError(f"{where} needs the variable {unset[1] or unset[2]}, which is not set.")
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
                raise ModelError(f"{where} holds a line break or another stray character.")

    def run_by(self, *vendors: str) -> bool:
        """Whether the address, or the name that the user gave it, is that of one of `vendors`."""
        words = {self.name, *self.host.replace("generativelanguage", "gemini").split(".")}
        return not words.isdisjoint(vendors)


def check_address(url: str, whose: str = "The server's address") -> None:
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or " " in url or not url.isprintable():
            raise ValueError("give a host, as in http://127.0.0.1:8080/v1")
    except ValueError as error:
        raise ConfigError(f"{whose} is not valid: {error}") from None


def address_variable(name: str) -> str | None:
    """The variable that moves a built-in provider to another address, if one is set."""
    return next(filter(variable_key, _ADDRESS_VARIABLES.get(name, ())), None)


def built_in(name: str) -> ProviderConfig:
    api, usual = BUILT_IN[name]
    if not (variable := address_variable(name)):
        return ProviderConfig(api=api, base_url=usual)
    url = _whole_address(variable_key(variable), usual)
    if api == "openai-responses" and not url.startswith(f"{origin(usual)}/"):
        api = "openai-chat"  # what "OpenAI-compatible" means
    return ProviderConfig(api=api, base_url=url)


def _whole_address(given: str, usual: str) -> str:
    """A bare host gets the usual scheme and port. 0.0.0.0 tells a server where to listen, and means this machine."""
    if "://" not in given:
        parts, (host, slash, path) = urlsplit(usual), given.partition("/")
        if host.count(":") > 1 and not host.startswith("["):
            host = f"[{host}]"
        if parts.port and not re.search(r":\d+$", host):
            host += f":{parts.port}"
        given = f"{parts.scheme}://{host}{slash}{path}"
    return re.sub(r"://(0\.0\.0\.0|\[::\])?(?=:\d)", "://127.0.0.1", given)


def providers(settings: Settings) -> dict[str, ProviderConfig]:
    """The user's providers, then the built-in ones whose names they leave free."""
    own = settings.config.providers
    return {**own, **{name: built_in(name) for name in BUILT_IN if name not in own}}


def endpoint(settings: Settings, name: str, provider: ProviderConfig) -> Endpoint:
    if name not in settings.config.providers and (variable := address_variable(name)):
        check_address(provider.base_url, f"The address in {variable}")
    check_address(provider.base_url)
    headers = {header: os.path.expandvars(value).strip() for header, value in provider.headers.items()}
    return Endpoint(name, provider.api, provider.base_url, _key(settings, name, provider), headers)


def endpoint_at(settings: Settings, name: str, api: Api, url: str) -> Endpoint:
    """A server given by address alone. It gets a key only if that is the address of a provider which has one."""
    check_address(url)
    known = providers(settings)
    owners = [owner for owner, provider in known.items() if origin(provider.base_url) == origin(url)]
    if not owners:
        return Endpoint(name, api, url, Key())
    owner = name if name in owners else owners[0]
    owners_own = endpoint(settings, owner, known[owner])
    return replace(owners_own, name=name, api=api if owner in LOCAL else owners_own.api, base_url=url)


def _key(settings: Settings, name: str, provider: ProviderConfig) -> Key:
    named = provider.api_key_env
    if not (named and variable_key(named)) and (stored := stored_key(settings.paths, name, provider.base_url)):
        return Key(stored)
    if named:
        return Key(variable_key(named), named)
    vendors = [vendor for vendor in HOSTED if origin(built_in(vendor).base_url) == origin(provider.base_url)]
    return _usual_key(name if name in vendors else vendors[0]) if vendors else Key()


def _usual_key(vendor: str) -> Key:
    variables = USUAL_VARIABLES[vendor]
    is_gateway = origin(built_in(vendor).base_url) != origin(HOSTED[vendor][1])
    if is_gateway:  # a bearer token is what gateways hand out, so beside one the vendor's own key stays at home
        variables = tuple(sorted(variables, key=lambda variable: variable != ANTHROPIC_TOKEN_VARIABLE))
    if variable := next(filter(variable_key, variables), None):
        return Key(variable_key(variable), variable)
    return Key() if is_gateway else Key("", variables[0])
