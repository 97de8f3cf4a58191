"""What a tool is: its definition, its typed arguments and its handler, in one object."""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args, get_origin

from msgspec import Struct

from vera.messages.chat import ToolCall, ToolSpec
from vera.messages.tooling import ToolKind
from vera.text import encodable, one_line
from vera.tools.action import Action, ToolError
from vera.tools.workspace import Workspace
from vera.validation import Block, Invalid, Problem, bare, checked, fields_of

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", dict: "object", list: "array"}
_MOST_PROBLEMS = 5


def _whole_number(value: Any) -> int:
    """Small models quote their numbers."""
    if isinstance(value, str) and (digits := value.strip().removeprefix("#")).isdecimal() and len(digits) < 16:
        return int(digits)
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15:
        return math.ceil(value)
    raise ValueError


def _unquoted(value: Any) -> Any:
    return ToolCall("", "", value).parsed() if isinstance(value, str) else value


Count = Annotated[int, _whole_number]
JsonObject = Annotated[dict[str, Any], _unquoted]


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {encodable(key): _encodable(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_encodable, value))
    return encodable(value) if isinstance(value, str) else value


class Arguments(Block, frozen=True):
    """A tool's arguments. Other agents' names for one go in an `Also`, which costs no tokens."""

    unlisted: ClassVar[frozenset[str]] = frozenset()  # fields that are honoured but left out of the definition


A = TypeVar("A", bound=Arguments)


def _schema(kind: Any) -> dict[str, Any]:
    if get_origin(kind) is Literal:
        return {"type": "string", "enum": list(get_args(kind))}
    return {"type": _JSON_TYPES[get_origin(kind) or kind]}


def _worded(problem: Problem) -> str:
    key = one_line(".".join(problem.place), 40)
    return {
        "missing": f'Missing argument "{key}".',
        "unknown": f'Unknown argument "{key}".',
        "type": f'The argument "{key}" must be {problem.words}.',
        "value": problem.words,
    }[problem.kind]


class Tool(Struct, Generic[A], frozen=True):
    name: str
    description: str  # every request pays for each word
    arguments: type[A]
    prepare: Callable[[Workspace, A], Action]
    kind: ToolKind = "other"
    runs_beside: Literal["nothing", "readers", "subagents"] = "nothing"  # its neighbours in one reply
    other_names: tuple[str, ...] = ()  # what other agents call it, in lower case
    is_offered: bool = True  # False for a tool that is understood, but not worth a definition
    text_argument: str = ""  # takes the whole text of a call whose arguments are not JSON

    @property
    def spec(self) -> ToolSpec:
        fields = {key: field for key, field in fields_of(self.arguments).items() if key not in self.arguments.unlisted}
        properties = {key: _schema(bare(field.type)) for key, field in fields.items()}
        required = [key for key, field in fields.items() if field.required]
        return ToolSpec(self.name, self.description, {"type": "object", "properties": properties, "required": required})

    def read(self, call: ToolCall) -> A:
        """The call's arguments, or a ToolError that shows how to call. A null counts as left out."""
        parsed = call.parsed()
        if parsed is None and self.text_argument:
            parsed = {self.text_argument: call.arguments}
        if parsed is None:
            problem = "The arguments are not a valid JSON object, or were cut off. Nothing was run."
            raise ToolError(f"{problem} {self._usage()}")
        try:
            return checked(self.arguments, _encodable(parsed))
        except RecursionError:
            raise ToolError(f"The arguments are nested too deeply. {self._usage()}") from None
        except Invalid as error:
            problems = list(map(_worded, error.problems[:_MOST_PROBLEMS]))
            raise ToolError(" ".join([*problems, self._usage()])) from None

    def _usage(self) -> str:
        parameters = self.spec.parameters
        names = (key if key in parameters["required"] else f"{key}?" for key in parameters["properties"])
        return f"Call {self.name}({', '.join(names)})."
