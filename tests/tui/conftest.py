"""Runs the real app, with a real session, against the strict server:

async with launch(["Hello."]) as vera:
    await vera.send("hi")
    await vera.sees("Hello.")
"""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from textual import events
from textual.keys import _character_to_key
from textual.pilot import Pilot

from tests.support.server import StrictServer
from vera.agent.session import Session
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.tui.app import VeraApp

PATIENCE = 20  # seconds; only a failing test waits this long


@dataclass
class Vera:
    app: VeraApp
    pilot: Pilot
    server: StrictServer

    @property
    def session(self):
        return self.app.chat.controller.session

    @property
    def draft(self):
        return self.app.chat.composer.text

    @property
    def screen(self):
        """The text that the terminal shows."""
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def sent(self):
        """The user's messages in the latest request."""
        return [message.content for message in self.server.requests[-1].messages if message.role == "user"]

    def press(self, *keys):
        """Keys in one burst, as a terminal may deliver them."""
        for key in keys:
            is_character = len(key) == 1
            self.app.post_message(events.Key(_character_to_key(key), key) if is_character else events.Key(key, None))

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    async def send(self, text):
        """Type `text` and press Enter."""
        self.press(*text, "enter")
        await self.pilot.pause()

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"Waited in vain at:\n{self.screen}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        """Wait until all `texts` show, wherever lines happen to wrap."""
        await self.until(lambda: all(" ".join(text.split()) in " ".join(self.screen.split()) for text in texts))

    async def stops_seeing(self, text):
        await self.until(lambda: text not in self.screen)

    async def idle(self):
        await self.pilot.pause()
        await self.until(lambda: not self.app.chat.controller.session.busy)


@pytest.fixture
def launch(home, folder, serve, monkeypatch):
    """`answer` and further keywords, such as `config`, go to `serve`. `prepare` gets the session as it opens."""

    @asynccontextmanager
    async def launch(
        answer=(), *, size=(80, 24), yes=False, prepare=None, wait=True, local_servers=(), first_message="", **options
    ):
        def open_session():
            session = Session(Settings(Paths.under(home)), folder, approve_all=yes)
            if prepare:
                prepare(session)
            return session

        server, app = serve(answer, **options), VeraApp(open_session, first_message=first_message)
        monkeypatch.setattr("vera.providers.discovery.USUAL_LOCAL_SERVERS", local_servers)
        async with app.run_test(size=size, notifications=True) as pilot:
            vera = Vera(app, pilot, server)
            await vera.until(lambda: app.chat.controller or not wait)
            yield vera
        assert not server.invalid

    return launch
