"""What a tool is: its definition, its typed arguments and its handler, in one object."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from vera.messages.chat import ToolCall, ToolSpec
from vera.messages.tooling import ToolKind
from vera.text import encodable, one_line
from vera.tools.action import Action, ToolError
from vera.tools.workspace import Workspace

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", dict: "object", list: "array"}
_WANTED = {
    "string": "a string",
    "integer": "a positive whole number",
    "boolean": "true or false",
    "object": "a JSON object",
    "array": "a list",
}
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


Count = Annotated[int, BeforeValidator(_whole_number)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_unquoted)]


class Arguments(BaseModel):
    """A tool's arguments. Other agents' names for one go in its `validation_alias`, which costs no tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    unlisted: ClassVar[frozenset[str]] = frozenset()  # fields that are honoured but left out of the definition


A = TypeVar("A", bound=Arguments)


def _schema(annotation: Any) -> dict[str, Any]:
    if get_origin(annotation) is Literal:
        return {"type": "string", "enum": list(get_args(annotation))}
    if kind := _JSON_TYPES.get(get_origin(annotation) or annotation):
        return {"type": kind}
    return _schema(get_args(annotation)[0])  # optional, or annotated


@dataclass(frozen=True)
class Tool(Generic[A]):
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
        fields = {
            key: field for key, field in self.arguments.model_fields.items() if key not in self.arguments.unlisted
        }
        properties = {key: _schema(field.annotation) for key, field in fields.items()}
        required = [key for key, field in fields.items() if field.is_required()]
        return ToolSpec(self.name, self.description, {"type": "object", "properties": properties, "required": required})

    def read(self, call: ToolCall) -> A:
        """The call's arguments, or a ToolError that shows how to call. A null counts as left out."""
        parsed = call.parsed()
        if parsed is None and self.text_argument:
            parsed = {self.text_argument: call.arguments}
        if parsed is None:
            problem = "The arguments are not a valid JSON object, or were cut off. Nothing was run."
            raise ToolError(f"{problem} {self._usage()}")
        given = {key: encodable(v) if isinstance(v, str) else v for key, v in parsed.items() if v is not None}
        try:
            return self.arguments.model_validate(given)
        except ValidationError as error:
            problems = list(dict.fromkeys(self._problems(error)))[:_MOST_PROBLEMS]
            raise ToolError(" ".join([*problems, self._usage()])) from None

    def _usage(self) -> str:
        parameters = self.spec.parameters
        names = (key if key in parameters["required"] else f"{key}?" for key in parameters["properties"])
        return f"Call {self.name}({', '.join(names)})."

    def _problems(self, error: ValidationError) -> Iterator[str]:
        for problem in error.errors():
            key = one_line(".".join(map(str, problem["loc"])), 40)
            if problem["type"] == "missing":
                yield f'Missing argument "{key}".'
            elif problem["type"] == "extra_forbidden":
                yield f'Unknown argument "{key}".'
            elif problem["type"] == "value_error" and (own_words := str(problem["ctx"]["error"])):
                yield own_words
            elif field := self.arguments.model_fields.get(key):
                schema = _schema(field.annotation)
                yield f'The argument "{key}" must be {" or ".join(schema.get("enum", ())) or _WANTED[schema["type"]]}.'
            else:
                yield f"{key}: {problem['msg']}.".removeprefix(": ")
