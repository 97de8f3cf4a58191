"""The APIs, by the names that configuration gives them."""

from vera.config.schema import Api
from vera.providers.apis.anthropic import Anthropic
from vera.providers.apis.base import Dialect
from vera.providers.apis.ollama import Ollama
from vera.providers.apis.openai_chat import Chat
from vera.providers.apis.openai_responses import Responses

DIALECTS: dict[Api, type[Dialect]] = {
    "openai-chat": Chat,
    "openai-responses": Responses,
    "anthropic": Anthropic,
    "ollama": Ollama,
}
