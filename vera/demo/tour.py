"""Sets the demo up in a temporary folder, plays it, and says what is happening."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from vera.agent.session import Session
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.demo import project
from vera.demo.script import ALL_TESTS, NOTE_CHANGE, TESTS, TURNS
from vera.demo.standin import WINDOW, StandIn
from vera.demo.wall import comparison
from vera.messages.chat import ToolCall
from vera.messages.entries import CompactionEntry, ResultEntry, UserEntry
from vera.messages.events import Appended, Event

_OPENING = (
    "Demo. The model is a scripted stand-in; the tools and the context manager are real. "
    f"They work in a temporary folder, in a window of only {WINDOW:,} tokens."
)
_CAPTIONS = {
    "sandbox": "Sandbox: commands run unasked, since they see only this folder and your toolchains, with no network.",
    "checkpoint": "Checkpoint: Vera saw what that command changed. /diff shows it, and /rewind can undo it.",
    "cap": "Cap: that output was too long, so the model got its start, its end and the name of a file with all of it.",
    "trim": "Trim: past 60% of the window, old tool results became short notes. No model call was needed.",
    "summary": "Summary: past 82%, older history became one summary. What you typed is kept word for word beside it.",
}
_CLOSING = "Your turn: type anything, or try /context, /diff, /rewind and /settings."

Peek = Callable[[str, float], Awaitable[None]]  # shows a command's screen for some seconds


class Tour:
    def __init__(self, pace: float = 1.0) -> None:
        self._pace = pace
        self._root = TemporaryDirectory(prefix="vera-demo-")
        self._model = StandIn(pace)
        self._captions = dict(_CAPTIONS)

    def open_session(self) -> Session:
        root = Path(self._root.name).resolve()
        project.create(root / "shop")
        settings = Settings(Paths.under(root / "home"), {"sandbox": {"read": [sys.base_prefix]}}, use_variables=False)
        self._session = session = Session(settings, root / "shop", mode="edits", model=self._model)
        # Only the script's own work is allowed unasked, in case the user switches to a real model here.
        for arguments in (TESTS, ALL_TESTS, NOTE_CHANGE):
            session.allow(ToolCall("", "bash", json.dumps(arguments)))
        session.listeners.append(self._follow)
        return session

    def _follow(self, event: Event) -> None:
        match event.entry if isinstance(event, Appended) else None:
            case UserEntry(text=text):
                self._model.begin_turn(text)
            case ResultEntry(effect="ran") as result:
                if self._session.is_sandboxed:
                    self._explain("sandbox")
                if result.saved:
                    self._explain("cap")
                if result.changes:
                    self._explain("checkpoint")
            case CompactionEntry(method=method):
                self._explain(method)

    def _explain(self, stage: str) -> None:
        if caption := self._captions.pop(stage, None):
            # After the other listeners, so that it follows what it explains.
            asyncio.get_running_loop().call_soon(self._session.notify, caption)

    async def play(self, send: Callable[[str], Awaitable[object]], peek: Peek | None = None) -> None:
        session = self._session
        conversation = session.conversation
        session.notify(_OPENING)
        for message in TURNS:
            await asyncio.sleep(2 * self._pace)
            if session.conversation is not conversation or session.model is not self._model:
                return  # the user has moved on
            await send(message)
        if peek:
            await asyncio.sleep(2 * self._pace)
            await peek("/diff all", 6 * self._pace)
        snapshot = session.context.snapshot()
        session.notify(comparison(snapshot.live, snapshot.fixed, WINDOW))
        session.notify(_CLOSING)

    def close(self) -> None:
        self._root.cleanup()
