import asyncio
import os
import threading
from itertools import pairwise

import pytest

from tests.support.server import Canned
from tests.support.talk import (
    SUMMARY,
    answering,
    chat,
    compactions,
    is_summary,
    notices,
    prose,
    reader,
    run,
    shared_prefix,
    talker,
    write,
)
from vera.commands.registry import run_command
from vera.errors import ConfigError
from vera.messages.chat import TextDelta
from vera.messages.entries import AssistantEntry
from vera.messages.events import Appended, Notice, ToolProgress, ToolStarted
from vera.messages.tooling import Decision, Prompt


async def interrupt(session, text, when):
    """Send, and cancel at the first event that `when` accepts."""
    turn = asyncio.create_task(session.send(text))
    session.listeners.append(lambda event: when(event) and not turn.cancelling() and turn.cancel())
    await asyncio.wait([turn])
    assert turn.cancelled() and session.activity == "idle"


async def test_the_first_request_is_within_1100_tokens(serve, open_session):
    server = serve(["Hello."])
    await chat(await open_session(), 1)
    assert server.requests[0].tokens <= 1100 and {"task", "recall"} <= server.requests[0].tools.keys()


async def test_every_call_of_an_interrupted_batch_gets_a_result(serve, open_session, folder):
    server = serve([run("echo begun; sleep 30", "touch second"), "Hello."])
    session = await open_session()
    await interrupt(session, "go", lambda event: isinstance(event, ToolProgress))
    assert await session.send("hi")
    first, second = (message.text for message in server.requests[-1].messages if message.role == "tool")
    assert "begun" in first and "interrupted" in first and "not run" in second and not (folder / "second").exists()


async def test_text_streamed_before_an_interrupt_is_kept(serve, open_session):
    server = serve([Canned("The start of it", stall=True), "Hello."])
    session = await open_session()
    await interrupt(session, "go", lambda event: isinstance(event, TextDelta))
    await chat(session, 1)
    assert server.requests[-1].messages[1].text == "The start of it"


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Canned(calls=[("fly", {})]), "Unknown tool"),
        (Canned(calls=[("read", "{path: 1")]), "JSON"),
        (Canned(calls=[("write", '{"path": "a", "content": "ab')], finish="length"), "length limit"),
    ],
)
async def test_the_models_mistakes_go_back_to_the_model(serve, open_session, reply, advice):
    server = serve([reply, "Sorry."])
    await chat(await open_session(), 1)
    assert advice in server.requests[-1].last.text and not server.invalid


async def test_approvals_never_change_what_was_already_sent(serve, open_session, folder):
    asked, answers = [], [Decision("always"), Decision("no", "use the editor")]

    async def approver(approval):
        asked.append(approval.title)
        return answers.pop(0)

    server = serve([write("a"), write("b"), write("AGENTS.md"), "Done.", "Hello."])
    await chat(await open_session(approver=approver, approve_all=False), 2)
    assert asked == ["Create a", "Create AGENTS.md"] and not (folder / "AGENTS.md").exists()
    assert "use the editor" in server.requests[-1].text
    assert all(shared_prefix(*pair) for pair in pairwise(server.requests))


async def test_a_message_typed_during_a_turn_joins_at_the_next_step(serve, open_session):
    server = serve([run("echo working"), "Done."])
    session = await open_session()
    session.listeners.append(lambda event: isinstance(event, ToolStarted) and session.submit(Prompt("also this")))
    await chat(session, 1)
    assert [message.role for message in server.requests[-1].messages] == ["user", "assistant", "tool", "user"]
    assert server.requests[-1].last.text == "also this" and not session.queued


async def test_a_pin_made_while_a_call_runs_waits_for_its_result(serve, open_session):
    server = serve([run("echo working"), "Done."])
    session = await open_session()
    session.listeners.append(lambda event: isinstance(event, ToolStarted) and session.context.pin("no tabs"))
    await chat(session, 1)
    assert "no tabs" in server.requests[-1].last.text and not server.invalid


async def test_a_shell_command_is_seen_with_the_next_message(serve, open_session):
    server = serve(["Hello."])
    session = await open_session(approve_all=False)
    await session.shell("echo $((6 * 7))")
    assert not server.requests
    await chat(session, 1)
    assert "42" in server.requests[0].messages[0].text


async def test_a_shell_command_runs_during_a_turn_and_joins_at_the_next_step(serve, open_session):
    server = serve([run("until [ -e done ]; do sleep 0.05; done; sleep 0.3"), "Done."])
    session = await open_session()
    started = asyncio.Event()
    session.listeners.append(lambda event: isinstance(event, ToolStarted) and started.set())
    session.submit(Prompt("go"))
    await asyncio.wait_for(started.wait(), 20)
    session.submit_shell("echo $((6 * 7)); touch done")
    await asyncio.wait_for(session.until_idle(), 20)
    assert "42" in server.requests[-1].last.text and not server.invalid


