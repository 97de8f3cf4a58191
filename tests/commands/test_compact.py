import asyncio
import threading

import pytest

from tests.support.server import Canned
from tests.support.talk import SUMMARY, chat, compactions, notices, prose, steps, summaries, talker
from vera.commands.registry import run_command
from vera.errors import UsageError, VeraError


@pytest.fixture
async def talked(serve, open_session):
    server = serve(talker())
    session = await open_session()
    await chat(session, 5)
    return session, server


async def next_request(session, server):
    assert await session.send("next")
    return server.requests[-1]


async def test_compact_keeps_the_last_two_turns_and_passes_the_focus_on(talked):
    session, server = talked
    await run_command(session, "/compact the parser's errors")
    text = (await next_request(session, server)).text
    assert "the parser's errors" in summaries(server)[0].last.text and "SUMMARY" in text
    assert [f"Answer to message {number}" in text for number in range(5)] == [False, False, False, True, True]


async def test_too_little_history_is_said_and_costs_nothing(serve, open_session):
    server = serve(talker())
    session = await open_session()
    notice = "Could not summarize: There is not enough finished history to compact yet."
    with pytest.raises(VeraError, match=notice):
        await run_command(session, "/compact")
    assert not session.store.listings()
    for _ in range(2):
        await chat(session, 1)
        await run_command(session, "/compact")
    assert notices(session) == [notice] * 2
    assert not summaries(server)


async def test_a_failed_summary_falls_back_at_once_and_leaves_your_words_whole(serve, open_session):
    server = serve(talker(summary=Canned("No capacity", status=400)))
    session = await open_session()
    await session.send(long_message := prose(400))
    await chat(session, 3)
    await run_command(session, "/compact")
    failure, fallback = notices(session)
    assert failure.startswith("Could not summarize the earlier messages: ") and "No capacity" in failure
    assert fallback == "LLM summary unavailable - falling back to mechanical compaction."
    assert compactions(session, "mechanical") and long_message in (await next_request(session, server)).text


@pytest.mark.parametrize(("edited", "expected"), [(None, "SUMMARY"), ("My own words.", "My own words.")])
async def test_a_preview_changes_nothing_until_applied_and_asks_only_once(talked, edited, expected):
    session, server = talked
    preview = await run_command(session, "/compact --preview")
    assert preview.summary == SUMMARY and preview.after < preview.before and not compactions(session)
    preview.apply(edited)
    assert expected in (await next_request(session, server)).text and len(summaries(server)) == 1


async def test_restore_goes_back_level_by_level_also_after_a_restart(talked, open_session):
    session, server = talked
    await run_command(session, "/compact")
    await chat(session, 3, start=5)
    await run_command(session, "/compact")
    await session.aclose()
    session = await open_session(resume=True)
    await run_command(session, "/compact --restore")
    text = (await next_request(session, server)).text
    assert "Answer to message 3" in text and "Answer to message 0" not in text
    await run_command(session, "/compact --restore")
    text = (await next_request(session, server)).text
    assert all(f"Answer to message {number}" in text for number in range(8)) and "SUMMARY" not in text
    with pytest.raises(VeraError, match=r"^No backup available to restore$"):
        await run_command(session, "/compact --restore")


async def test_after_a_restore_auto_compact_holds_off_while_requests_fit(serve, open_session):
    server = serve(talker(200), window=16384)
    session = await open_session()
    while not compactions(session):
        await chat(session, 1)
    await run_command(session, "/compact --restore")
    await chat(session, 3)
    assert len(summaries(server)) == 1 and steps(server)[-1].tokens > 0.82 * 16384
    await chat(session, 6)
    assert len(summaries(server)) == 2 and not server.overflows


