"""The one turn loop. The main conversation and every subagent run it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from vera.agent.approvals import TurnStopped, refusal_of
from vera.agent.calls import CallRunner
from vera.agent.coaching import Coach
from vera.agent.prompt import system_prompt
from vera.agent.repetition import NUDGE, LoopDetector
from vera.agent.runtime import Runtime
from vera.agent.spend import priced
from vera.agent.summarizer import ModelSummarizer
from vera.context.cap import result_limit
from vera.context.manager import ContextManager
from vera.context.state import ContextState, Preamble
from vera.context.tokens import guess
from vera.errors import ContextError, ModelError, Overflow, PayloadTooLarge
from vera.messages.chat import Model, Reply, Request, Retrying, StreamEvent, TextDelta
from vera.messages.entries import AssistantEntry, NoticeEntry, UserEntry
from vera.messages.events import Appended, Listener
from vera.messages.tooling import Approval
from vera.repository.skill_list import skill_list
from vera.store.conversation import Conversation
from vera.tools.task import TaskRunner, task_tool
from vera.tools.toolbox import BUILT_IN, Toolbox
from vera.tools.workspace import Workspace

RECOVERIES = 6  # for one step
_GO_ON = "Your reply was cut off because the window was full. There is room now: go on from where it stopped."
_ANSWER = "Your reply was empty. Go on with the task, or give your answer."


class Agent:
    """One conversation with its tools and its context. The main one gets `run_task`, and a subagent a `briefing`."""

    def __init__(
        self,
        runtime: Runtime,
        conversation: Conversation,
        emit: Listener,
        *,
        run_task: TaskRunner | None = None,
        briefing: str = "",
    ) -> None:
        self.conversation = conversation
        self._runtime = runtime
        self._emit = emit
        self._briefing = briefing
        self._asker = "" if run_task else "Subagent: "
        self._warned_of_truncation = False
        self.workspace = Workspace(
            runtime.project,
            conversation,
            runtime.permissions,
            runtime.runner,
            runtime.checkpoints,
            runtime.masker,
            lambda: result_limit(self.state.policy),
        )
        delegation = [task_tool(run_task)] if run_task else []
        self.toolbox = Toolbox(self.workspace, [*BUILT_IN, *delegation, *runtime.mcp.tools()])
        self.state = ContextState(conversation, self._preamble(), runtime.settings, lambda: runtime.models.current)
        waiting = partial(runtime.doing, "compacting") if run_task else nullcontext
        self.context = ContextManager(self.state, ModelSummarizer(runtime, conversation), waiting)
        self.calls = CallRunner(runtime, self.state, self.toolbox, emit, asker=self._asker)
        self._coach = Coach(runtime.settings.paths, runtime.project, conversation, self.toolbox)
        conversation.observers.append(lambda entry: emit(Appended(entry)))

    def _preamble(self, skills: str = "") -> Preamble:
        files, started = self._runtime.guidance.standing, self.conversation.header.created
        system = system_prompt(self.workspace.folder, started, files, skills, self._briefing)
        return Preamble(system, self.toolbox.specs, files)

    def refresh_preamble(self) -> None:
        skills = skill_list(self._runtime.guidance.skills, self.state.policy.working_window, guess)
        self.context.replace_preamble(self._preamble(skills))

    def refresh_instructions(self) -> None:
        self.refresh_preamble()
        if held := self.context.folder_instructions:
            withdrawn = dict.fromkeys(held, "")
            self._give_instructions(withdrawn | self._runtime.guidance.deeper(map(self._path, held)))

    def follow_instructions_for(self, paths: Iterable[str]) -> None:
        self._give_instructions(self._runtime.guidance.deeper({self._path(path) for path in paths}))

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self.workspace.folder / name))

    def _give_instructions(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            self.context.set_folder_instructions(name, text)

    def tell(self, text: str) -> None:
        """Add words of Vera's own to the conversation."""
        self.context.admit(UserEntry(text=text, origin="vera"))

    async def answer(self, between_steps: Callable[[], Awaitable[None]] | None = None) -> AssistantEntry:
        """Work on the latest message until the model stops calling tools."""
        has_resumed = has_asked_again = False
        loops = LoopDetector()
        with self.context.turn():
            while True:
                self._runtime.allowance.take_step()
                reply = await self._step()
                if reply.calls:
                    has_asked_again = False
                    await self._carry_out(reply, loops)
                    if between_steps:
                        await between_steps()
                elif reply.finish == "length" and not has_resumed and self._ran_out_of_window(reply):
                    has_resumed = True
                    await self.context.make_room()
                    if reply.text.strip():
                        self.tell(_GO_ON)
                elif reply.finish == "stop" and not reply.text.strip() and not has_asked_again:
                    has_asked_again = True
                    self.tell(_ANSWER)
                else:
                    return self._checked(reply)

    async def _carry_out(self, reply: AssistantEntry, loops: LoopDetector) -> None:
        results = await self.calls.run(reply.calls, cut_off=reply.finish == "length")
        named = (result.subject for result in results if result.effect in ("read", "changed") and not result.is_error)
        self.follow_instructions_for([*named, *(change.path for result in results for change in result.changes)])
        match loops.judge(reply.calls, results):
            case "nudge":
                self.tell(NUDGE)
            case "stop":
                await self._stop_or_ask(
                    f"Its last {loops.repeats} steps repeated earlier calls, with the same results."
                )
                loops.start_over()

    async def _stop_or_ask(self, finding: str) -> None:
        runtime = self._runtime
        if runtime.approver is None or runtime.permissions.approve_all:
            raise ModelError(f"Stopped: the model is going round in circles. {finding}")
        question = Approval(f"{self._asker}The model is going round in circles. Let it go on?", finding)
        if refusal := await refusal_of(runtime, question):
            if not refusal.reason:
                raise TurnStopped
            self.context.admit(UserEntry(text=refusal.reason, origin="queued"))

    def _ran_out_of_window(self, reply: AssistantEntry) -> bool:
        return not reply.text.strip() or self.state.request_tokens() > self.state.policy.max_request

    def _checked(self, reply: AssistantEntry) -> AssistantEntry:
        if not reply.text.strip():
            if reply.finish == "length":
                raise ModelError("The model reached its output limit before it wrote any answer.")
            raise ModelError("The model ended its turn without an answer, twice.")
        if reply.finish == "length":
            self._warn("The reply reached the model's output limit and was cut off.")
        return reply

    async def _step(self) -> AssistantEntry:
        model = self._runtime.models.active()
        await model.describe()
        refusals: list[ModelError] = []
        try:
            while True:
                serial = model.info.serial and self._runtime.models.summarizes_itself
                request = await self.context.next_request(serial=serial)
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
            reply = await self._coach.complete(model, request, on_event)
        except asyncio.CancelledError:
            if text := "".join(streamed):
                self._log(AssistantEntry(text=text, finish="interrupted", model=model.ref, request_tokens=figure))
            raise
        self._check_count(reply, figure)
        entry = self._log(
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
        if reply.finish == "refused":
            raise ModelError(reply.refusal or "The model refused to answer.")
        return entry

    def _check_count(self, reply: Reply, expected: int) -> None:
        if not reply.usage or not reply.usage.input or self._warned_of_truncation:
            return
        if reply.undercounted or reply.usage.input < expected // 2 - 1024:
            self._warned_of_truncation = True
            self._warn(
                f"The server counted {reply.usage.input:,} tokens in a request that should have had more, so it may be "
                "dropping messages. If its window is smaller than it says, set the context limit in /settings."
            )

    def _log(self, entry: AssistantEntry) -> AssistantEntry:
        return self.conversation.append(self.state.counted(entry))

    def _warn(self, text: str) -> None:
        self.conversation.append(NoticeEntry(text=text, level="warning"))

    def close(self) -> None:
        self.context.abandon()
        self.conversation.close()
