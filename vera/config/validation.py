"""Checks values against the dataclasses of the schema.

It drives pydantic's validator directly, since pydantic's models would take a fifth of a short run to load.
"""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache, partial
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic_core import CoreSchema, ErrorDetails, SchemaValidator, ValidationError, core_schema

from vera.errors import ConfigError

_PLAIN: dict[Any, CoreSchema] = {
    str: core_schema.str_schema(),
    int: core_schema.int_schema(),
    float: core_schema.float_schema(),
    bool: core_schema.bool_schema(),
}


class Block:
    """A JSON object, as a dataclass. A field's `Annotated` function parses it, and its "key" metadata renames it."""

    ignores_unknown_keys = False

    def check(self) -> None:
        """Raise ValueError if the fields do not go together."""


def _key(field: Field[Any]) -> str:
    return str(field.metadata.get("key", field.name))


def _inner_keys(block: Any) -> Iterator[tuple[str, str]]:
    """Each key of the blocks within `block`, with the key of its block."""
    for outer in fields(block):
        if is_dataclass(outer.type):
            yield from ((_key(inner), _key(outer)) for inner in fields(outer.type))


def _hint(block: Any, key: str) -> str:
    from difflib import get_close_matches

    known, inner = [_key(field) for field in fields(block)], dict(_inner_keys(block))
    if near := get_close_matches(key, known, 1):
        return f'did you mean "{near[0]}"?'
    if near := get_close_matches(key.rpartition(".")[2], inner, 1):
        return f'did you mean "{near[0]}" inside "{inner[near[0]]}"?'
    return f"the keys are {', '.join(known)}"


def _known_keys(block: Any, given: Any) -> dict[str, Any]:
    """Name a misspelt key, and leave out a null, which means the default."""
    if not isinstance(given, dict):
        raise ValueError("this must be an object, in braces")
    known = {_key(field) for field in fields(block)}
    for key in given:
        if key not in known and not block.ignores_unknown_keys:
            raise ValueError(f'unknown key "{key}"; {_hint(block, key)}')
    return {key: value for key, value in given.items() if value is not None}


def _build(block: type[Block], values: dict[str, Any]) -> Block:
    built = block(**values)
    built.check()
    return built


def _block_schema(block: Any) -> CoreSchema:
    members = {
        field.name: core_schema.typed_dict_field(
            _schema(field.type),
            required=field.default is MISSING and field.default_factory is MISSING,
            validation_alias=_key(field),
        )
        for field in fields(block)
    }
    built = core_schema.no_info_after_validator_function(partial(_build, block), core_schema.typed_dict_schema(members))
    return core_schema.no_info_before_validator_function(partial(_known_keys, block), built)


def _schema(annotation: Any) -> CoreSchema:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is None:
        return _PLAIN.get(annotation) or _block_schema(annotation)
    if origin is Annotated:
        return core_schema.no_info_before_validator_function(parts[1], _schema(parts[0]))
    if origin is Literal:
        return core_schema.literal_schema(list(parts))
    if origin is dict:
        return core_schema.dict_schema(_schema(parts[0]), _schema(parts[1]))
    if origin is tuple:
        return core_schema.no_info_after_validator_function(tuple, core_schema.list_schema(_schema(parts[0])))
    return _schema(parts[0])  # optional


@cache
def _validator(block: type) -> SchemaValidator:
    return SchemaValidator(_schema(block))


def _describe(problem: ErrorDetails, origin: str) -> str:
    place = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "literal_error":  # only a wrong choice is quoted: any other misplaced value could be a key
        cause += f", not {str(problem['input'])[:20]!r}"
    return ": ".join(filter(None, (origin, place, cause)))


def checked(block: type, values: Mapping[str, Any], origin: str) -> Any:
    """An instance of `block`. The error names `origin`, each key at fault and what it accepts."""
    try:
        return _validator(block).validate_python(dict(values))
    except ValidationError as error:
        raise ConfigError("\n".join(_describe(problem, origin) for problem in error.errors())) from None
