"""The model calls behind summaries, with their cost recorded."""

from vera.agent.runtime import Runtime
from vera.agent.spend import priced
from vera.errors import ModelError
from vera.messages.chat import Model, Reply, Request, Retrying, StreamEvent, TextDelta
from vera.messages.entries import SpendEntry
from vera.store.conversation import Conversation


class ModelSummarizer:
    def __init__(self, runtime: Runtime, conversation: Conversation) -> None:
        self._runtime = runtime
        self._conversation = conversation

    async def model(self) -> Model:
        model = self._runtime.models.for_summaries()
        await model.describe()
        return model

    async def complete(self, request: Request, at_most: int) -> Reply:
        written = 0

        def watch(event: StreamEvent) -> None:
            nonlocal written
            if isinstance(event, Retrying):
                written = 0
            elif isinstance(event, TextDelta) and (written := written + len(event.text)) > at_most:
                raise ModelError("the summary ran far past the size asked for")

        model = self._runtime.models.for_summaries()
        reply = await model.complete(request, watch)
        if usage := priced(model.ref, reply.usage):
            self._conversation.append(SpendEntry(purpose="summary", model=model.ref, usage=usage))
        return reply
