"""Words what is wrong with a file of settings."""

from collections.abc import Mapping
from typing import Any

from vera.errors import ConfigError
from vera.validation import B, Block, Invalid, Problem, checked, fields_of


def _hint(block: type[Block], key: str) -> str:
    from difflib import get_close_matches

    known = fields_of(block)
    blocks = {
        name: one.type for name, one in known.items() if isinstance(one.type, type) and issubclass(one.type, Block)
    }
    inner = {inner: outer for outer, nested in blocks.items() for inner in fields_of(nested)}
    if near := get_close_matches(key, known, 1):
        return f'did you mean "{near[0]}"?'
    if near := get_close_matches(key.rpartition(".")[2], inner, 1):
        return f'did you mean "{near[0]}" inside "{inner[near[0]]}"?'
    return f"the keys are {', '.join(known)}"


def _describe(problem: Problem, origin: str) -> str:
    place, cause = problem.place, problem.words
    if problem.block:
        place, cause = place[:-1], f'unknown key "{place[-1]}"; {_hint(problem.block, place[-1])}'
    elif problem.kind == "missing":
        cause = "this is required"
    elif problem.kind == "type":
        cause = f"this must be {problem.words}"
    return ": ".join(filter(None, (origin, ".".join(place), cause)))


def read_block(block: type[B], values: Mapping[str, Any], origin: str) -> B:
    """The error names `origin`, each key at fault and what it accepts."""
    try:
        return checked(block, dict(values))
    except Invalid as error:
        raise ConfigError("\n".join(_describe(problem, origin) for problem in error.problems)) from None
