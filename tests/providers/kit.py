"""Shorthand for talking to a model in tests."""

import asyncio
import json
from dataclasses import dataclass, field

from tests.support.server import Canned
from vera.messages.chat import AssistantMessage, Image, Request, Retrying, TextDelta, ToolMessage, ToolSpec, UserMessage
from vera.providers.timeouts import Timeouts

QUICK = Timeouts(first_pause=0)
READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
CALL = ("read", {"path": "a.txt"})
HI = UserMessage("hi")
SECTIONS = ("Context", "Decisions", "Files modified", "Tools used", "Open questions / TODO")
SUMMARY = "\n\n".join(f"## {section}\nThe numbered files were read, one after another." for section in SECTIONS)


@dataclass
class Link:
    server: object
    model: object
    settings: object
    events: list = field(default_factory=list)

    async def ask(self, *messages, **options):
        return await self.model.complete(Request("Be brief.", [READ], messages or [HI], **options), self.events.append)

    async def step(self, *messages, result="ok", **options):
        """The history after one more reply, with its calls answered."""
        reply = await self.ask(*messages, **options)
        results = [ToolMessage(call.id, call.name, result) for call in reply.calls]
        return [*(messages or [HI]), AssistantMessage(reply.text, reply.calls, reply.replay), *results]

    async def info(self):
        await self.model.describe()
        return self.model.info

    @property
    def body(self):
        return self.server.requests[-1].body

    @property
    def retries(self):
        return [event for event in self.events if isinstance(event, Retrying)]

    @property
    def streamed(self):
        return "".join(event.text for event in self.events if isinstance(event, TextDelta))


def asks_for_summary(seen):
    return seen.last.role == "user" and SECTIONS[-1] in seen.last.text


def stream(*events):
    """A reply made of exactly these events; a string is sent as it is."""
    frames = (event if isinstance(event, str) else f"data: {json.dumps(event)}\n\n" for event in events)
    return Canned(body="".join(frames), headers={"Content-Type": "text/event-stream"})


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def picture(folder, name="a.png"):
    (folder / name).write_bytes(name.encode())
    return Image(str(folder / name), "image/png", 1, 1, len(name))


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)
