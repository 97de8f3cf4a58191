"""Tool calls without the server's tool support: each reply is one JSON object, which the server holds to a schema."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from vera.messages.chat import AssistantMessage, Constraint, Message, Request, ToolMessage, ToolSpec, UserMessage

ANSWER = ToolSpec(
    "answer",
    "Tell the user the outcome, once all of the request is done. This ends your turn.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_GUIDE = 'You act by calling a tool, as JSON: {"name": TOOL, "arguments": {...}}. The tools:'


def reply_schema(constraint: Constraint) -> dict[str, Any] | None:
    if not constraint.tools:
        return None
    tools = (*constraint.tools, ANSWER) if constraint.may_answer else constraint.tools
    return {"anyOf": list(map(_call_schema, tools))}


def _call_schema(tool: ToolSpec) -> dict[str, Any]:
    properties = {
        "name": {"const": tool.name},
        "arguments": tool.parameters | {"additionalProperties": False},
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def as_plain_chat(request: Request) -> Request:
    """The request with its tools described in the instructions, and its history in the syntax that is wanted."""
    if not request.tools:
        return request
    system = "\n".join((request.system, "", _GUIDE, *map(_signature, (*request.tools, ANSWER))))
    messages: list[Message] = []
    for from_model, group in groupby(request.messages, lambda message: isinstance(message, AssistantMessage)):
        run = list(group)
        text = "\n\n".join(part for message in run for part in _as_text(message))
        images = tuple(image for m in run if not isinstance(m, AssistantMessage) for image in m.images)
        messages.append(AssistantMessage(text) if from_model else UserMessage(text, images))
    return replace(request, system=system, tools=(), messages=messages)


def _signature(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    names = (name if name in required else f"{name}?" for name in tool.parameters.get("properties", ()))
    return f"- {tool.name}({', '.join(names)}): {tool.description}"


def _as_text(message: Message) -> Iterator[str]:
    if isinstance(message, ToolMessage):
        yield f"{'Error from' if message.is_error else 'Result of'} {message.name}:\n{message.text}"
    elif isinstance(message, UserMessage):
        yield message.text
    elif message.calls:
        for call in message.calls:
            yield _written(call.name, call.parsed())
    else:
        yield _written(ANSWER.name, {"text": message.text})


def _written(name: str, arguments: object) -> str:
    return json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)


def read_reply(written: str, *, partial: bool = False) -> tuple[str, dict[str, Any]] | None:
    """The tool and arguments of a reply, or of as much of it as has come; None if it is not a call."""
    from pydantic_core import from_json  # slow to load, and few models need it

    try:
        reply = from_json(written, allow_partial="trailing-strings") if partial else json.loads(written, strict=False)
    except (ValueError, RecursionError):
        return None
    match reply:
        case {"name": str(name), "arguments": dict(arguments)}:
            return name, arguments
    return None
