"""The one turn loop. The main conversation and every subagent run it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext

from vera.agent.calls import CallRunner
from vera.agent.prompt import system_prompt
from vera.agent.runtime import Runtime
from vera.agent.spend import priced
from vera.agent.summarizer import ModelSummarizer
from vera.context.cap import result_limit
from vera.context.manager import ContextManager
from vera.context.state import ContextState, Preamble
from vera.errors import ContextError, ModelError, Overflow, PayloadTooLarge
from vera.messages.chat import Model, Request, Retrying, StreamEvent, TextDelta
from vera.messages.entries import AssistantEntry, NoticeEntry, UserEntry
from vera.messages.events import Appended, Listener
from vera.store.conversation import Conversation
from vera.tools.task import TaskRunner, task_tool
from vera.tools.toolbox import BUILT_IN, Toolbox
from vera.tools.workspace import Workspace

RECOVERIES = 6  # for one step
REPEATS = 8  # of a step whose calls all fail
_GO_ON = "Your reply was cut off because the window was full. There is room now: go on from where it stopped."


class Agent:
    """One conversation with its tools and its context. Only the main one gets `run_task`."""

    def __init__(
        self,
        runtime: Runtime,
        conversation: Conversation,
        instructions: str,
        emit: Listener,
        run_task: TaskRunner | None = None,
        waiting: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self.conversation = conversation
        self.workspace = Workspace(
            runtime.project, conversation, runtime.permissions, runtime.runner, lambda: result_limit(self.state.policy)
        )
        delegation = [task_tool(run_task)] if run_task else []
        self.toolbox = Toolbox(self.workspace, [*BUILT_IN, *delegation, *runtime.mcp.tools()])
        system = system_prompt(conversation.header, instructions, subagent=run_task is None)
        self.state = ContextState(
            conversation, Preamble(system, self.toolbox.specs), runtime.settings, lambda: runtime.model
        )
        self.context = ContextManager(self.state, ModelSummarizer(runtime, conversation), waiting)
        self.calls = CallRunner(runtime, self.state, self.toolbox, emit, asker="" if run_task else "Subagent: ")
        self._runtime = runtime
        self._emit = emit
        self._warned_of_truncation = False
        conversation.observers.append(lambda entry: emit(Appended(entry)))

    async def answer(self, between_steps: Callable[[], Awaitable[None]] | None = None) -> AssistantEntry:
        """Work on the latest message until the model stops calling tools."""
        resumed = False
        failing: list[tuple[str, str]] = []
        repeats = 0
        with self.context.turn():
            while True:
                reply = await self._step()
                if reply.calls:
                    results = await self.calls.run(reply.calls, cut_off=reply.finish == "length")
                    attempt = [(call.name, call.arguments) for call in reply.calls]
                    repeats = repeats + 1 if attempt == failing else 1
                    failing = attempt if all(result.is_error for result in results) else []
                    if failing and repeats == REPEATS:
                        raise ModelError(f"Stopped: the model made the same failing call {REPEATS} times in a row.")
                    if between_steps:
                        await between_steps()
                elif reply.finish == "length" and not resumed and self._ran_out_of_window(reply):
                    resumed = True
                    await self.context.make_room()
                    if reply.text.strip():
                        self.context.admit(UserEntry(text=_GO_ON, origin="vera"))
                else:
                    return self._checked(reply)

    def _ran_out_of_window(self, reply: AssistantEntry) -> bool:
        return not reply.text.strip() or self.state.request_tokens() > self.state.policy.max_request

    def _checked(self, reply: AssistantEntry) -> AssistantEntry:
        if reply.finish == "refused":
            raise ModelError("The model refused to answer.")
        if reply.finish == "length":
            if not reply.text.strip():
                raise ModelError("The model reached its output limit before it wrote any answer.")
            self._warn("The reply reached the model's output limit and was cut off.")
        elif not reply.text.strip():
            self._warn("The model ended its turn without an answer.")
        return reply

    async def _step(self) -> AssistantEntry:
        model = self._runtime.active_model()
        await model.describe()
        refusals: list[ModelError] = []
        try:
            while True:
                request = await self.context.next_request(serial=model.info.serial and self._summarizes_itself())
                try:
                    return await self._ask(model, request)
                except ModelError as error:
                    refusals.append(error)
                    if len(refusals) > RECOVERIES or not await self.context.recover(error):
                        raise
        except (ModelError, ContextError) as error:
            if refusals and isinstance(refusals[0], Overflow | PayloadTooLarge) and self.state.policy.auto:
                self.state.suspected_limit = None  # shrinking did not help, so the guess behind it was wrong
                raise refusals[-1] from error
            raise

    def _summarizes_itself(self) -> bool:
        """Whether a summary would go to the server that is doing the work."""
        other = self._runtime.settings.config.compaction.model
        return not other or other.partition("/")[0] == self.state.model_ref.partition("/")[0]

    async def _ask(self, model: Model, request: Request) -> AssistantEntry:
        streamed: list[str] = []
        history, figure = self.state.projection.tokens, self.state.request_tokens()

        def on_event(event: StreamEvent) -> None:
            if isinstance(event, TextDelta):
                streamed.append(event.text)
            elif isinstance(event, Retrying):
                streamed.clear()
            self._emit(event)

        try:
            reply = await model.complete(request, on_event)
        except asyncio.CancelledError:
            if text := "".join(streamed):
                self._log(AssistantEntry(text=text, finish="interrupted", model=model.ref, request_tokens=figure))
            raise
        if reply.usage and 0 < reply.usage.input < figure // 2 - 1024 and not self._warned_of_truncation:
            self._warned_of_truncation = True
            self._warn(
                f"The server counted {reply.usage.input:,} tokens in a request of about {figure:,}, so it may be "
                "dropping messages. If its window is smaller than it says, set the context limit in /settings."
            )
        return self._log(
            AssistantEntry(
                text=reply.text,
                calls=reply.calls,
                reasoning=reply.reasoning,
                replay=reply.replay,
                finish=reply.finish,
                model=model.ref,
                usage=priced(model.ref, reply.usage),
                history_tokens=history,
                preamble_length=self.state.preamble.length,
                request_tokens=figure,
            )
        )

    def _log(self, entry: AssistantEntry) -> AssistantEntry:
        return self.conversation.append(self.state.counted(entry))

    def _warn(self, text: str) -> None:
        self.conversation.append(NoticeEntry(text=text, level="warning"))

    def close(self) -> None:
        self.context.abandon()
        self.conversation.close()
