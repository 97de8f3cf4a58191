"""Completes a held model's reply: a call gets its content, and an answer is checked against what the turn did."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vera.agent.held.constraint import as_meant, move_or_copy, project_instructions
from vera.agent.held.dictation import dictated, lacks_content
from vera.agent.held.turn_so_far import TurnSoFar
from vera.errors import ModelError
from vera.messages.chat import (
    AssistantMessage,
    Constraint,
    Message,
    Model,
    OnEvent,
    Reply,
    Request,
    Retrying,
    ToolCall,
    ToolSpec,
    UserMessage,
)
from vera.providers.replies.constrained import ANSWER
from vera.text import one_line
from vera.tools.files.read import READ

_NO_ARGUMENTS = {"type": "object", "properties": {}}
_CHANGE, _INFORMATION = ToolSpec("change", "", _NO_ARGUMENTS), ToolSpec("information", "", _NO_ARGUMENTS)
_WHICH = (
    'Which does this request ask for: a change to files, or only information? "{request}"\n'
    'Reply {{"name": "change"}} or {{"name": "information"}}.'
)
_ONLY_ANSWER = Constraint((ANSWER,), may_answer=False)
_NOTHING_CHANGED = "No file has changed, so the request is not done. Make the change now."


class HeldStep(Struct, frozen=True):
    model: Model
    request: Request
    turn: TurnSoFar
    folder: Path
    may_change: bool
    on_event: OnEvent
    record_spend: Callable[[Reply], None]  # for a reply that will not be logged

    async def completed(self, reply: Reply) -> Reply:
        """ModelError for an answer that the turn does not bear out: a small model says "done" whatever happened."""
        if not reply.calls and await self._lacks_its_change():
            self.on_event(Retrying("The model has changed nothing yet, so it is asked again.", 0, 1))
            reply = await self._again(reply, AssistantMessage(reply.text), UserMessage(_NOTHING_CHANGED))
            if not reply.calls:
                raise _unproven("without changing any file", reply)
        if reply.calls:
            reply = await self._filled_in(reply)
        if not reply.calls and (failure := self.turn.closing_failure):
            raise _unproven(f"after a step that failed ({failure.name} {one_line(failure.subject, 80)})", reply)
        return reply

    async def _lacks_its_change(self) -> bool:
        """Only the model can tell what a request asks for. It is asked behind the conversation, to keep the cache."""
        turn = self.turn
        has_acted = turn.has_changed_files or turn.has_done_housekeeping
        if has_acted or turn.was_refused or turn.is_question or not self.may_change:
            return False
        question = UserMessage(_WHICH.format(request=one_line(turn.message.text, 400)))
        choice = Constraint((_CHANGE, _INFORMATION), may_answer=False)
        request = replace(self.request, messages=[*self.request.messages, question], constraint=choice, aside=True)
        verdict = await self.model.complete(request, lambda event: None)
        self.record_spend(verdict)
        return any(call.name == _CHANGE.name for call in verdict.calls)

    async def _again(self, first: Reply, *further: Message, constraint: Constraint | None = None) -> Reply:
        """The first reply's count is kept, for that is of the request which the log describes."""
        messages, constraint = [*self.request.messages, *further], constraint or self.request.constraint
        reply = await self.model.complete(
            replace(self.request, messages=messages, constraint=constraint), self.on_event
        )
        self.record_spend(reply)
        return replace(reply, usage=first.usage)

    async def _filled_in(self, reply: Reply) -> Reply:
        """With what its call left for later."""
        call, turn = reply.calls[0], self.turn
        if turn.would_delete_its_work(call):
            return await self._again(reply, constraint=_ONLY_ANSWER)
        if not lacks_content(call):
            return replace(reply, calls=(as_meant(call), *reply.calls[1:]))
        target = self.folder / str((call.parsed() or {}).get("path"))
        path = os.path.relpath(target, self.folder)
        is_unseen = path not in turn.files
        if is_unseen and os.path.lexists(target):  # dictated unseen, all that it holds would be lost
            return replace(reply, calls=(ToolCall(call.id, READ.name, "{}").with_arguments(path=path),))
        content = await dictated(self.model, project_instructions(self.request), path, turn, self.on_event)
        if content and is_unseen and content.strip() in map(str.strip, turn.files.values()):
            return await self._again(reply, constraint=move_or_copy())
        if content:
            return replace(reply, calls=(call.with_arguments(path=path, content=content),))
        if not turn.has_changed_files:
            raise ModelError("The model could not work out what to write. Say more exactly what should change.")
        return await self._again(reply, constraint=_ONLY_ANSWER)


def _unproven(how: str, answer: Reply) -> ModelError:
    return ModelError(f"The model stopped {how}, so the work may not be done. It said: {one_line(answer.text, 400)}")
