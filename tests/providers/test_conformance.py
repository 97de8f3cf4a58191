"""Whole conversations, through the agent and the context manager, on each API."""

import asyncio
import itertools

import pytest
from PIL import Image

from tests.providers.kit import SUMMARY, asks_for_summary, until
from tests.support.server import APIS, Canned
from vera.commands.registry import run_command
from vera.messages.entries import CompactionEntry, NoticeEntry


def reader(seen):
    """A model that thinks, reads the files that the user names, and writes summaries when asked."""
    if asks_for_summary(seen):
        return Canned(SUMMARY, reasoning="A summary is wanted.")
    if seen.last.text.startswith("read "):
        calls = [("read", {"path": name}) for name in seen.last.text.split()[1:]]
        return Canned("Reading.", calls, reasoning="The files come first.")
    return Canned("Done. " + "That is all there is to say. " * 30, reasoning="Nothing is left.")


@pytest.fixture(autouse=True)
def _files(folder):
    for number in range(20):
        (folder / f"{number}.txt").write_text("".join(f"line {line} of file {number}\n" for line in range(60)))


async def work(session, turns):
    for number in turns:
        assert await session.send(f"read {number}.txt"), notices(session)


def notices(session):
    return [entry.text for entry in session.conversation.entries if isinstance(entry, NoticeEntry)]


def methods(session):
    return [entry.method for entry in session.conversation.entries if isinstance(entry, CompactionEntry)]


def refusals(server):
    return [*server.invalid, *server.overflows]


async def test_parallel_calls_are_answered_with_their_reasoning_replayed(serve, open_session, api):
    server = serve(reader, api=api)
    session = await open_session()
    assert await session.send("read 1.txt 2.txt")
    _, reply, first, second = server.requests[1].messages
    assert reply.reasoning == "The files come first."
    assert "of file 1" in first.text and "of file 2" in second.text
    assert session.conversation.live[-2].text.startswith("Done.")


async def test_images_reach_the_model_from_the_user_and_from_a_tool(serve, open_session, api, folder):
    for colour in ("red", "blue"):
        Image.new("RGB", (32, 32), colour).save(folder / f"{colour}.png")
    server = serve(reader, api=api)
    session = await open_session()
    assert await session.send("look at @red.png")
    assert await session.send("read blue.png")
    assert len(set(server.requests[-1].images)) == 2


async def test_a_rejected_image_is_dropped_and_the_turn_goes_on(serve, open_session, api, folder):
    Image.new("RGB", (32, 32)).save(folder / "a.png")
    refusal = Canned("This model does not support image input", status=400)
    server = serve(lambda seen: refusal if seen.images else "I cannot see it.", api=api)
    assert await (await open_session()).send("look at @a.png")
    assert [len(seen.images) for seen in server.requests] == [1, 0]


async def test_the_oldest_images_give_way_when_a_request_has_too_many_bytes(serve, open_session, api, folder):
    server = serve(lambda seen: Canned("Too large", status=413) if len(seen.images) > 2 else "Seen.", api=api)
    session = await open_session()
    for number in range(5):
        Image.new("RGB", (32, 32), number).save(folder / f"{number}.png")
        assert await session.send(f"look at @{number}.png")
        assert server.requests[-1].last.images
    assert ".png" in server.requests[-1].messages[0].text and not server.requests[-1].messages[0].images


@pytest.mark.parametrize("during", ["reply", "command"])
async def test_a_cancelled_turn_leaves_a_valid_messages(serve, open_session, api, folder, during):
    command = ("bash", {"command": "touch started; sleep 30"})
    server = serve([Canned("Starting.", [command, command], "Hm.", stall=during == "reply"), "Hello."], api=api)
    session = await open_session()
    events = []
    session.listeners.append(events.append)
    turn = asyncio.create_task(session.send("go"))
    await until((folder / "started").exists if during == "command" else lambda: "Starting." in str(events))
    turn.cancel()
    await asyncio.wait([turn])
    assert await session.send("hi")
    assert server.requests[-1].last.text == "hi" and not refusals(server)
    assert (folder / "started").exists() == (during == "command")


async def test_a_long_conversation_is_trimmed_and_summarized_with_no_refusal(serve, open_session, api):
    server = serve(reader, api=api, window=8192)
    session = await open_session()
    await work(session, range(20))
    assert {"trim", "summary"} <= set(methods(session))
    assert "read 0.txt" in server.requests[-1].text
    assert not refusals(server) and not notices(session)
    assert sum(seen.cached for seen in server.requests) > 0.6 * sum(seen.tokens for seen in server.requests)


async def test_an_unexpected_overflow_is_recovered_from(serve, open_session, api):
    server = serve(reader, api=api, window=6000, publish=False, report_usage=False)
    await work(await open_session(), range(12))
    assert 1 <= len(server.overflows) <= 4 and not server.invalid


@pytest.mark.parametrize("strategy", ["--llm", "--mechanical"])
async def test_signed_reasoning_stays_valid_through_compaction_and_restore(serve, open_session, api, strategy):
    server = serve(reader, api=api)
    session = await open_session()
    await work(session, range(5))
    await run_command(session, f"/compact {strategy}")
    await work(session, [5])
    assert "line 30 of file 0" not in server.requests[-1].text
    await run_command(session, "/compact --restore")
    await work(session, [6])
    assert "line 30 of file 0" in server.requests[-1].text
    assert not refusals(server) and "repair" not in methods(session)


async def test_a_resumed_conversation_sends_what_an_unbroken_one_does(serve, open_session, api):
    server = serve(reader, api=api)
    session = await open_session()
    await work(session, range(4))
    await run_command(session, "/compact")
    await work(session, [4])
    [log] = session.conversation.path.glob("*.jsonl")
    before = log.read_bytes()
    assert await session.send("hi")
    await session.aclose()
    log.write_bytes(before)
    assert await (await open_session(resume=True)).send("hi")
    assert server.requests[-1].body == server.requests[-2].body


@pytest.mark.parametrize(("api", "other"), list(itertools.permutations(APIS, 2)))
async def test_switching_to_a_smaller_model_on_another_api_compacts_first(serve, start, open_session, api, other):
    large, small = start(reader, api=api), start(reader, api=other, window=5000)
    serve(config={"model": "large/mock", "providers": {"large": large.provider, "small": small.provider}})
    session = await open_session()
    await work(session, range(7))
    assert large.requests[-1].tokens > small.window
    await session.switch_model("small/mock")
    await work(session, [7])
    await session.switch_model("large/mock")
    await work(session, [8])
    assert not refusals(small) and not refusals(large)
