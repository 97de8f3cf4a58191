"""Help for a model that does not call tools properly. One that does gets none.

A reply that went wrong is put right before it is logged, so that the history never teaches the model its own mistake.
"""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from vera.agent.constraint import as_meant, constrained, project_instructions
from vera.agent.dictation import dictated, lacks_content
from vera.agent.spend import priced
from vera.agent.turn_so_far import TurnSoFar
from vera.config.paths import Paths
from vera.errors import ModelError
from vera.messages.chat import (
    AssistantMessage,
    Constraint,
    Model,
    Reply,
    Request,
    Retrying,
    StreamEvent,
    ToolCall,
    UserMessage,
)
from vera.messages.entries import ResultEntry, SpendEntry
from vera.project import Project
from vera.providers.failures import UnreadableCall
from vera.providers.habits import Habit, habit_of, remember_habit
from vera.providers.replies.constrained import ANSWER
from vera.providers.replies.text_calls import looks_like_call, trailing_calls
from vera.store.conversation import Conversation
from vera.text import one_line
from vera.tools.files.listing import list_files
from vera.tools.toolbox import Toolbox

OnEvent = Callable[[StreamEvent], None]

REMINDERS = 2  # for one step
LISTED_FILES = 40
_ADVICE = "Choose another model with /model, or check that the server has the right chat template for this one."


@dataclass(frozen=True, slots=True)
class Slip:
    """Something wrong with a reply."""

    to_model: str
    to_user: str
    is_about_calling: bool = True


_LOOK_ALIKE = Slip(
    "Your reply holds what looks like a tool call, but it was only text, so nothing ran. Did you mean to call the "
    'tool? If so, make the call now, as a real tool call. If it was only an example, reply "No".',
    "The model cannot call tools: it writes its calls as text that Vera cannot safely run.",
)
_QUOTED = Slip(
    "Your reply ends with a tool call that is quoted from an earlier input, so it was not run, and will not be as "
    'text. Did you mean to call a tool for the user\'s request? If so, make a real tool call. If not, reply "No".',
    "",
    is_about_calling=False,
)
_NO_CALL = Slip(
    "You called no tool, so you have not seen or changed any file, and nothing has run. Make a tool call now.",
    "The model cannot call tools: it only talks about the work.",
)
_REPEATED = Slip(
    "Your reply kept repeating itself, and was stopped. Take the next step now, or answer briefly.",
    "The model's reply kept repeating itself, and was stopped.",
    is_about_calling=False,
)


@dataclass(frozen=True, slots=True)
class Attempt:
    reply: Reply
    slip: Slip | None


