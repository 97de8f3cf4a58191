"""The tool definitions, and the check of a call against them. Every request pays for each word here."""

import math
from typing import Any

from vera.messages.chat import ToolCall, ToolSpec
from vera.text import encodable, one_line
from vera.tools.action import ToolError


def _spec(name: str, description: str, /, **arguments: str) -> ToolSpec:
    """Each argument is given as its JSON type, followed by "?" if it is optional."""
    properties = {key: {"type": kind.rstrip("?")} for key, kind in arguments.items()}
    required = [key for key, kind in arguments.items() if not kind.endswith("?")]
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": required})


BUILT_IN: tuple[ToolSpec, ...] = (
    _spec(
        "read",
        "Read a text file or image. For part of a file give offset (first line, from 1) and limit.",
        path="string",
        offset="integer?",
        limit="integer?",
    ),
    _spec("write", "Create a file, or replace all of one you have read.", path="string", content="string"),
    _spec(
        "edit",
        "Replace old with new in a file. old must match exactly one place; keep it short.",
        path="string",
        old="string",
        new="string",
    ),
    _spec(
        "bash",
        "Run a command in a fresh shell in the working folder, without stdin. timeout: seconds, default 120.",
        command="string",
        timeout="integer?",
    ),
    _spec(
        "grep",
        "Search files by regex; gives path:line:text. Skips ignored files.",
        pattern="string",
        path="string?",
        glob="string?",
    ),
    _spec("glob", "List files matching a pattern like src/**/*.py.", pattern="string"),
    _spec(
        "recall",
        "Get back trimmed or summarized parts of this conversation: search by query words, or fetch by id.",
        query="string?",
        id="integer?",
        page="integer?",
    ),
)
TASK = _spec(
    "task", "Give a self-contained job to a subagent. It sees only prompt; you see only its answer.", prompt="string"
)
MCP_CALL = _spec(
    "mcp_call",
    "Call an MCP tool by its SERVER/TOOL name. Get its definition from mcp_find first.",
    name="string",
    arguments="object?",
)


def mcp_find(servers: str) -> ToolSpec:
    return _spec(
        "mcp_find",
        f"Get definitions of tools on the user's MCP servers ({servers}) by query words. No query lists all names.",
        query="string?",
    )


def checked_arguments(call: ToolCall, spec: ToolSpec) -> dict[str, Any]:
    """The call's arguments with the types that `spec` gives. A null counts as left out."""
    properties, required = spec.parameters["properties"], spec.parameters["required"]
    usage = f"Call {spec.name}({', '.join(key if key in required else f'{key}?' for key in properties)})."
    if (parsed := call.parsed()) is None:
        raise ToolError(f"The arguments are not a valid JSON object, or were cut off. Nothing was run. {usage}")
    given = {key: value for key, value in parsed.items() if value is not None}
    problems = [f'Missing argument "{key}".' for key in required if key not in given]
    problems += [f'Unknown argument "{one_line(key, 40)}".' for key in given if key not in properties]
    if problems:
        raise ToolError(" ".join([*problems[:5], usage]))
    return {key: _typed(key, value, properties[key]["type"]) for key, value in given.items()}


def _typed(key: str, value: Any, kind: str) -> Any:
    """Small models quote their numbers and objects, so those are accepted too."""
    match kind, value:
        case "string", str():
            return encodable(value)
        case "integer", str() if (digits := value.strip().removeprefix("#")).isdecimal() and len(digits) < 16:
            return int(digits)
        case "integer", int() | float() if not isinstance(value, bool) and 0 <= value < 1e15:
            return math.ceil(value)
        case "object", dict():
            return value
        case "object", str() if (inner := ToolCall("", "", value).parsed()) is not None:
            return inner
    wanted = {"string": "a string", "integer": "a positive whole number", "object": "a JSON object"}[kind]
    raise ToolError(f'The argument "{key}" must be {wanted}.')