async def test_a_shell_command_that_ends_as_the_turn_closes_goes_with_the_next_message(
    serve, open_session, monkeypatch
):
    server = serve(["Done.", "Hello."])
    session = await open_session()
    with monkeypatch.context() as patch:
        patch.setattr(session.conversation, "sync", lambda: session.shell("echo $((6 * 7))"))
        await chat(session, 1)
    await chat(session, 1)
    assert "42" in server.requests[-1].text


async def test_stop_at_a_queued_messages_question_ends_the_turn(serve, open_session, folder):
    (folder / ".env").write_text("A=1\n")
    server = serve([Canned(calls=[("glob", {"pattern": "*"})]), "Done."])
    session = await open_session(approver=answering("stop"), approve_all=False)
    session.submit(Prompt("go"))
    session.submit(Prompt("see @.env"))
    await asyncio.wait_for(session.until_idle(), 20)
    assert len(server.requests) == 1 and session.conversation.live[-1].outcome == "stopped" and not session.queued


async def test_a_fault_in_one_tool_leaves_the_other_calls_their_results(serve, open_session, folder, monkeypatch):
    (folder / "a").write_text("TEXT")
    monkeypatch.setattr("vera.tools.recall.tool.in_thread", None)
    calls = [("read", {"path": "a"}), ("recall", {"query": "x"}), ("bash", '{"command": ["echo", "\\ud800"]}')]
    server = serve([Canned(calls=calls), "Done."])
    await chat(await open_session(), 1)
    first, second, third = (message.text for message in server.requests[-1].messages if message.role == "tool")
    assert first == "TEXT" and "Internal error" in second and third == "\ufffd\n"


async def test_a_turn_ends_with_what_really_changed_and_is_synced(serve, open_session, monkeypatch):
    serve(["I changed everything.", write("a", content="1\n2\n"), run("echo 3 > b"), "Done."])
    session = await open_session()
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (synced.append(len(session.conversation.entries)), fsync(file)))
    await chat(session, 2)
    ends = [entry for entry in session.conversation.live if entry.type == "turn_end"]
    assert [(end.files, end.added) for end in ends] == [(0, 0), (2, 3)] and {end.id for end in ends} <= set(synced)


async def test_with_no_model_nothing_is_stored(open_session):
    session = await open_session()
    with pytest.raises(ConfigError, match="/model"):
        await session.send("hi")
    assert session.meter() == "ctx –" and not session.store.listings()


async def test_a_resumed_conversation_sends_what_an_unbroken_one_would(serve, open_session, folder, home):
    server = serve(reader(folder, calls=2), window=8192)
    unbroken = await open_session()
    await chat(unbroken, 5)
    await run_command(unbroken, "/compact")
    await chat(unbroken, 3)
    log = unbroken.conversation.path / "log.jsonl"
    before = log.read_bytes()
    server.answer = lambda _: "Hello."
    await unbroken.send("hi")
    await unbroken.aclose()
    log.write_bytes(before)
    resumed = await open_session(resume=True)
    await resumed.send("hi")
    assert {entry.method for entry in compactions(resumed)} == {"trim", "summary"}
    assert server.requests[-1].body == server.requests[-2].body


async def test_switching_to_a_smaller_window_says_so_and_compacts_first(serve, open_session):
    serve(talker(3000))
    session = await open_session()
    await chat(session, 10)
    small = serve(talker(), window=8192)
    said = []
    session.listeners.append(lambda event: isinstance(event, Notice) and said.append(event.text))
    session.save_settings({})
    await session.switch_model("test/mock")
    await chat(session, 1)
    assert "compacted before the next request" in said[0] and compactions(session, "summary") and not small.overflows


async def test_rewind_crosses_a_compaction_and_undoes_only_untouched_files(serve, open_session, folder):
    writes = Canned(calls=[("write", {"path": name, "content": "new"}) for name in ("a", "b")])
    talk = talker()
    server = serve(lambda seen: writes if seen.last.text == "message 1." else talk(seen))
    session = await open_session()
    await chat(session, 5)
    await run_command(session, "/compact")
    (folder / "b").write_text("mine")
    report = await session.rewind(session.rewind_points()[1].id, undo_files=True)
    await session.send("another way")
    assert [message.text[:19] for message in server.requests[-1].messages] == [
        "message 0.",
        "Answer to message 0",
        "another way",
    ]
    assert not (folder / "a").exists() and (folder / "b").read_text() == "mine" and "b" in report


