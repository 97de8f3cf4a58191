"""A model that is only a script. It reaches no network, and refuses an oversized request as a server would."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator

from vera.context.items import measure
from vera.context.state import Preamble
from vera.demo.script import AFTERWARDS, SUMMARY, TURNS, Answer
from vera.errors import Overflow
from vera.messages.chat import ModelInfo, Reply, Request, StreamEvent, TextDelta, ToolCall, Usage, UserMessage

WINDOW = 4096


class StandIn:
    ref = "demo/stand-in"
    info = ModelInfo(WINDOW, "the demo", serial=True)

    def __init__(self, pace: float) -> None:
        self._pace = pace
        self._steps: Iterator[Answer] = iter(())
        self._calls = 0

    def begin_turn(self, message: str) -> None:
        self._steps = iter(TURNS.get(message, AFTERWARDS))

    async def describe(self) -> None:
        pass

    async def complete(self, request: Request, on_event: Callable[[StreamEvent], None]) -> Reply:
        size = sum(Preamble(request.system, request.tools).counted) + sum(map(measure, request.messages))
        if size > WINDOW:
            raise Overflow(f"The request has {size:,} tokens; the window holds {WINDOW:,}.", counted=size)
        step = Answer(SUMMARY) if request.aside else next(self._steps, AFTERWARDS[-1])
        await asyncio.sleep(0.5 * self._pace)
        for word in re.findall(r"\s*\S+", step.text):
            on_event(TextDelta(word))
            await asyncio.sleep(0.015 * self._pace)
        self._calls += 1
        calls = (ToolCall(f"demo{self._calls}", step.tool, json.dumps(step.arguments)),) if step.tool else ()
        return Reply(step.text, calls, usage=Usage(size, measure(UserMessage(step.text))))

    async def aclose(self) -> None:
        pass
