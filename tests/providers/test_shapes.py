"""Requests, held against the types of the official SDKs."""

import types
import typing
from collections.abc import Iterable

import pytest
from typing_extensions import get_type_hints, is_typeddict

from tests.providers.kit import CALL, picture
from tests.support.server import Canned
from vera.messages.chat import ToolMessage, UserMessage


def faults(value, kind, path="body"):
    """Where `value` departs from an SDK's type. Pydantic would let unknown keys and lazy iterables through."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, option, path) for option in arguments), key=len)
    if origin in (typing.Required, typing.Annotated):
        return faults(value, arguments[0], path)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{path} is {value!r}"]
    if is_typeddict(kind) and isinstance(value, dict):
        hints = get_type_hints(kind, include_extras=True)
        required = {key for key, hint in hints.items() if typing.get_origin(hint) is typing.Required}
        found = [f"{path}.{key} is unknown or missing" for key in (value.keys() - hints) | (required - value.keys())]
        return found + [f for key in value.keys() & hints for f in faults(value[key], hints[key], f"{path}.{key}")]
    if origin in (list, Iterable) and isinstance(value, list):
        return [fault for at, item in enumerate(value) for fault in faults(item, arguments[0], f"{path}[{at}]")]
    plain = origin or kind
    fits = plain in (str, int, bool, dict, object, types.NoneType) and isinstance(value, plain)
    return [] if fits else [f"{path} is no {kind}"]


def sdk_type(api):
    if api == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params
    elif api == "openai-chat":
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Params
    else:
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Params
    return Params


async def full_request(linked, api, folder, effort):
    reasoning = "" if api == "openai-chat" else "Hm."  # OpenAI's own Chat API has no field for it
    link = linked([Canned("Looking.", [CALL], reasoning), "Seen.", "Done."], api=api, name="openai")
    user, reply, result = await link.step(UserMessage("Look.", (picture(folder),)))
    history = await link.step(user, reply, ToolMessage(result.call_id, "read", "A picture.", True, user.images))
    await link.ask(*history, UserMessage("Thanks."), room=9000, cache_key="talk", effort=effort)
    return link.body


@pytest.mark.parametrize("effort", ["off", "high"])
@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
async def test_requests_match_the_sdks_types(linked, api, tmp_path, effort):
    body = await full_request(linked, api, tmp_path, effort)
    assert faults(body, sdk_type(api)) == []
    assert faults(body | {"tools": [{"nmae": "read"}]}, sdk_type(api))


async def test_ollama_requests_match_its_sdks_model(linked, tmp_path):
    from ollama._types import ChatRequest, Message

    body = await full_request(linked, "ollama", tmp_path, "high")
    for message in body["messages"]:
        message["images"] = [{"value": image} for image in message.get("images", ())]
    assert [Message(**message) for message in body["messages"]][2].tool_calls[0].function.arguments == CALL[1]
    assert ChatRequest(**body).tools[0].function.name == "read"
    assert body.keys() - ChatRequest.model_fields.keys() <= {"truncate", "shift"}  # which only the server knows
