"""Help for a model that does not call tools properly. One that does gets none.

A reply that went wrong is put right before it is logged, so that the history never teaches the model its own mistake.
"""

import asyncio
import os
import re
from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from vera.agent.held.constraint import constrained
from vera.agent.held.step import HeldStep
from vera.agent.held.turn_so_far import TurnSoFar
from vera.agent.spend import priced
from vera.config.paths import Paths
from vera.errors import ModelError
from vera.messages.chat import (
    AssistantMessage,
    Model,
    OnEvent,
    Reply,
    Request,
    Retrying,
    ToolCall,
    UserMessage,
)
from vera.messages.entries import ResultEntry, SpendEntry, UserEntry
from vera.project import Project
from vera.providers.failures import UnreadableCall
from vera.providers.habits import Habit, habit_of, remember_habit
from vera.providers.replies.text_calls import is_quoted, looks_like_call, trailing_calls
from vera.store.conversation import Conversation
from vera.text import one_line
from vera.tools.files.listing import list_files
from vera.tools.toolbox import Toolbox

REMINDERS = 2  # for one step
LISTED_FILES = 40
_DECLINED = re.compile(r"\W*no\b.{0,200}", re.IGNORECASE)
_ADVICE = "Choose another model with /model, or check that the server has the right chat template for this one."


class Slip(Struct, frozen=True):
    """Something wrong with a reply."""

    to_model: str
    to_user: str
    is_about_calling: bool = True
    may_be_meant: bool = False  # the model may say that its reply was right, which then stands


_LOOK_ALIKE = Slip(
    "Your reply holds what looks like a tool call, but it was only text, so nothing ran. Did you mean to call the "
    'tool? If so, make the call now, as a real tool call. If it was only an example, reply "No".',
    "The model cannot call tools: it writes its calls as text that Vera cannot safely run.",
    may_be_meant=True,
)
_QUOTED = Slip(
    "Your reply ends with a tool call that is quoted from an earlier input, so it was not run, and will not be as "
    'text. Did you mean to call a tool for the user\'s request? If so, make a real tool call. If not, reply "No".',
    "",
    is_about_calling=False,
    may_be_meant=True,
)
_NO_CALL = Slip(
    "You called no tool, so you have not seen or changed any file, and nothing has run. Make a tool call now.",
    "The model cannot call tools: it only talks about the work.",
)
_PERHAPS_NO_CALL = Slip(
    "You called no tool. If the request is about the user's files, or asks for a change, make a tool call now. "
    'If it was a general question, reply "No".',
    _NO_CALL.to_user,
    may_be_meant=True,
)
_REPEATED = Slip(
    "Your reply kept repeating itself, and was stopped. Take the next step now, or answer briefly.",
    "The model's reply kept repeating itself, and was stopped.",
    is_about_calling=False,
)


class Attempt(Struct, frozen=True):
    reply: Reply
    slip: Slip | None


