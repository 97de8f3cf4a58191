"""What the genai-prices catalogue knows of hosted models. Loading it takes 0.15 s, so most names never do."""

import re
from functools import cache
from typing import TYPE_CHECKING

from vera.providers.endpoints import LOCAL

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_VENDORS = ("anthropic", "openai", "openrouter", "gemini", "deepseek", "groq", "mistral", "cerebras", "together")
# Behind a gateway only the name tells. Open models are left out: whoever hosts them sets their window and price.
_HOSTED_NAME = re.compile(r"gpt-\d|o\d(-|$)|claude-|gemini-|grok-|deepseek-(chat|reasoner)")
# The catalogue gives input and output together, but OpenAI limits input on its own.
_INPUT_LIMITS = {400_000: 272_000, 1_050_000: 922_000}


def may_know(ref: str) -> bool:
    provider, _, name = ref.partition("/")
    return provider in _VENDORS or (provider not in LOCAL and bool(_HOSTED_NAME.match(name)))


@cache
def find(ref: str) -> "tuple[Provider, ModelInfo] | None":
    if not may_know(ref):
        return None
    from genai_prices.data_snapshot import get_snapshot

    provider, _, name = ref.partition("/")
    try:
        return get_snapshot().find_provider_model(name, None, provider if provider in _VENDORS else None, None)
    except LookupError:
        return None


def window(ref: str) -> int | None:
    found = find(ref)
    size = found[1].context_window if found else None
    return _INPUT_LIMITS.get(size, size) if size else None
