"""The command line. Each front end is imported only once it is chosen."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from vera import __version__
from vera.errors import UsageError, VeraError

if TYPE_CHECKING:
    from vera.agent.runtime import Options
    from vera.agent.session import Session
    from vera.config.settings import Settings

UNATTENDED_STEPS = 1000  # several times the longest turn of real work that has been measured


def _positive(kind: type[int] | type[float]) -> Callable[[str], float]:
    def read(text: str) -> float:
        with suppress(ValueError):
            if 0 < (number := kind(text.removeprefix("$"))) < float("inf"):
                return number
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive {'whole ' if kind is int else ''}number")

    return read


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vera",
        description="A coding agent for long conversations. With no arguments it opens in the current folder.",
        epilog="Exit status: 0 done, 1 the turn failed, 2 bad usage or configuration, 130 interrupted.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("text", nargs="?", metavar="TEXT", help="the first message")
    add("-p", "--print", nargs="?", const="", metavar="TEXT", help="one turn or slash command without the screen")
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier("-c", "--continue", dest="continues", action="store_true", help="go on with the latest conversation here")
    earlier("--resume", nargs="?", const="", metavar="ID", help="go on with this conversation, or pick one")
    earlier("--demo", action="store_true", help="an offline tour with a scripted stand-in model")
    earlier("--acp", action="store_true", help="serve an editor over the Agent Client Protocol")
    add("--mode", choices=("ask", "edits", "plan"), help="what may change without asking")
    add("--yes", action="store_true", help="no sandbox and no questions, for containers")
    add(
        "--max-steps",
        type=_positive(int),
        metavar="N",
        help=f"stop a turn there; with -p, {UNATTENDED_STEPS} by default",
    )
    add("--max-cost", type=_positive(float), metavar="DOLLARS", help="stop a turn once it has cost this much")
    add("--model", metavar="PROVIDER/NAME", help="the model for this run")
    add("--base-url", metavar="URL", help="the server for this run")
    add("--context-limit", metavar="N", help="use at most this many tokens, such as 32k")
    add("--output-format", choices=("text", "jsonl"), default="text", help="what -p writes to stdout")
    add("--version", action="version", version=f"vera {__version__}")
    return parser


def _settings(options: argparse.Namespace) -> "Settings":
    from vera.config.paths import Paths
    from vera.config.settings import Settings

    flags = {"model": options.model, "base_url": options.base_url, "context_limit": options.context_limit}
    return Settings(Paths.locate(), flags)


def _session_options(options: argparse.Namespace) -> "Options":
    from vera.agent.limits import Limits

    steps = options.max_steps or (UNATTENDED_STEPS if options.prints else None)
    limits = Limits(steps, options.max_cost)
    return {"approve_all": options.yes, "mode": options.mode, "limits": limits, "is_headless": options.prints}


def _open_session(options: argparse.Namespace) -> "Session":
    from pathlib import Path

    from vera.agent.session import Session

    try:
        folder = Path.cwd()
    except OSError as error:
        raise UsageError(f"The current folder cannot be used: {error.strerror}.") from None
    session = Session(_settings(options), folder, **_session_options(options))
    if options.continues or options.resume:
        session.resume(session.store.find(options.resume or ""))
    return session


def _without_screen(options: argparse.Namespace) -> int:
    if options.demo:
        raise UsageError("The demo needs the screen. Run vera --demo without -p.")
    if options.resume == "":
        raise UsageError("With -p, --resume needs an ID. vera -p /resume lists them.")
    from vera.headless.main import run

    session = _open_session(options)
    gc.freeze()
    gc.enable()
    return run(session, options.text, jsonl=options.output_format == "jsonl")


def _for_an_editor(options: argparse.Namespace) -> int:
    if options.prints or options.text:
        raise UsageError("With --acp the editor sends the messages, so leave out TEXT and -p.")
    from vera.acp.main import run

    gc.freeze()
    gc.enable()
    return run(lambda: _settings(options), _session_options(options))


def _with_screen(options: argparse.Namespace) -> int:
    if options.output_format != "text":
        raise UsageError("--output-format goes with -p.")
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The screen needs a terminal. For pipes and scripts, use vera -p TEXT.")
    from vera.tui.main import run

    return run(
        lambda: _open_session(options),
        pick_conversation=options.resume == "",
        demo=options.demo,
        first_message=options.text,
    )


def main() -> int:
    """Under -p it does not return."""
    options = (parser := _parser()).parse_args()
    options.prints = options.print is not None
    if options.print and options.text:
        parser.error("give the message once, in quotes")
    options.text = options.print or options.text or ""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    gc.disable()  # importing makes no garbage; each front end turns it on again once it has loaded
    status = _run(options)
    if options.prints:  # all is flushed and closed, and taking the modules apart would add a twentieth to the run
        os._exit(status)
    return status


def _run(options: argparse.Namespace) -> int:
    try:
        if options.acp:
            return _for_an_editor(options)
        if options.prints:
            return _without_screen(options)
        return _with_screen(options)
    except VeraError as error:
        from vera.text import clean

        print(f"vera: {clean(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
