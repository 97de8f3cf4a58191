"""Runs one step's tool calls, so that each gets exactly one result whatever happens."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from vera.agent.runtime import Runtime
from vera.context.cap import Batch, Capped
from vera.context.state import ContextState
from vera.messages.chat import ToolCall
from vera.messages.entries import ResultEntry
from vera.messages.events import Changed, Listener, ToolProgress, ToolStarted
from vera.messages.tooling import ToolOutput
from vera.tools.action import Action
from vera.tools.toolbox import Toolbox

INTERRUPTED = "[interrupted by the user]"
_NOT_RUN = "[not run: the turn was interrupted]"
_LOST = "[Vera stopped before this call's result was saved. It may or may not have run.]"
_CUT_OFF = "The reply reached its length limit inside this call's arguments, so it was not run. Use smaller calls."
_NO_ONE_TO_ASK = "Refused: this needs the user's approval, and Vera is running without the screen and without --yes."


class CallRunner:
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
        outputs: dict[str, ToolOutput] = {}
        if cut_off and calls[-1].parsed() is None:
            outputs[calls[-1].id] = ToolOutput(_CUT_OFF, is_error=True)
        results: list[ResultEntry] = []
        try:
            for group in self._groups(calls):
                await self._run_together([call for call in group if call.id not in outputs], outputs)
                for index, call in enumerate(group, 1):
                    capped = batch.cap(outputs[call.id], [outputs[later.id] for later in group[index:]])
                    results.append(self._record(call, outputs[call.id], capped))
        except asyncio.CancelledError:
            for call in calls[len(results) :]:
                output = outputs.get(call.id) or ToolOutput(_NOT_RUN, is_error=True)
                self._record(call, output, batch.cap(output))
            raise
        return results

    def _groups(self, calls: Sequence[ToolCall]) -> list[list[ToolCall]]:
        """Neighbours that only read go together, as do neighbouring subagents; all else goes one by one."""

        def company(call: ToolCall) -> object:
            tool = self._toolbox.tool_for(call)
            return tool.runs_beside if tool and tool.runs_beside != "nothing" else call

        return [list(group) for _, group in groupby(calls, company)]

    async def _run_together(self, calls: Sequence[ToolCall], outputs: dict[str, ToolOutput]) -> None:
        # Every call ends, cancelled or not, before the first failure is raised.
        for outcome in await asyncio.gather(*(self._run(call, outputs) for call in calls), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def _run(self, call: ToolCall, outputs: dict[str, ToolOutput]) -> None:
        action = self._toolbox.prepare(call)
        try:
            if refusal := await self._refusal(call, action):
                outputs[call.id] = action.declined(refusal)
            else:
                tool = self._toolbox.tool_for(call)
                self._emit(ToolStarted(call, action.subject, tool.kind if tool else "other"))
                outputs[call.id] = await action.run(lambda text: self._emit(ToolProgress(call.id, text)))
        except asyncio.CancelledError:
            outputs[call.id] = action.declined(INTERRUPTED)
            raise

    async def _refusal(self, call: ToolCall, action: Action) -> str | None:
        if action.approval is None:
            return None
        if self._runtime.approver is None:
            return _NO_ONE_TO_ASK
        decision = await self._runtime.approver(
            replace(action.approval, call_id=call.id, title=self._asker + action.approval.title)
        )
        if decision.answer == "no":
            return f"The user refused this call{': ' + decision.reason if decision.reason else '.'}"
        if decision.answer == "always":
            self._runtime.permissions.grant(action)
            self._runtime.emit(Changed())
        return None

    def _record(self, call: ToolCall, output: ToolOutput, capped: Capped) -> ResultEntry:
        entry = ResultEntry(
            call_id=call.id,
            name=call.name,
            text=capped.text,
            is_error=output.is_error,
            effect=output.effect,
            subject=output.subject,
            span=output.span,
            file_lines=output.file_lines,
            whole=output.whole,
            digest=output.digest,
            gist=output.gist,
            server=output.server,
            is_skill=output.is_skill,
            steps=output.steps,
            diff=output.diff,
            images=output.images,
            changes=output.changes,
            saved=capped.saved,
        )
        return self._state.conversation.append(self._state.counted(entry))

    def close_lost_calls(self) -> None:
        """Answer the calls that a crash or a full disk left open."""
        for call in list(self._state.projection.open_calls.values()):
            self._record(call, ToolOutput(_LOST, is_error=True), Capped(_LOST))
