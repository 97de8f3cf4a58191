"""Sizes and fractions as people type them."""

import re
from decimal import Decimal

_SIZE = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)|(\d+(?:\.\d+)?) ?([km])", re.ASCII | re.IGNORECASE)
_FRACTION = re.compile(r"(\d*\.?\d+) ?(%?)", re.ASCII)
_UNITS = {"M": 1024**2, "k": 1024}


def parse_size(value: object) -> int:
    """A positive whole number from `8192`, `8,192` or `8k`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if match := _SIZE.fullmatch(str(value).strip()):
        plain, scaled, unit = match.groups()
        size = int(plain.replace(",", "")) if plain else int(Decimal(scaled) * (1024 if unit in "kK" else 1024**2))
        if 0 < size < 10**30:  # beyond that, arithmetic with fractions overflows
            return size
    raise ValueError(f"{value!r} is not a positive whole number such as 3, 8192, 8,192 or 8k")


def parse_fraction(value: object) -> float:
    """A number between 0 and 1 from `0.82` or `82%`."""
    if match := _FRACTION.fullmatch(str(value).strip()):
        fraction = float(Decimal(match[1]) / (100 if match[2] else 1))
        if 0 < fraction < 1:
            return fraction
    raise ValueError(f"{value!r} is not a fraction between 0 and 1, such as 0.82 or 82%")


def format_size(size: int) -> str:
    """A setting, exactly: `8k` if it is a whole number of k, else `3,000`."""
    return next((f"{size // step}{unit}" for unit, step in _UNITS.items() if size % step == 0), f"{size:,}")


def round_size(size: int) -> str:
    """A measurement, briefly: `640`, `1.5k`, `12k`."""
    for unit, step in _UNITS.items():
        if size >= step:
            return f"{size / step:.{1 if size < 10 * step else 0}f}".removesuffix(".0") + unit
    return str(size)
