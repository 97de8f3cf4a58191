"""What the genai-prices catalogue knows of hosted models. Loading it takes 0.15 s, so most names never do."""

import re
from functools import cache
from typing import TYPE_CHECKING

from vera.messages.chat import Usage
from vera.providers.endpoints import LOCAL

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_VENDORS = ("anthropic", "openai", "openrouter", "gemini", "deepseek", "groq", "mistral", "cerebras", "together")
# Behind a gateway only the name tells. Open models are left out: whoever hosts them sets their window and price.
_HOSTED_NAME = re.compile(r"gpt-\d|o\d(-|$)|claude-|gemini-|grok-|deepseek-(chat|reasoner)")
# The catalogue gives input and output together, but OpenAI limits input on its own.
_INPUT_LIMITS = {400_000: 272_000, 1_000_000: 922_000, 1_050_000: 922_000}


def may_know(ref: str) -> bool:
    provider, _, name = ref.partition("/")
    return provider in _VENDORS or (provider not in LOCAL and bool(_HOSTED_NAME.match(name)))


def calculate(ref: str, usage: Usage) -> "PriceCalculation | None":
    if not may_know(ref):
        return None
    import genai_prices

    cached = min(usage.cached or 0, usage.input)
    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=cached,
        cache_write_tokens=min(usage.cache_written, usage.input - cached),
        output_tokens=usage.output,
    )
    provider, _, name = ref.partition("/")
    try:
        return genai_prices.calc_price(counts, name, provider_id=provider if provider in _VENDORS else None)
    except LookupError:
        return None


@cache
def window(ref: str) -> int | None:
    if not (found := calculate(ref, Usage())) or not (size := found.model.context_window):
        return None
    return _INPUT_LIMITS.get(size, size) if re.search(r"gpt-[5-9]", found.model.id) else size
