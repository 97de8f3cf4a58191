"""The fast mode: a real session and real tools, with the script as its model and no HTTP."""

import asyncio
import json
from functools import lru_cache

from benchmarks.replaying.script import Script, sizes_of
from vera.agent.session import Session
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.errors import Overflow
from vera.messages.chat import ModelInfo, Reply, ToolCall

SUMMARY_STEPS = 3  # how long a summary takes


@lru_cache(maxsize=20_000)
def _text(message):
    values = (str(value) for call in getattr(message, "calls", ()) for value in call.parsed().values())
    return "\n".join([message.text, *values])


class ScriptedModel:
    ref = "replay/script"

    def __init__(self, script, window):
        self.script = script
        self.info = ModelInfo(window, "the server")
        self.session = None

    async def describe(self):
        pass

    async def aclose(self):
        pass

    async def complete(self, request, _):
        script = self.script
        tools = json.dumps([[tool.name, tool.description, tool.parameters] for tool in request.tools])
        blocks = [tools, request.system, *map(_text, request.messages)]
        if (tokens := sum(sizes_of(blocks))) > self.info.window:
            script.refused += 1
            raise Overflow("The request is too large.", limit=self.info.window, counted=tokens)
        if request.aside:
            summary, usage = script.summary(blocks, self.info.window)
            await self._take_time()
            return Reply(summary, usage=usage)
        await asyncio.sleep(0)
        text, calls, usage = script.next_step(blocks, {tool.name: tool.parameters for tool in request.tools})
        step = len(script.sizes)
        made = (ToolCall(f"c{step}-{n}", name, json.dumps(given)) for n, (name, given) in enumerate(calls))
        return Reply(text, tuple(made), usage=usage)

    async def _take_time(self):
        script, began = self.script, len(self.script.sizes)
        while len(script.sizes) < began + SUMMARY_STEPS and self.session.activity == "working":
            await asyncio.sleep(0)
        script.blocking += len(script.sizes) == began


async def _replay(script, root, window, config):
    settings = Settings(Paths.under(root / "h"), use_variables=False)
    settings.save(config)
    model = ScriptedModel(script, window)
    session = model.session = Session(settings, root / "w", approve_all=True, model=model)
    for message in script.messages():
        await session.send(message)
        await session.context.finish()
    await session.aclose()


def replay(recording, root, window, config):
    script = Script(recording, root / "w")
    asyncio.run(_replay(script, root, window, config))
    return script
