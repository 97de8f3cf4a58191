"""The list of commands, and how a line finds its own."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import get_args

from vera.agent.session import Session
from vera.commands.compact import compact
from vera.commands.export import export
from vera.commands.failures import failure_report
from vera.commands.outcomes import Copy, Open, Outcome, Quit, Say, View
from vera.commands.pins import pin, unpin
from vera.commands.status import status
from vera.config.schema import Effort
from vera.errors import UsageError
from vera.messages.entries import AssistantEntry

Handler = Callable[[Session, str], Awaitable[Outcome | None]]
_LINE = re.compile(r"/([A-Za-z][\w-]{0,40}|\?)(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Command:
    name: str  # without the slash
    usage: str  # what may follow the name
    summary: str
    run: Handler


def _opens(view: View) -> Handler:
    async def run(_: Session, argument: str) -> Open:
        return Open(view, argument)

    return run


async def _model(session: Session, ref: str) -> Outcome:
    if not ref:
        return Open("model")
    await session.switch_model(ref)
    return Say(f"Now using {session.active_model().ref}.")


async def _effort(session: Session, level: str) -> Outcome:
    if not level:
        return Open("effort")
    if level not in (levels := ("default", *get_args(Effort))):
        raise UsageError(f"/effort takes one of: {', '.join(levels)}.")
    session.save_settings({"effort": None if level == "default" else level})
    session.settings.release("effort")
    return Say(f"Reasoning effort: {level}.")


async def _new(session: Session, _: str) -> Say:
    session.new()
    return Say("New conversation.")


async def _resume(session: Session, id_start: str) -> Outcome:
    if not id_start:
        return Open("resume")
    session.resume(session.store.find(id_start))
    return Say(f"Resumed conversation {session.conversation.id}.")


async def _copy(session: Session, _: str) -> Copy:
    for entry in reversed(session.conversation.live):
        if isinstance(entry, AssistantEntry) and entry.text.strip():
            return Copy(entry.text)
    raise UsageError("There is no reply to copy yet.")


async def _quit(_: Session, __: str) -> Quit:
    return Quit()


COMMANDS = (
    Command("context", "", "See what fills the window", _opens("context")),
    Command("compact", "[flags] [focus]", "Summarize now; --preview first, --restore to undo", compact),
    Command("settings", "", "Overrides, auto-compact, model and theme", _opens("settings")),
    Command("model", "[PROVIDER/NAME]", "Choose a model or add an endpoint", _model),
    Command("effort", "[level]", "Set reasoning effort", _effort),
    Command("pin", "[text]", "Keep text, or your last message, word for word", pin),
    Command("unpin", "[number|all]", "Remove a pin", unpin),
    Command("new", "", "Start a new conversation", _new),
    Command("resume", "[id]", "Open or delete an earlier conversation", _resume),
    Command("rewind", "", "Go back to an earlier message", _opens("rewind")),
    Command("search", "[text]", "Search the transcript", _opens("search")),
    Command("copy", "", "Copy the last reply", _copy),
    Command("export", "[path]", "Save the conversation as Markdown", export),
    Command("status", "", "Model, folder, context use and auto-compact", status),
    Command("usage", "", "The same as /context", _opens("context")),
    Command("failure-report", "", "Show and save a report of failures", failure_report),
    Command("demo", "", "Take the offline tour", _opens("demo")),
    Command("help", "", "Commands and keys", _opens("help")),
    Command("quit", "", "Leave Vera", _quit),
)
_BY_NAME = {command.name: command for command in COMMANDS}
_OTHER_NAMES = {"exit": "quit", "clear": "new", "models": "model", "sessions": "resume", "?": "help"}
_BY_NAME |= {other: _BY_NAME[name] for other, name in _OTHER_NAMES.items()}


def is_command(line: str) -> bool:
    """True also for a mistyped command, but not for a message that starts with a path."""
    match = _LINE.fullmatch(line.strip())
    return match is not None and (match[1].lower() in _BY_NAME or not os.path.exists(f"/{match[1]}"))


async def run_command(session: Session, line: str) -> Outcome | None:
    """None means that the command's effect shows in the log, as a receipt or a notice."""
    match = _LINE.fullmatch(line.strip())
    name, argument = (match[1].lower(), match[2] or "") if match else ("", "")
    if (command := _BY_NAME.get(name)) is None:
        near = get_close_matches(name, _BY_NAME, 1)
        raise UsageError(f"Unknown command /{name}. " + (f"Did you mean /{near[0]}?" if near else "/help lists them."))
    if argument and not command.usage:
        raise UsageError(f"/{command.name} takes nothing after it.")
    return await command.run(session, argument)
