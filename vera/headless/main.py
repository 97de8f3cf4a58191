"""Runs one turn or one command to its end."""

import asyncio
import select
import signal
import sys

from msgspec.structs import replace

from vera.agent.session import Session
from vera.errors import UsageError, VeraError
from vera.headless.printer import Printer
from vera.messages.tooling import Prompt, ToolOutput
from vera.text import clean

MAX_PIPED = 64 * 1024**2
_QUIET_SECONDS = 2


def _piped(printer: Printer) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not select.select([sys.stdin], [], [], _QUIET_SECONDS)[0]:
        printer.notice("Waiting for piped input. If there is none, close stdin or add </dev/null.")
    data = sys.stdin.buffer.read(MAX_PIPED + 1)
    if len(data) > MAX_PIPED:
        raise UsageError("Piped input may be 64 MB at most. Save it to a file and name that instead.")
    return data.decode("utf-8-sig", errors="replace")


async def _act(session: Session, text: str, piped: str, printer: Printer) -> bool:
    await session.start()
    prompt = Prompt(text) if text else Prompt(session.masker.mask(clean(piped)).strip(), typed="")
    if text.lstrip().startswith("/"):
        from vera.commands.outcomes import Send
        from vera.commands.plain import as_text
        from vera.commands.registry import is_command, run_command

        if is_command(session, text):
            outcome = await run_command(session, text)
            if not isinstance(outcome, Send):
                if piped:
                    printer.notice("Piped input is not used by this command.")
                if outcome:
                    printer.output(await as_text(session, outcome))
                return bool(outcome) or not printer.failed_to_compact
            prompt = outcome.prompt
    if text and piped:
        prompt = replace(prompt, given=(*prompt.given, ToolOutput(piped, subject="stdin")))
    succeeded = await session.send(prompt)
    await session.context.finish()
    return succeeded


async def _run(session: Session, text: str, piped: str, printer: Printer) -> int:
    work = asyncio.create_task(_act(session, text, piped, printer))
    signals: list[int] = []

    def stop(number: int) -> None:
        signals.append(number)
        work.cancel()

    def stop_if_unread(_: object) -> None:
        if printer.closed and not work.cancelling():  # further work would only cost money
            work.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    session.listeners += printer, stop_if_unread
    try:
        return 0 if await work else 1
    except asyncio.CancelledError:
        if signals:
            printer.notice("Interrupted.")
        return 128 + signals[0] if signals else 1
    finally:
        await session.aclose()


def run(session: Session, text: str, *, jsonl: bool) -> int:
    printer = Printer(jsonl=jsonl, notify=session.policy.notify)
    piped = _piped(printer)
    if not text and not piped.strip():
        raise UsageError("-p needs a message: give TEXT, or pipe one in.")
    status = asyncio.run(_run(session, text, piped, printer))
    if printer.closed:
        raise VeraError(f"Could not write to stdout: {printer.closed.strerror}. The conversation is saved.")
    return status
