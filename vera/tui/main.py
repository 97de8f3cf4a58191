"""Runs the app as a process: signals, a terminal that may vanish, and the last words after it closes."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from vera.errors import VeraError
from vera.text import clean
from vera.tui.app import VeraApp
from vera.tui.driver import TerminalDriver, terminal_output

if TYPE_CHECKING:
    from vera.agent.session import Session


def run(
    open_session: Callable[[], "Session"],
    *,
    first_message: str = "",
    pick_conversation: bool = False,
    demo: bool = False,
) -> int:
    """Returns the exit status. A VeraError from `open_session` is raised once the terminal is restored."""
    app = VeraApp(
        open_session,
        first_message=first_message,
        pick_conversation=pick_conversation,
        demo=demo,
        driver_class=TerminalDriver,
    )
    asyncio.run(_serve(app))
    with terminal_output() as output:
        output.write(_last_words(app))
    if isinstance(app.failure, VeraError):
        raise app.failure
    if app.failure:
        from vera.agent.crash import describe_crash

        raise VeraError(describe_crash(app.failure, app.home.session.settings if app.home else None))
    return app.return_code or 0


async def _serve(app: VeraApp) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, app.exit, None, 128 + number)
    # Keys must echo while a thread imports the rest, and nothing made at start-up is garbage.
    sys.setswitchinterval(0.0002)
    gc.disable()
    settling = asyncio.create_task(_collect_after_start(app))
    await app.run_async()
    settling.cancel()


async def _collect_after_start(app: VeraApp) -> None:
    await app.chat.opened.wait()
    gc.freeze()
    gc.enable()


def _last_words(app: VeraApp) -> str:
    if app.home and (conversation := app.home.session.conversation).entries:
        return f"To continue this conversation: vera --resume {conversation.id}\n"
    draft = app.chat.composer.draft.text
    return f"Not sent: {clean(draft)}\n" if draft and app.failure and not app.home else ""
