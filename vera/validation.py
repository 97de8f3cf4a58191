"""Checks JSON that a person or a model wrote against a `Block`, and says what is wrong in plain words."""

from collections.abc import Iterator
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct

Place = tuple[str, ...]  # the keys that lead to a value

_WANTED = {
    str: "a string",
    int: "a positive whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    tuple: "a list",
}
_FLAGS = dict.fromkeys(("yes", "y", "on", "t"), True) | dict.fromkeys(("no", "n", "off", "f"), False)


class Block(Struct, frozen=True):
    """A JSON object. A field's `Annotated` may give a function that parses it, and an `Also`. A null is left out."""

    ignores_unknown_keys: ClassVar[bool] = False

    @classmethod
    def translated(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The object as it is to be checked."""
        return given

    def check(self) -> None:
        """Raise ValueError if the fields do not go together."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"  # a field may hold a key


class Also:
    """Other keys under which a field may be given."""

    def __init__(self, *keys: str) -> None:
        self.keys = keys


class Problem(NamedTuple):
    kind: Literal["missing", "unknown", "type", "value"]
    place: Place
    words: str = ""  # what was wanted, for a type; the whole cause, for a value
    block: type[Block] | None = None  # that lacks an unknown key


class Invalid(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = problems


B = TypeVar("B", bound=Block)


@cache
def fields_of(block: type[Block]) -> dict[str, msgspec.structs.FieldInfo]:
    """By their own keys."""
    return {field.encode_name: field for field in msgspec.structs.fields(block)}


def bare(annotation: Any) -> Any:
    """A type without what makes it annotated or optional."""
    while get_origin(annotation) in (Annotated, Union, UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def _extras(annotation: Any) -> Iterator[Any]:
    while get_origin(annotation) in (Annotated, Union, UnionType):
        yield from getattr(annotation, "__metadata__", ())
        annotation = get_args(annotation)[0]


@cache
def _by_any_key(block: type[Block]) -> dict[str, msgspec.structs.FieldInfo]:
    own = fields_of(block)
    others = ((extra, field) for field in own.values() for extra in _extras(field.type) if isinstance(extra, Also))
    return {key: field for also, field in others for key in also.keys} | own


def checked(block: type[B], given: Any, place: Place = ()) -> B:
    """Raises Invalid, with every problem. None of them quotes a value, unless a field's own parser does."""
    if not isinstance(given, dict):
        raise Invalid(Problem("type", place, "an object, in braces"))
    fields = _by_any_key(block)
    values: dict[str, Any] = {}
    problems: list[Problem] = []
    for key, value in block.translated(given).items():
        if (field := fields.get(key)) is None:
            if not block.ignores_unknown_keys:
                problems.append(Problem("unknown", (*place, key), block=block))
        elif value is not None:
            try:
                value = _value(field.type, value, (*place, key))
            except Invalid as error:
                problems += error.problems
            if values.setdefault(field.name, value) != value:
                problems.append(Problem("value", (*place, key), f'"{key}" contradicts "{field.encode_name}".'))
    absent = (key for key, field in fields_of(block).items() if field.required and field.name not in values)
    if problems := [*(Problem("missing", (*place, key)) for key in absent), *problems]:
        raise Invalid(*problems)
    built = block(**values)
    try:
        built.check()
    except ValueError as error:
        raise Invalid(Problem("value", place, str(error))) from None
    return built


def _value(annotation: Any, given: Any, place: Place) -> Any:
    kind = bare(annotation)
    try:
        for parse in filter(callable, _extras(annotation)):
            given = parse(given)
        return None if given is None else _converted(kind, given, place)
    except ValueError as error:
        if str(error) and not isinstance(error, msgspec.ValidationError):
            raise Invalid(Problem("value", place, str(error))) from None
        raise Invalid(Problem("type", place, _wanted(kind, given))) from None


def _converted(kind: Any, given: Any, place: Place) -> Any:
    container, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, type) and issubclass(kind, Block):
        return checked(kind, given, place)
    if container is dict and parts[1] is not Any:
        pairs = msgspec.convert(given, dict).items()
        return {_value(parts[0], key, (*place, key)): _member(parts[1], one, (*place, key)) for key, one in pairs}
    if container in (list, tuple):
        members = enumerate(msgspec.convert(given, list))
        return container(_member(parts[0], one, (*place, str(index))) for index, one in members)
    if kind is bool and isinstance(given, str):
        given = _FLAGS.get(given.lower(), given)
    return msgspec.convert(given, kind, strict=False)


def _member(annotation: Any, given: Any, place: Place) -> Any:
    if given is None:  # only a field has a default for it to stand for
        raise Invalid(Problem("type", place, _wanted(bare(annotation), given)))
    return _value(annotation, given, place)


def _wanted(kind: Any, given: Any) -> str:
    if get_origin(kind) is Literal:  # only a wrong choice is quoted: any other misplaced value could be a key
        return f"{' or '.join(map(str, get_args(kind)))}, not {str(given)[:20]!r}"
    return _WANTED.get(get_origin(kind) or kind, "an object, in braces")
