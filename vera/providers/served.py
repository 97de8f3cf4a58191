"""One model as its server describes it, and reading such descriptions whatever shape they come in."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from vera.config.schema import Api
from vera.providers.replies.builder import mended, whole_number

_WINDOW_FIELDS = (
    "max_model_len",
    "max_input_tokens",
    "context_window",
    "context_length",
    "top_provider.context_length",
    "max_context_length",
    "meta.n_ctx",
)
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens", "top_provider.max_completion_tokens")


class Served(Struct, frozen=True):
    name: str
    api: Api
    window: int | None = None  # with `usual_window`, the most that a request may ask for
    max_output: int | None = None
    usual_window: int | None = None  # set where each request chooses its window
    serial: bool = False
    can_constrain: bool = False
    lacks: frozenset[str] = frozenset()
    rolls: bool = False  # a reply that reaches the window may push the history out, and so never end
    unloaded: bool = False  # its true window shows only once it has answered
    listed_instead: tuple[str, ...] = ()

    def window_under(self, context_limit: int | None) -> int | None:
        """The window that requests get."""
        if not self.usual_window:
            return self.window
        asked = context_limit or self.usual_window
        return min(asked, self.window or asked)


def from_entry(name: str, api: Api, entry: Any) -> Served:
    """From an entry of a /models page."""
    window = size_at(entry, *_WINDOW_FIELDS)
    model = Served(name, api, window, size_at(entry, *_OUTPUT_FIELDS))
    return as_llama_cpp(model, window) if value_at(entry, "owned_by") == "llamacpp" else model


def as_llama_cpp(model: Served, window: int | None) -> Served:
    """Its router gives no window until the model has been loaded."""
    on_chat = model.api == "openai-chat"
    return replace(model, window=window, serial=True, can_constrain=on_chat, unloaded=window is None)


def value_at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def size_at(value: Any, *paths: str) -> int | None:
    """The smallest of the sizes at `paths`."""
    return min(filter(None, (whole_number(value_at(value, path)) for path in paths)), default=None)


def by_name(page: Any, path: str, key: str) -> dict[str, Any]:
    """The objects of the list at `path`, by their `key`."""
    entries = value_at(page, path)
    listed = entries if isinstance(entries, list) else ()
    return {mended(name): entry for entry in listed if isinstance(name := value_at(entry, key), str) and name}
