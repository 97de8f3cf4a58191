import asyncio
import threading

import pytest

from tests.support.server import Canned, StrictServer
from tests.support.talk import (
    SUMMARY,
    chat,
    compactions,
    is_summary,
    notices,
    prose,
    shared_prefix,
    steps,
    summaries,
    talker,
)
from vera.commands.registry import run_command
from vera.errors import ContextError

FALLBACK = "LLM summary unavailable - falling back to mechanical compaction."


async def test_a_summary_starts_past_the_trigger_reads_the_cache_and_reaches_the_target(serve, open_session):
    server = serve(talker(), window=16384)
    session = await open_session()
    await chat(session, 24)
    (request,), (summary,) = summaries(server), compactions(session)
    assert 0.82 * 16384 < request.tokens < 0.88 * 16384 and request.cached > 0.9 * request.tokens
    assert summary.after < 0.45 * 16384 and "SUMMARY of the work" in server.requests[-1].text
    assert all(f"message {number}." in server.requests[-1].text for number in range(24))


async def test_instructions_and_the_first_message_outlive_three_summaries(serve, open_session, folder):
    (folder / "AGENTS.md").write_text("Always use TABS-MARKER.")
    server = serve(talker(summary=lambda seen: f"{SUMMARY} v{len(summaries(server))}"), window=8192)
    session = await open_session()
    assert await session.send("Never touch FIRST-MARKER.")
    await chat(session, 30)
    assert len(summaries(server)) >= 3
    assert all(
        seen.text.count("TABS-MARKER") == seen.text.count("touch FIRST-MARKER") == 1 for seen in steps(server)[12:]
    )
    assert all(f"Carry on. v{number}" in seen.text for number, seen in enumerate(summaries(server)[1:], 1))


async def test_only_the_active_request_is_presented_as_pending(serve, open_session):
    def answer(seen):
        if is_summary(seen):
            return SUMMARY
        done = seen.last.text.startswith("Task A") or compactions(session)
        return "Done." if done else Canned(prose(700, seen.tokens), [("bash", {"command": f"echo {seen.tokens}"})])

    server = serve(answer, window=8192)
    session = await open_session()
    await session.send("Task A: append a line")
    await session.send("Task B: go on and on")
    record, active = (message for message in server.requests[-1].messages if message.role == "user")
    assert active.text == "Task B: go on and on" and "Task B" not in record.text
    assert "(handled): Task A: append a line" in record.text


async def test_the_ledger_lists_files_also_those_that_commands_changed_and_no_failure(serve, open_session, folder):
    (folder / "seen.txt").write_text("x")
    calls = [("write", {"path": "made.txt", "content": "x"}), ("read", {"path": "seen.txt"})]
    calls += [("bash", {"command": c}) for c in ("cat later", "ls nowhere", "touch later", "cat later")]
    replies, talk = [Canned(calls=calls)], talker()
    serve(lambda seen: replies.pop() if replies else talk(seen))
    session = await open_session()
    await chat(session, 4)
    await run_command(session, "/compact")
    ledger = compactions(session)[0].ledger
    assert "## Files changed\nlater\nmade.txt" in ledger and "## Files read\nseen.txt" in ledger
    assert "ls nowhere" not in ledger and "cat later" not in ledger


async def test_messages_past_their_share_shrink_then_go_but_the_first_stays_whole(serve, open_session):
    server = serve(talker(100), window=8192)
    session = await open_session()
    sent = [f"Request {number}: {prose(300, number)}" for number in range(40)]
    for text in sent:
        assert await session.send(text)
        await session.context.finish()
    record = server.requests[-1].messages[0].text
    assert sent[0] in record and "left out" in record and sent[1][:200] not in record
    assert any(text[:200] in record and text not in record for text in sent)
    assert server.requests[-1].last.text == sent[-1]


@pytest.mark.parametrize(
    "bad",
    [
        Canned(reasoning="Let me think."),
        Canned(" \n "),
        Canned("ok"),
        Canned(SUMMARY, [("bash", {"command": "touch ran"})]),
        Canned(SUMMARY, finish="length"),
        Canned("Bad gateway config", status=400),
        Canned(prose(2200)),
        lambda seen: Canned(seen.text * 2, stall=True),
    ],
    ids=["reasoning", "blank", "ok", "call", "cut-off", "error", "larger", "endless"],
)
async def test_a_bad_summary_is_reported_and_changes_nothing(serve, open_session, folder, bad):
    server = serve(talker(summary=bad))
    session = await open_session()
    await chat(session, 5)
    await run_command(session, "/compact --llm")
    await chat(session, 1)
    assert notices(session)[0].startswith("Could not summarize the earlier messages: ") and len(notices(session)) == 1
    assert shared_prefix(*steps(server)[-2:]) and not (folder / "ran").exists()


async def test_a_failing_summarizer_is_retried_now_and_then_and_falls_back_only_when_out_of_room(serve, open_session):
    server = serve(talker(100, summary=""), window=8192)
    session = await open_session()
    await chat(session, 70)
    (fallback,) = compactions(session)
    assert fallback.method == "mechanical" and fallback.before > session.policy.max_request
    assert 2 <= len(summaries(server)) <= 4 and notices(session).count(FALLBACK) == 1 and not server.overflows
    assert all(f"message {number}." in server.requests[-1].text for number in range(70))


async def test_instructions_that_leave_no_room_are_named_once_and_no_summary_is_asked_for(serve, open_session, folder):
    (folder / "AGENTS.md").write_text(prose(6000))
    server = serve(talker(300), window=8192)
    session = await open_session()
    await chat(session, 8)
    (notice,) = notices(session)
    assert notice.startswith("Could not summarize") and "instructions and tool definitions" in notice
    assert "Raise the context limit" in notice and not summaries(server) and not server.overflows


