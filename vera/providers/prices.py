"""Estimated cost, for providers that do not state it."""

from vera.messages.chat import Usage
from vera.providers import catalogue


def price(ref: str, usage: Usage) -> float | None:
    """Dollars at the catalogue's rates, or None for a model that it does not list."""
    if not (found := catalogue.find(ref)):
        return None
    import genai_prices

    provider, model = found
    cached = min(usage.cached or 0, usage.input)
    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=cached,
        cache_write_tokens=min(usage.cache_written, usage.input - cached),
        output_tokens=usage.output,
    )
    return float(model.calc_price(counts, provider).total_price)