@pytest.mark.parametrize(
    ("flags", "whole"),
    [
        ("--conservative", {"user 450", "user 900", "reply 450", "reply 900", "calling 280", "calling 450"}),
        ("--mechanical", {"user 450", "reply 450", "calling 280"}),
        ("--aggressive", {"user 450", "reply 450", "calling 280"}),
    ],
)
async def test_mechanical_modes_follow_their_thresholds(serve, open_session, flags, whole):
    sizes = {"user": (450, 900, 1400), "reply": (450, 900), "calling": (280, 450)}
    texts = {f"{kind} {size}": f"{kind} {prose(400, size)}"[:size] for kind in sizes for size in sizes[kind]}
    failing = ("bash", {"command": "seq 300; cat flag"})
    replies = [
        Canned(texts["calling 280"], [failing, ("bash", {"command": "seq 300; cat never"})]),
        texts["reply 450"],
        Canned(texts["calling 450"], [("bash", {"command": "touch flag"}), failing]),
        texts["reply 900"],
        *["Fine."] * 3,
        latest := prose(500),
        "Fine.",
    ]
    server = serve(replies)
    session = await open_session()
    for text in (texts["user 450"], texts["user 900"], texts["user 1400"], pinned := prose(500, 1)):
        await session.send(text)
    await run_command(session, "/pin")
    await chat(session, 2)
    await run_command(session, f"/compact {flags}")
    seen = await next_request(session, server)
    assert {name for name, text in texts.items() if text in seen.text} == whole
    assert pinned in seen.text and latest in seen.text and sum(len(m.calls) for m in seen.messages) == 4
    resolved, unresolved = [message.text for message in seen.messages if message.role == "tool"][:2]
    assert "No such file" in resolved and "resolved later" in resolved and "failed then" in unresolved


async def test_temporary_settings_show_in_status_and_are_not_saved(talked, home):
    session, server = talked
    saved = (home / "config.json").read_text()
    await run_command(session, "/compact --threshold 75 --strategy mechanical")
    status = (await run_command(session, "/status")).text
    assert "at 75%" in status and "--strategy mechanical, --threshold 75" in status and "test/mock" in status
    assert not compactions(session) and (home / "config.json").read_text() == saved
    await run_command(session, "/compact")
    assert compactions(session, "mechanical") and not summaries(server)
    assert "off" in (await run_command(session, "/compact --auto-off")).text and not session.policy.auto


@pytest.mark.parametrize(
    ("flags", "accepted"),
    [
        ("--previwe", "--preview"),
        ("--auto-off --threshold 49", "50 to 95"),
        ("--threshold", "50 to 95"),
        ("--strategy fast", "llm or mechanical"),
        ("--llm --aggressive", "cannot be used together"),
        ("--restore --preview", "cannot be used together"),
        ("--auto-on --auto-off", "cannot be used together"),
        ("--mechanical the tests", "needs a summary"),
    ],
)
async def test_bad_flags_say_what_is_accepted_and_change_nothing(talked, flags, accepted):
    session, _ = talked
    before = session.policy, len(session.conversation.entries)
    with pytest.raises(UsageError, match=accepted):
        await run_command(session, f"/compact {flags}")
    assert (session.policy, len(session.conversation.entries)) == before


async def test_compaction_runs_between_turns_and_can_be_stopped(talked):
    session, server = talked
    server.answer = lambda _: Canned("Late.", hold=threading.Event())
    for work in (session.send("hi"), run_command(session, "/compact")):
        task, asked = asyncio.create_task(work), len(server.requests)
        while len(server.requests) == asked:
            await asyncio.sleep(0.01)
        with pytest.raises(VeraError, match=r"^Compaction runs between turns\. Try again once this one finishes\.$"):
            await run_command(session, "/compact")
        task.cancel()
        await asyncio.wait([task])
    assert session.activity == "idle" and not compactions(session) and not notices(session)


@pytest.mark.parametrize(("turns", "drops"), [(5, False), (9, True)])
async def test_mechanical_compaction_drops_steps_only_when_shortening_is_not_enough(serve, open_session, turns, drops):
    server = serve(talker(), window=8192)
    session = await open_session()
    await session.send(prose(300))
    await chat(session, turns - 1)
    await run_command(session, "/compact --conservative")
    (done,) = compactions(session)
    assert (done.after < session.policy.target) == drops
    assert ("Answer to message 0" not in (await next_request(session, server)).text) == drops