async def test_with_no_window_the_advice_names_the_token_trigger(serve, open_session):
    serve(talker(10), publish=False, config={"compaction": {"trigger_tokens": 4000}})
    session = await open_session()
    assert await session.send(prose(3300))
    assert "the latest messages" in notices(session)[0] and notices(session)[0].endswith("compaction.trigger_tokens.")


async def test_an_unknown_window_uses_the_token_trigger(serve, open_session):
    server = serve(talker(), publish=False, config={"compaction": {"trigger_tokens": "6k"}})
    session = await open_session()
    await chat(session, 11)
    assert session.policy.window is None and session.meter().endswith("k")
    assert 6144 < summaries(server)[0].tokens < 7200


async def test_a_history_larger_than_the_window_is_summarized_in_pieces(serve, open_session):
    serve(talker(2000))
    first = await open_session()
    await chat(first, 10)
    await first.aclose()
    server = serve(talker(summary=lambda seen: f"{SUMMARY} v{len(server.requests)}"), window=8192, publish=False)
    session = await open_session(resume=True)
    await run_command(session, "/compact --llm")
    pieces = summaries(server)
    assert len(pieces) >= 3 and "Carry on. v1" in pieces[1].text and not notices(session)
    await chat(session, 1)
    assert len(server.overflows) == 1


async def test_another_model_can_write_the_summaries(serve, open_session):
    with StrictServer(talker(), window=4096) as small:
        server = serve(talker(), window=16384)
        session = await open_session()
        session.save_settings({"providers.small": small.provider, "compaction.model": "small/mock"})
        await chat(session, 24)
    assert not summaries(server) and len(small.requests) > 2 and not small.overflows and compactions(session, "summary")


async def test_with_auto_off_a_request_that_cannot_fit_is_not_sent(serve, open_session):
    server = serve(talker(1000), window=8192, config={"compaction": {"auto": False}})
    session = await open_session()
    while await session.send("more"):
        pass
    assert "Run /compact" in notices(session)[-1] and not summaries(server) and not server.overflows
    await run_command(session, "/compact")
    await chat(session, 1)


async def test_a_message_larger_than_the_window_is_handed_back(serve, open_session):
    server = serve(talker(), window=8192)
    session = await open_session()
    with pytest.raises(ContextError, match=r"Not sent: the message takes [\d,]+ tokens.*8,192"):
        await session.send(prose(9000))
    await chat(session, 1)
    assert len(server.requests[0].messages) == 1


class TestInTheBackground:
    @pytest.fixture
    async def held(self, serve, open_session):
        """A session whose summary has started and is being held by the server."""
        release = threading.Event()
        server = serve(talker(300, summary=Canned(SUMMARY, hold=release)), window=16384)
        session = await open_session()
        while not server.requests or server.requests[-1].tokens <= session.policy.trigger:
            assert await session.send(f"message {len(server.requests)}.")
        while not summaries(server):
            await asyncio.sleep(0.01)
        return session, server, release

    async def test_work_goes_on_and_later_messages_and_pins_survive_the_swap(self, held):
        session, server, release = held
        assert await session.send("typed meanwhile")
        session.context.toggle_pin(2)
        assert not compactions(session)
        release.set()
        await session.context.finish()
        await chat(session, 1)
        last = server.requests[-1]
        assert "typed meanwhile" in [message.text for message in last.messages] and last.tokens < 0.45 * 16384
        assert session.conversation.entries[1].text in last.messages[0].text

    async def test_vera_waits_once_out_of_room_and_escape_changes_nothing(self, held):
        session, server, _ = held
        turn = asyncio.create_task(session.send(prose(1800)))
        while session.activity != "compacting":
            await asyncio.sleep(0.01)
        turn.cancel()
        await asyncio.wait([turn])
        assert session.activity == "idle" and not compactions(session) and not notices(session)
        assert await asyncio.to_thread(summaries(server)[0].hung_up.wait, 10)

    @pytest.mark.parametrize("change", ["rewind", "switch", "new", "compact", "exit"])
    async def test_a_stale_summary_is_dropped(self, held, change):
        session, server, release = held
        conversation = session.conversation
        match change:
            case "rewind":
                await session.rewind(session.rewind_points()[2].id, undo_files=False)
            case "switch":
                await session.switch_model("test/mock")
            case "new":
                session.new()
            case "compact":
                await run_command(session, "/compact --mechanical")
                await run_command(session, "/compact --restore")
            case "exit":
                await session.aclose()
        assert await asyncio.to_thread(summaries(server)[0].hung_up.wait, 10)
        release.set()
        assert not any(getattr(entry, "summary", "") for entry in conversation.entries)


@pytest.mark.parametrize("someone_is_there", [True, False])
async def test_an_answer_past_the_trigger_starts_a_summary_only_in_the_app(serve, open_session, someone_is_there):
    server = serve(talker(1500), window=16384)
    session = await open_session(approver=(lambda _: None) if someone_is_there else None)
    await chat(session, 9)
    assert len(steps(server)) == 9 and len(compactions(session, "summary")) == someone_is_there


async def test_a_summarizer_that_is_not_shown_the_last_steps_is_not_asked_for_the_next(serve, open_session):
    server, session = serve(talker(), window=16384), await open_session()
    await chat(session, 6)
    await run_command(session, "/compact")
    await chat(session, 6, start=6)
    session.save_settings({"compaction.model": "test/other"})
    await run_command(session, "/compact")
    whole, partial = (seen.last.text for seen in summaries(server))
    assert "End with the very next step" in whole and "name no next step" in partial
