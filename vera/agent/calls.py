"""Runs one step's tool calls, so that each gets exactly one result whatever happens."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from vera.agent.approvals import Refusal, TurnStopped, refusal_of
from vera.agent.crash import describe_crash
from vera.agent.runtime import Runtime
from vera.checkpoints.checkpoints import Watch
from vera.context.cap import Batch, Capped
from vera.context.state import ContextState
from vera.errors import StoreError
from vera.messages.chat import ToolCall
from vera.messages.entries import Outcome, ResultEntry
from vera.messages.events import Listener, ToolProgress, ToolStarted
from vera.messages.tooling import Approval, FileChange, ToolOutput
from vera.text import one_line
from vera.tools.action import Action
from vera.tools.toolbox import Toolbox

INTERRUPTED = "[interrupted by the user]"
_NOT_RUN = "[not run: the turn was interrupted]"
_LOST = "[Vera stopped before this call's result was saved. It may or may not have run.]"
_CUT_OFF = "The reply reached its length limit inside this call's arguments, so it was not run. Use smaller calls."


class _Pending(Struct):
    """One call, from the reply that made it until its result is logged."""

    call: ToolCall
    output: ToolOutput | None = None
    outcome: Outcome = "skipped"
    reason: str = ""
    changes: tuple[FileChange, ...] = ()  # those that a checkpoint found


class CallRunner:
    """`asker` goes before the title of each question."""

    def __init__(
        self, runtime: Runtime, state: ContextState, toolbox: Toolbox, emit: Listener, *, asker: str = ""
    ) -> None:
        self._asker = asker
        self._runtime = runtime
        self._state = state
        self._toolbox = toolbox
        self._emit = emit

    async def run(self, calls: Sequence[ToolCall], *, cut_off: bool) -> list[ResultEntry]:
        batch = Batch(self._state.policy, len(calls), self._state.conversation.outputs)
        step = [_Pending(call) for call in calls]
        if cut_off and calls[-1].parsed() is None:
            step[-1].output = ToolOutput(_CUT_OFF, is_error=True)
        results: list[ResultEntry] = []
        try:
            for group in self._groups(step):
                await self._run_together([pending for pending in group if pending.output is None])
                outputs = [self._shown(pending) for pending in group]
                for index, (pending, output) in enumerate(zip(group, outputs, strict=True), 1):
                    results.append(self._record(pending, output, batch.cap(output, outputs[index:])))
        except (asyncio.CancelledError, TurnStopped):
            for pending in step[len(results) :]:
                self._record(pending, output := self._shown(pending), batch.cap(output))
            raise
        return results

    def _groups(self, step: Sequence[_Pending]) -> list[list[_Pending]]:
        """Neighbours that only read go together, as do neighbouring subagents; all else goes one by one."""

        def company(pending: _Pending) -> object:
            tool = self._toolbox.tool_for(pending.call)
            return tool.runs_beside if tool and tool.runs_beside != "nothing" else id(pending)

        return [list(group) for _, group in groupby(step, company)]

    async def _run_together(self, group: Sequence[_Pending]) -> None:
        """Every call has ended, cancelled or not, when the first failure is raised."""

        async def run(pending: _Pending) -> None:
            try:
                await self._run(pending)
            except TurnStopped:  # at once, or the next call's question would appear
                for other in tasks:
                    if other is not asyncio.current_task():
                        other.cancel()
                raise
            except StoreError:
                raise
            except Exception as error:  # a fault in one tool must not cost the other calls their results
                crash = describe_crash(error, self._runtime.settings)
                self._runtime.notify(crash, "warning")
                pending.output = ToolOutput(crash.partition("\n")[0], is_error=True)

        tasks = [asyncio.create_task(run(pending)) for pending in group]
        for ending in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(ending, Exception):
                raise ending

    async def _run(self, pending: _Pending) -> None:
        if self._toolbox.kind_of(pending.call) == "execute" and not self._runtime.permissions.approve_all:
            await self._runtime.runner.start()  # or preparing the call would start it, and hold up the screen
        action: Action | None = self._toolbox.prepare(pending.call)
        while action:
            try:
                refusal = await self._attempt(pending, action)
            except (asyncio.CancelledError, TurnStopped):
                pending.output = action.declined(INTERRUPTED if pending.outcome == "ran" else _NOT_RUN)
                raise
            if refusal:
                pending.output, pending.reason = action.declined(refusal.text), refusal.reason
                if pending.outcome != "ran":
                    pending.outcome = "refused"
                if refusal.stops_turn:
                    raise TurnStopped
                return
            assert pending.output
            action = action.follow_up(pending.output) if action.follow_up else None

    async def _attempt(self, pending: _Pending, action: Action) -> Refusal | None:
        if action.forbidden:
            what = one_line(f"{pending.call.name} {action.subject}", 200)
            self._runtime.notify_if_unattended(f"Refused, as it is not allowed here: {what}")
            return Refusal(action.forbidden)
        if refusal := await self._ask(pending, action, action.approval):
            return refusal
        watch = Watch()
        try:
            async with AsyncExitStack() as guards:
                if action.effect == "changed":
                    guards.enter_context(self._runtime.runner.approved_changes())
                if action.may_change_any_file:
                    await guards.enter_async_context(self._runtime.checkpoints.watching(watch))
                if watch.problem and not action.approval and not self._runtime.permissions.approve_all:
                    question = Approval("Run this with no way back", action.subject, "command", warning=watch.problem)
                    if refusal := await self._ask(pending, None, question):
                        return refusal
                await self._perform(pending, action)
                return None
        finally:
            pending.changes += watch.changes
            if watch.problem:
                self._runtime.warn_once(watch.problem)

    async def _ask(self, pending: _Pending, action: Action | None, approval: Approval | None) -> Refusal | None:
        if approval is None:
            return None
        named = replace(approval, call_id=pending.call.id, title=self._asker + approval.title)
        return await refusal_of(self._runtime, named, action)

    async def _perform(self, pending: _Pending, action: Action) -> None:
        call = pending.call
        pending.outcome = "ran"
        self._emit(ToolStarted(call, self._runtime.masker.mask(action.subject), self._toolbox.kind_of(call)))
        pending.output = await action.run(lambda text: self._emit(ToolProgress(call.id, text)))

    def _shown(self, pending: _Pending) -> ToolOutput:
        """Masked, before it is capped, saved, shown or sent."""
        output = pending.output or self._toolbox.prepare(pending.call).declined(_NOT_RUN)
        if output.effect == "read" and self._runtime.guidance.is_skill(self._runtime.project.folder / output.subject):
            output = replace(output, is_skill=True)
        return self._runtime.masker.mask_output(output)

    def _record(self, pending: _Pending, output: ToolOutput, capped: Capped) -> ResultEntry:
        entry = ResultEntry(
            call_id=pending.call.id,
            name=pending.call.name,
            text=capped.text,
            is_error=output.is_error,
            effect=output.effect,
            subject=output.subject,
            outcome=pending.outcome,
            reason=pending.reason,
            span=capped.span,
            file_lines=output.file_lines,
            whole=capped.whole,
            digest=output.digest,
            gist=output.gist,
            server=output.server,
            is_skill=output.is_skill,
            steps=output.steps,
            diff=output.diff,
            images=output.images,
            changes=output.changes + pending.changes,
            saved=capped.saved,
        )
        return self._state.conversation.append(self._state.counted(entry))

    def close_lost_calls(self) -> None:
        """Answer the calls that a crash or a full disk left open."""
        for call in list(self._state.projection.open_calls.values()):
            self._record(_Pending(call, outcome="ran"), ToolOutput(_LOST, is_error=True), Capped(_LOST))
