"""SIGKILL at random moments, during appends, compactions and settings saves."""

import asyncio
import json
import multiprocessing
import os
import random
import time

import pytest

from tests.support.server import Canned, StrictServer
from tests.support.talk import SUMMARY, is_summary, prose
from vera.agent.session import Session
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.context.tokens import count
from vera.messages.events import Appended
from vera.store.conversation import Conversation
from vera.store.conversations import ConversationStore


def answer(seen):
    if is_summary(seen):
        return SUMMARY
    calls = [("read", {"path": "file"})] * (seen.tokens % 3)
    return Canned(prose(200, seen.tokens), calls, piece=10_000)


def work_until_killed(home, folder, acknowledged):
    """Writes to `acknowledged` each thing that Vera has said is saved."""

    def tell(kind, number):
        os.write(acknowledged, f"{kind} {number}\n".encode())

    async def work():
        session = Session(Settings(Paths.under(home)), folder, approve_all=True)
        if session.store.listings():
            session.resume(session.store.find())
        session.listeners.append(lambda event: isinstance(event, Appended) and tell("entry", event.entry.id))
        while True:
            session.save_settings({"compaction.summary_word_cap": (cap := session.policy.word_cap + 1)})
            tell("cap", cap)
            await session.send(f"message {cap}")

    asyncio.run(work())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("kills", [10, pytest.param(500, marks=pytest.mark.stress)])
def test_every_conversation_reopens_with_nothing_acknowledged_lost(home, folder, kills):
    pick = random.Random(kills)
    (folder / "file").write_text(prose(600))
    count("loaded once, before the forks")
    with StrictServer(answer, window=8192) as server:
        (home / "config.json").write_text(json.dumps(server.config))
        for _ in range(kills):
            reading, writing = os.pipe()
            child = multiprocessing.get_context("fork").Process(target=work_until_killed, args=(home, folder, writing))
            child.start()
            os.close(writing)
            with open(reading) as pipe:
                told = [pipe.readline() for _ in range(pick.randint(2, 30))]
                time.sleep(pick.random() / 200)
                child.kill()
                child.join()
                latest = {kind: int(number) for kind, number in map(str.split, [*told, *pipe])}
            conversation = Conversation.open(ConversationStore(home / "conversations", folder).find().path)
            conversation.close()
            assert len(conversation.entries) >= latest["entry"]
            assert Settings(Paths.under(home)).config.compaction.summary_word_cap >= latest["cap"]
            server.requests.clear()
    malformed = [fault for fault in server.invalid if "JSONDecodeError" not in fault]  # a kill can cut a body short
    assert not malformed and not server.overflows
    assert "compaction" in (types := {entry.type for entry in conversation.entries}) and "notice" not in types