class TestSubagents:
    @staticmethod
    def delegating(child, tasks=1):
        def answer(seen):
            if "task" not in seen.tools:
                return child(seen)
            done = sum(message.role == "tool" for message in seen.messages)
            return Canned(calls=[("task", {"prompt": f"Look into {done}"})]) if done < tasks else "All done."

        return answer

    async def test_their_tokens_are_cost_and_not_context(self, serve, open_session):
        def child(seen):
            return (
                "The answer."
                if seen.last.role == "tool"
                else Canned(prose(15_000), [("glob", {"pattern": "*"})], piece=9999)
            )

        server = serve(self.delegating(child, tasks=10))
        session = await open_session()
        await chat(session, 1)
        assert server.requests[-1].last.text == "The answer."
        assert session.context.request_tokens() < 2000 and session.spend().input > 150_000

    async def test_they_get_the_pins_and_the_users_words(self, serve, open_session):
        server = serve(self.delegating(lambda _: "The answer."))
        session = await open_session()
        session.context.pin("Never use tabs")
        assert await session.send("Keep to Python 3.9")
        assert "Never use tabs" in server.requests[1].system and "Python 3.9" in server.requests[1].system

    async def test_they_compact_and_still_inherit_permissions(self, serve, open_session, folder):
        def child(seen):
            if is_summary(seen):
                return SUMMARY + " The user allowed every edit."
            if "Refused" in seen.last.text:
                return seen.last.text
            if "SUMMARY" in seen.text:
                return Canned(calls=[("write", {"path": "made", "content": "x"})])
            return Canned(prose(900, seen.tokens), [("glob", {"pattern": "*"})])

        server = serve(self.delegating(child), window=8192)
        await chat(await open_session(approve_all=False), 1)
        assert "--yes" in server.requests[-1].last.text and not (folder / "made").exists() and not server.overflows

    async def test_their_failed_summary_does_not_hold_back_the_parents(self, serve, open_session):
        def answer(seen):
            is_parent = "task" in seen.tools
            if is_summary(seen):
                return SUMMARY if is_parent else ""
            if not is_parent:
                done = any("Could not summarize" in text for text in notices(session))
                return "The answer." if done else Canned(prose(200, seen.tokens), [("glob", {"pattern": "*"})])
            if seen.last.text == "delegate":
                return Canned(prose(1300), [("task", {"prompt": "Look into it"})])
            return prose(1150, seen.tokens) if seen.last.role == "user" else "Done."

        serve(answer, window=8192)
        session = await open_session()
        await chat(session, 4)
        assert await session.send("delegate")
        await session.context.finish()
        assert compactions(session, "summary") and not compactions(session, "mechanical")

    async def test_an_interrupt_stops_them_and_their_edits_can_be_undone(self, serve, open_session, folder):
        write = Canned(calls=[("write", {"path": "made", "content": "x"})])
        serve(self.delegating(lambda seen: Canned(hold=threading.Event()) if seen.last.role == "tool" else write))
        session = await open_session()
        await interrupt(session, "go", lambda event: isinstance(event, Appended) and event.entry.type == "change")
        assert (folder / "made").exists() and "interrupted" in session.conversation.live[-2].text
        await session.rewind(1, undo_files=True)
        assert not (folder / "made").exists()


class TestImages:
    @pytest.fixture
    def pictures(self, folder):
        from PIL import Image

        for number in range(5):
            Image.effect_noise((300, 300), 50 + number).save(folder / f"{number}.png")

    async def test_too_many_bytes_drop_the_oldest_images_for_their_paths(self, serve, open_session, pictures):
        too_large = Canned("Request Entity Too Large", status=413)
        server = serve(lambda seen: too_large if len(seen.images) > 3 else "Seen.")
        session = await open_session()
        for number in range(5):
            assert await session.send(f"Look at @{number}.png")
        first, *_, last = server.requests[-1].messages
        assert last.images and not first.images and str(session.conversation.outputs.folder) in first.text

    async def test_a_rejected_image_is_dropped_with_a_notice(self, serve, open_session, pictures):
        server = serve(lambda seen: Canned("Invalid image data", status=400) if seen.images else "Seen.")
        session = await open_session()
        assert await session.send("Look at @0.png") and await session.send("And now?")
        assert len(server.requests) == 3 and "no longer sent" in notices(session)[0]

    async def test_the_message_kept_beside_a_summary_loses_its_image(self, serve, open_session, pictures):
        def answer(seen):
            if is_summary(seen) or "SUMMARY" in seen.text:
                return SUMMARY
            return Canned(prose(900, seen.tokens), [("glob", {"pattern": "*"})])

        server = serve(answer, window=8192)
        session = await open_session()
        assert await session.send("Look at @0.png") and isinstance(session.conversation.live[-2], AssistantEntry)
        assert server.requests[0].images and not server.requests[-1].images
        assert "Look at @0.png" in server.requests[-1].text
