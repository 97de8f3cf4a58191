"""Estimated cost, for providers that do not state it."""

from vera.messages.chat import Usage
from vera.providers import catalogue


def price(ref: str, usage: Usage) -> float | None:
    """Dollars at the catalogue's rates, or None for a model that it does not list."""
    found = catalogue.calculate(ref, usage)
    return float(found.total_price) if found else None
