"""SIGKILL at random moments, during appends, compactions, settings saves, checkpoints and jobs."""

import asyncio
import json
import multiprocessing
import os
import random
import time
from contextlib import suppress

import psutil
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

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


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


def kill_at_random(pick, most_lines, work, home, folder, pause=0.005):
    """Gives the lines that `work` wrote before it died."""
    reading, writing = os.pipe()
    child = multiprocessing.get_context("fork").Process(target=work, args=(home, folder, writing))
    child.start()
    os.close(writing)
    with open(reading) as pipe:
        told = [pipe.readline() for _ in range(pick.randint(2, most_lines))]
        time.sleep(pick.random() * pause)
        child.kill()
        child.join()
        return [*told, *pipe]


@pytest.mark.parametrize("kills", [10, pytest.param(500, marks=pytest.mark.stress)])
def test_every_conversation_reopens_with_nothing_acknowledged_lost(home, folder, kills):
    pick = random.Random(kills)
    (folder / "file").write_text(prose(600))
    count("loaded once, before the forks")
    with StrictServer(answer, window=8192) as server:
        (home / "config.json").write_text(json.dumps(server.config))
        for _ in range(kills):
            told = kill_at_random(pick, 30, work_until_killed, home, folder)
            latest = {kind: int(number) for kind, number in map(str.split, told)}
            conversation = Conversation.open(ConversationStore(home / "conversations", folder).find().path)
            conversation.close()
            assert len(conversation.entries) >= latest["entry"]
            assert Settings(Paths.under(home)).config.compaction.summary_word_cap >= latest["cap"]
            server.requests.clear()
    malformed = [fault for fault in server.invalid if "JSONDecodeError" not in fault]  # a kill can cut a body short
    assert not malformed and not server.overflows
    assert "compaction" in (types := {entry.type for entry in conversation.entries}) and "notice" not in types


def change_files(seen):
    if is_summary(seen):
        return SUMMARY
    if seen.last.role != "user":
        return "Done."
    mark = os.urandom(4).hex()
    return Canned(
        calls=[
            ("bash", {"command": "echo started; sleep 600", "background": True}),
            ("bash", {"command": f"for name in file*; do echo {mark} >> $name; done"}),
            ("write", {"path": "written", "content": mark}),
        ]
    )


def change_files_until_killed(home, folder, acknowledged):
    async def work():
        session = await resumed(home, folder)
        session.listeners.append(lambda event: isinstance(event, Appended) and os.write(acknowledged, b"entry\n"))
        while True:
            (folder / "written").unlink(missing_ok=True)
            await session.send("go on")

    asyncio.run(work())


async def resumed(home, folder):
    session = Session(Settings(Paths.under(home)), folder, approve_all=True)
    if session.store.listings():
        session.resume(session.store.find())
    await session.start()
    return session


async def undo_a_turn(home, folder):
    """Every copy that the log names must be whole, and the checkpoints must still work."""
    session = await resumed(home, folder)
    try:
        assert not any("No copy" in diff.remark for diff in await session.checkpoints.diffs(0, str))
        (folder / "written").unlink(missing_ok=True)
        start = {path.name: path.read_bytes() for path in folder.iterdir()}
        assert await session.send("one more")
        assert (folder / "file0").read_bytes() != start["file0"]
        await session.rewind(session.rewind_points()[-1].id, undo_files=True)
        assert {path.name: path.read_bytes() for path in folder.iterdir()} == start
    finally:
        await session.aclose()


def still_running_in(folder):
    running = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(folder):
                running.append(process)
    return running


@pytest.mark.parametrize("kills", [3, pytest.param(100, marks=pytest.mark.stress)])
def test_checkpoints_stay_whole_and_no_job_outlives_a_kill(home, folder, kills):
    pick = random.Random(kills)
    for number in range(20):
        (folder / f"file{number}").write_text(prose(1200, number))
    count("loaded once, before the forks")
    with StrictServer(change_files, window=32768) as server:
        (home / "config.json").write_text(json.dumps(server.config))
        for _ in range(kills):
            kill_at_random(pick, 8, change_files_until_killed, home, folder, pause=0.04)
            deadline = time.monotonic() + 20
            while left := still_running_in(folder):
                assert time.monotonic() < deadline, left
                time.sleep(0.02)
            asyncio.run(undo_a_turn(home, folder))
            server.requests.clear()
