"""The fast mode: a real session and real tools, with the script as its model and no HTTP."""

import asyncio
import json
from functools import lru_cache

from benchmarks.replaying.script import Script, empty_summary
from vera.agent.session import Session
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.context.tokens import count
from vera.errors import Overflow
from vera.messages.chat import ModelInfo, Reply, ToolCall, Usage

SUMMARY_STEPS = 3  # how long a summary takes

_count = lru_cache(maxsize=20_000)(count)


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
        self._prefixes = set()

    async def describe(self):
        pass

    async def aclose(self):
        pass

    def _usage(self, blocks):
        tokens = cached = prefix = 0
        for block in blocks:
            prefix, size = hash((prefix, block)), _count(block) + 4
            tokens += size
            cached += size * (prefix in self._prefixes)
            self._prefixes.add(prefix)
        return Usage(tokens, cached=cached)

    async def complete(self, request, _):
        script = self.script
        texts = [request.system, *map(_text, request.messages)]
        usage = self._usage([json.dumps([[t.name, t.description, t.parameters] for t in request.tools]), *texts])
        if usage.input > self.info.window:
            script.refused += 1
            raise Overflow("The request is too large.", limit=self.info.window, counted=usage.input)
        if request.aside:
            summary = empty_summary(self.info.window)
            script.bill(usage.input, usage.cached, _count(summary))
            await self._take_time()
            return Reply(summary, usage=usage)
        script.bill(usage.input, usage.cached)
        await asyncio.sleep(0)
        text, calls = script.next_step("\n".join(texts), usage.input, {t.name: t.parameters for t in request.tools})
        step = len(script.sizes)
        made = (ToolCall(f"c{step}-{n}", name, json.dumps(given)) for n, (name, given) in enumerate(calls))
        return Reply(text, tuple(made), usage=usage)

    async def _take_time(self):
        script, began = self.script, len(self.script.sizes)
        script.summaries += 1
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
