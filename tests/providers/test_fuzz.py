"""Whatever a server sends, the outcome is a reply that can be stored and sent back, or a ModelError."""

import json
import random

from msgspec import to_builtins

from tests.providers.kit import CALL, HI
from tests.support.server import APIS, Call, Canned, Seen
from vera.errors import ModelError
from vera.messages.chat import AssistantMessage, ToolMessage

JUNK = [None, True, -1, 1e400, 10**30, "", "x", "\ud800", "[DONE]", [], [None], [[]], {}, {"type": "text"}, {"text": 1}]


def mutated(value, chance):
    if chance.random() < 0.15 or not value or not isinstance(value, dict | list):
        return chance.choice(JUNK)
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if chance.random() < 0.2:
        del copy[key]
    else:
        copy[key] = mutated(copy[key], chance)
    return copy


def damaged_stream(api, chance):
    seen = Seen({"stream_options": {"include_usage": True}}, "", {}, [], tokens=50)
    calls = [Call("call_1", CALL[0], json.dumps(CALL[1]))]
    start, end = APIS[api].events(seen, Canned("Hello", reasoning="Hm"), calls, {"output": 5, "written": 0})
    frames = [*start, *end]
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(frames))
        head, brace, rest = frames[at].partition("{")
        try:
            frames[at] = f"{head}{json.dumps(mutated(json.loads(brace + rest), chance))}\n\n"
        except ValueError:
            frames[at] = chance.choice(frames)
    data = bytearray("".join(frames).encode())
    if chance.random() < 0.2:
        data[chance.randrange(len(data))] = chance.randrange(256)
    return Canned(body=bytes(data), headers={"Content-Type": APIS[api].media_type})


async def test_damaged_streams_never_escape_as_other_errors(linked, api):
    chance, replies = random.Random(api), 0
    link = linked(lambda seen: damaged_stream(api, chance) if len(seen.messages) == 1 else "Fine.", api=api)
    for _ in range(120):
        try:
            reply = await link.ask()
            assert json.dumps(to_builtins(reply), ensure_ascii=False, allow_nan=False).encode()
            assert all(call.id and call.name for call in reply.calls)
            results = [ToolMessage(call.id, call.name, "ok") for call in reply.calls]
            replies += 1
            await link.ask(HI, AssistantMessage(reply.text, reply.calls, reply.replay), *results, HI)
        except ModelError:
            pass
    assert replies > 20 and link.retries