class Coach:
    """Stands between one conversation and its model."""

    def __init__(self, paths: Paths, project: Project, conversation: Conversation, toolbox: Toolbox) -> None:
        self._paths, self._project, self._conversation, self._toolbox = paths, project, conversation, toolbox
        self._habits: dict[str, Habit | None] = {}
        self._listing: str | None = None

    async def complete(self, model: Model, request: Request, on_event: OnEvent) -> Reply:
        """One reply that is fit to log; ModelError if the model cannot give one."""
        if model.ref not in self._habits:
            self._habits[model.ref] = habit_of(self._paths, model.ref)
        habit = self._habits[model.ref]
        first = await self._attempt(model, request, on_event)
        if first.slip is None:
            self._note_success(model, first.reply)
            return first.reply
        if habit == "when reminded" and first.slip.is_about_calling and model.info.can_constrain:
            return await self._constrain(model, request, on_event, first)
        latest = first
        for _ in range(REMINDERS):
            latest = await self._remind(model, request, latest)
            if latest.reply.calls or latest.slip in (None, _QUOTED):
                return self._outcome(model, first, latest.reply)
            if model.info.can_constrain and not self._is_constrained(model):
                return await self._constrain(model, request, on_event, first)
        self._record_spend(model, first.reply)
        raise ModelError(f"{latest.slip and latest.slip.to_user} {_ADVICE}")

    async def _remind(self, model: Model, request: Request, failed: Attempt) -> Attempt:
        assert failed.slip
        messages = [*request.messages, AssistantMessage(failed.reply.text), UserMessage(failed.slip.to_model)]
        attempt = await self._attempt(model, replace(request, messages=messages), lambda event: None)
        self._record_spend(model, attempt.reply)
        return attempt

    def _outcome(self, model: Model, first: Attempt, reminded: Reply) -> Reply:
        """The first reply's count is kept, for that is of the request which the log describes."""
        if first.slip in (_LOOK_ALIKE, _QUOTED) and not reminded.calls:
            return first.reply  # it was an example
        if first.slip in (_LOOK_ALIKE, _NO_CALL) and not self._is_constrained(model):
            self._learn(model, "when reminded")
        return replace(reminded, usage=first.reply.usage, replay=None)

    async def _constrain(self, model: Model, request: Request, on_event: OnEvent, failed: Attempt) -> Reply:
        # A model that has called properly before is given another chance in its next conversation.
        self._learn(model, "when reminded" if self._habits[model.ref] == "proper" else "constrained")
        self._habits[model.ref] = "constrained"
        self._record_spend(model, failed.reply)
        on_event(Retrying("The model made no proper tool call, so it is now held to the call syntax.", 0, 1))
        return await self.complete(model, request, on_event)

    def _note_success(self, model: Model, reply: Reply) -> None:
        habit = self._habits[model.ref]
        if not reply.calls or self._is_constrained(model):
            return
        if reply.recovered and habit in (None, "proper"):
            self._learn(model, "as text")
        elif not reply.recovered and habit is None and model.info.can_constrain:
            self._learn(model, "proper")

    def _learn(self, model: Model, habit: Habit) -> None:
        self._habits[model.ref] = habit
        remember_habit(self._paths, model.ref, habit)

    @property
    def _turn(self) -> TurnSoFar:
        return TurnSoFar.of(self._conversation.live)

    def _is_constrained(self, model: Model) -> bool:
        return self._habits[model.ref] == "constrained" and model.info.can_constrain

    def _record_spend(self, model: Model, reply: Reply) -> None:
        if usage := priced(model.ref, reply.usage):
            self._conversation.append(SpendEntry(purpose="coaching", model=model.ref, usage=usage))

    async def _attempt(self, model: Model, request: Request, on_event: OnEvent) -> Attempt:
        needs_help = self._habits[model.ref] in ("when reminded", "constrained")
        helped = await self._with_help(model, request) if needs_help else request
        try:
            reply = await model.complete(helped, on_event)
        except UnreadableCall as error:
            to_model = f"Your tool call could not be parsed, so nothing ran. {error}\nMake the call again, correctly."
            return Attempt(Reply(), Slip(to_model, f"The model cannot call tools. {error}\n"))
        if helped.constraint and reply.calls:
            reply = await self._filled_in(model, helped, reply, project_instructions(request), on_event)
        return Attempt(reply, self._slip_in(reply, model, request))

    def _slip_in(self, reply: Reply, model: Model, request: Request) -> Slip | None:
        if reply.repeated:
            return _REPEATED
        if reply.calls or reply.recovered or reply.finish != "stop":
            return None
        if trailing_calls(reply.text, request)[1]:
            return _QUOTED
        if looks_like_call(reply.text, lambda name: bool(self._toolbox.tool_for(ToolCall("", name, "")))):
            return _LOOK_ALIKE
        if model.info.can_constrain and self._should_have_looked(reply):
            return _NO_CALL
        return None

    def _should_have_looked(self, reply: Reply) -> bool:
        """Whether a model that has made no call so far answered about a file which it cannot have seen."""
        entries = self._conversation.live
        if any(isinstance(entry, ResultEntry) or getattr(entry, "attachments", ()) for entry in entries):
            return False
        names = self._turn.file_names
        return any(os.path.exists(self._project.folder / name) or name in reply.text for name in names)

    async def _filled_in(self, model: Model, request: Request, reply: Reply, system: str, on_event: OnEvent) -> Reply:
        """A constrained reply, with what its call left for later."""
        call, turn = reply.calls[0], self._turn
        if not lacks_content(call):
            return replace(reply, calls=(as_meant(call), *reply.calls[1:]))
        if whole := await dictated(model, system, call, turn, on_event):
            return replace(reply, calls=(whole,))
        if not turn.has_changed_files:
            raise ModelError("The model could not work out what to write. Say more exactly what should change.")
        self._record_spend(model, reply)
        return await model.complete(replace(request, constraint=Constraint((ANSWER,), may_answer=False)), on_event)

    async def _with_help(self, model: Model, request: Request) -> Request:
        files = None if self._project.is_too_wide else await asyncio.to_thread(list_files, self._project.folder)
        if self._is_constrained(model):
            few = files if files is not None and len(files) <= LISTED_FILES else None
            request = constrained(request, self._turn, few)
        if self._listing is None:  # made once, so that each request still only adds to the last
            self._listing = _listing(files or [])
        first, *rest = request.messages
        return replace(request, messages=[replace(first, text=self._listing + first.text), *rest])


def _listing(files: list[str]) -> str:
    shallowest = sorted(files, key=lambda path: path.count("/"))[:LISTED_FILES]
    more = f", and {len(files) - LISTED_FILES:,} more" if len(files) > LISTED_FILES else ""
    return f"Files in the folder: {one_line(', '.join(shallowest), 1200)}{more}\n\n" if files else ""