class Coach:
    """Stands between one conversation and its model."""

    def __init__(self, paths: Paths, project: Project, conversation: Conversation, toolbox: Toolbox) -> None:
        self._paths, self._project, self._conversation, self._toolbox = paths, project, conversation, toolbox
        self._habits: dict[str, Habit | None] = {}
        self._listing: str | None = None
        self._held_turn: int | None = None  # by its message's id, if only one turn is held to the call syntax

    async def complete(self, model: Model, request: Request, on_event: OnEvent) -> Reply:
        """One reply that is fit to log; ModelError if the model cannot give one."""
        if model.ref not in self._habits:
            self._habits[model.ref] = habit_of(self._paths, model.ref)
        habit = self._habits[model.ref]
        first = await self._attempt(model, request, on_event)
        if first.slip is None:
            self._note_success(model, first.reply)
            return first.reply
        may_constrain = first.slip.is_about_calling and model.info.can_constrain and not self._is_constrained(model)
        if may_constrain and habit == "when reminded" and not first.slip.may_be_meant:
            return await self._constrain(model, request, on_event, first)
        latest = first
        for _ in range(REMINDERS):
            latest = await self._remind(model, request, latest)
            has_declined = first.slip.may_be_meant and _DECLINED.fullmatch(latest.reply.text.strip())
            if latest.reply.calls or latest.slip in (None, _QUOTED) or has_declined:
                return self._outcome(model, first.slip, first.reply, latest.reply, on_event)
            if may_constrain:
                return await self._constrain(model, request, on_event, first)
        self._record_spend(model, first.reply)
        raise ModelError(f"{(latest.slip or first.slip).to_user} {_ADVICE}")

    async def _remind(self, model: Model, request: Request, failed: Attempt) -> Attempt:
        assert failed.slip
        messages = [*request.messages, AssistantMessage(failed.reply.text), UserMessage(failed.slip.to_model)]
        attempt = await self._attempt(model, replace(request, messages=messages), lambda event: None)
        self._record_spend(model, attempt.reply)
        return attempt

    def _outcome(self, model: Model, slip: Slip, first: Reply, reminded: Reply, on_event: OnEvent) -> Reply:
        """The first reply's count is kept, for that is of the request which the log describes."""
        if slip.may_be_meant and not reminded.calls:
            return first
        if slip in (_LOOK_ALIKE, _NO_CALL, _PERHAPS_NO_CALL) and not self._is_constrained(model):
            self._learn(model, "when reminded")
        on_event(Retrying("The model has put its reply right.", 0, 1))
        return replace(reminded, usage=first.usage, replay=None)

    async def _constrain(self, model: Model, request: Request, on_event: OnEvent, failed: Attempt) -> Reply:
        if failed.slip == _PERHAPS_NO_CALL:  # too doubtful a sign to be remembered
            self._held_turn = self._turn.message.id
        elif habit_of(self._paths, model.ref) in ("proper", "as text"):  # one bad turn does not outweigh that
            self._held_turn = self._turn.message.id
            self._learn(model, "when reminded")
        else:
            self._learn(model, "constrained")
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
        elif not reply.recovered and habit == "when reminded" and not self._has_seen_files:
            remember_habit(self._paths, model.ref, "proper")  # this conversation keeps its listing, and so its cache

    def _learn(self, model: Model, habit: Habit) -> None:
        self._habits[model.ref] = habit
        remember_habit(self._paths, model.ref, habit)

    @property
    def _turn(self) -> TurnSoFar:
        return TurnSoFar.of(self._conversation.live)

    def _is_constrained(self, model: Model) -> bool:
        is_held_for_now = self._held_turn is not None and self._held_turn == self._turn.message.id
        return (self._habits[model.ref] == "constrained" or is_held_for_now) and model.info.can_constrain

    @property
    def _has_seen_files(self) -> bool:
        live = self._conversation.live
        return any(isinstance(e, ResultEntry) or (isinstance(e, UserEntry) and e.attachments) for e in live)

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
        attempt = self._judged(reply, model, request)
        if attempt.slip or not helped.constraint:
            return attempt
        may_change, record_spend = (
            self._toolbox.workspace.permissions.mode != "plan",
            partial(self._record_spend, model),
        )
        step = HeldStep(model, helped, self._turn, self._project.folder, may_change, on_event, record_spend)
        return self._judged(await step.completed(reply), model, request)

    def _judged(self, reply: Reply, model: Model, request: Request) -> Attempt:
        if reply.recovered and self._is_quoted_from_the_log(reply.calls):
            written = [reply.text, *(f"{call.name} {call.arguments}" for call in reply.calls)]
            return Attempt(replace(reply, text="\n".join(written).strip(), calls=()), _QUOTED)
        return Attempt(reply, self._slip_in(reply, model, request))

    def _is_quoted_from_the_log(self, calls: Sequence[ToolCall]) -> bool:
        """The provider has searched the request, but an input that was trimmed from it can still be repeated."""
        entries = self._conversation.live
        inputs = [entry.text for entry in entries if isinstance(entry, UserEntry | ResultEntry)]
        inputs += [file.text for entry in entries if isinstance(entry, UserEntry) for file in entry.attachments]
        return any(is_quoted((call.name, call.parsed() or {}), inputs) for call in calls)

    def _slip_in(self, reply: Reply, model: Model, request: Request) -> Slip | None:
        if reply.repeated:
            return _REPEATED
        if reply.calls or reply.recovered or reply.finish != "stop":
            return None
        if trailing_calls(reply.text, request)[1]:
            return _QUOTED
        if looks_like_call(reply.text, lambda name: bool(self._toolbox.tool_for(ToolCall("", name, "")))):
            return _LOOK_ALIKE
        return self._failure_to_look(reply, model) if model.info.can_constrain and not self._has_seen_files else None

    def _failure_to_look(self, reply: Reply, model: Model) -> Slip | None:
        """A small model that cannot call seldom tries: it talks about files that it has not seen."""
        turn = self._turn
        if any(os.path.isfile(self._project.folder / name) for name in turn.file_names):
            return _NO_CALL
        is_trusted = self._habits[model.ref] in ("proper", "as text")
        if not is_trusted and any(name in reply.text for name in (*turn.file_names, *turn.code_names)):
            return _PERHAPS_NO_CALL
        return None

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
