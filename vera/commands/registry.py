"""The list of commands, and how a line finds its own."""

import os
import re
from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from typing import get_args

from msgspec import Struct

from vera.agent.session import Session
from vera.commands.compact import compact
from vera.commands.diff import diff
from vera.commands.export import export
from vera.commands.failures import failure_report
from vera.commands.init import init
from vera.commands.jobs import jobs
from vera.commands.mcp import mcp
from vera.commands.outcomes import Copy, Open, Outcome, Quit, Say, Send, View
from vera.commands.permissions import permissions
from vera.commands.pins import pin, unpin
from vera.commands.status import status
from vera.config.schema import Effort
from vera.errors import UsageError
from vera.messages.entries import AssistantEntry
from vera.repository.library import NAME, Recipe

Handler = Callable[[Session, str], Awaitable[Outcome | None]]
_LINE = re.compile(rf"/({NAME.pattern}|\?)(?:\s+(.*))?", re.DOTALL)


class Command(Struct, frozen=True):
    name: str  # without the slash
    usage: str  # what may follow the name
    summary: str
    run: Handler
    needs_terminal: bool = False  # an editor has its own way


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
    Command("new", "", "Start a new conversation", _new, needs_terminal=True),
    Command("resume", "[id]", "Open or delete an earlier conversation", _resume, needs_terminal=True),
    Command("diff", "[turn|all]", "Review what changed in this turn, or in all", diff),
    Command("rewind", "", "Go back to an earlier message", _opens("rewind"), needs_terminal=True),
    Command("permissions", "[keep|remove N]", "See, keep or remove what you have allowed", permissions),
    Command("jobs", "[stop|open ID]", "See and stop background jobs", jobs),
    Command("mcp", "[reconnect NAME]", "See the MCP servers, or reconnect one", mcp),
    Command("init", "", "Draft a short AGENTS.md for this project", init),
    Command("search", "[text]", "Search the transcript", _opens("search"), needs_terminal=True),
    Command("copy", "", "Copy the last reply", _copy, needs_terminal=True),
    Command("export", "[path]", "Save the conversation as Markdown", export),
    Command("status", "", "Model, folder, context use and auto-compact", status),
    Command("usage", "", "The same as /context", _opens("context")),
    Command("failure-report", "", "Show and save a report of failures", failure_report),
    Command("demo", "", "Take the offline tour", _opens("demo"), needs_terminal=True),
    Command("help", "", "Commands and keys", _opens("help")),
    Command("quit", "", "Leave Vera", _quit, needs_terminal=True),
)
_BY_NAME = {command.name: command for command in COMMANDS}
_OTHER_NAMES = {"exit": "quit", "clear": "new", "models": "model", "sessions": "resume", "?": "help"}
_BY_NAME |= {other: _BY_NAME[name] for other, name in _OTHER_NAMES.items()}


def _from_recipe(recipe: Recipe) -> Command:
    async def run(_: Session, arguments: str) -> Send:
        return Send(recipe.prompt(arguments))

    return Command(recipe.name, recipe.hint or "[text]", recipe.description, run)


def commands_for(session: Session) -> list[Command]:
    """The built-in commands, then the custom ones and skills. A built-in name is never taken."""
    return [*COMMANDS, *(_from_recipe(recipe) for name, recipe in session.recipes.items() if name not in _BY_NAME)]


def command_in(line: str) -> Command | None:
    """The built-in command that a line names."""
    return _BY_NAME.get(match[1].lower()) if (match := _LINE.fullmatch(line.strip())) else None


def is_command(session: Session, line: str) -> bool:
    """True also for a mistyped command, but not for a message that starts with a path."""
    if not (match := _LINE.fullmatch(line.strip())):
        return False
    name = match[1].lower()
    return name in _BY_NAME or name in session.recipes or (name[0].isalpha() and not os.path.exists(f"/{match[1]}"))


async def run_command(session: Session, line: str) -> Outcome | None:
    """None means that the command's effect shows in the log, as a receipt or a notice."""
    match = _LINE.fullmatch(line.strip())
    name, argument = (match[1].lower(), match[2] or "") if match else ("", "")
    if name not in _BY_NAME:
        await session.find_recipes()
    known = {command.name: command for command in commands_for(session)} | _BY_NAME
    if (command := known.get(name)) is None:
        near = get_close_matches(name, known, 1)
        raise UsageError(f"Unknown command /{name}. " + (f"Did you mean /{near[0]}?" if near else "/help lists them."))
    if argument and not command.usage:
        raise UsageError(f"/{command.name} takes nothing after it.")
    return await command.run(session, argument)
