import subprocess
import sys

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
    read,
    reader,
    steps,
    summaries,
    talker,
    write,
)
from vera.commands.registry import run_command
from vera.context.compaction import summary
from vera.errors import ContextError
from vera.messages.tooling import Decision


def then(first, later):
    """A model that gives the `first` replies, and is `later` from then on."""
    return lambda seen: first.pop(0) if first and not is_summary(seen) else later(seen)


async def test_the_reason_for_a_refusal_is_one_of_the_users_words(serve, open_session):
    server = serve(then([write("lock.json")], talker()), window=8192)
    session = await open_session(approve_all=False, approver=answering(Decision("no", "Never touch the lock file.")))
    await chat(session, 25)
    assert len(summaries(server)) >= 2 and "lock.json): Never touch the lock file." in steps(server)[-1].text


async def test_a_specification_stays_whole_and_unfinished_after_its_turn_fails(serve, open_session):
    specification = "\n".join(f"Requirement {number}: {prose(12, number)}" for number in range(350))

    def work(seen):
        if is_summary(seen):
            return SUMMARY
        return (
            "Done."
            if compactions(session)
            else Canned(prose(2500, seen.tokens), [("glob", {"pattern": f"{seen.tokens}*"})])
        )

    server = serve(then(["Hello.", Canned("No.", status=400)], work), window=32768)
    session = await open_session()
    await chat(session, 1)
    assert not await session.send(specification)
    assert await session.send("continue")
    assert f"(unfinished): {specification}" in compactions(session, "summary")[0].ledger
    assert all(specification in seen.text for seen in steps(server)[1:])


async def test_a_folders_instructions_outlive_trims_and_summaries_until_they_are_replaced(serve, open_session, folder):
    server = serve(talker(), window=8192)
    session = await open_session()
    await chat(session, 1)
    (folder / "lib").mkdir()
    for rule in ("Use TABS here.", "Use SPACES here."):
        (folder / "lib/AGENTS.md").write_text(rule)
        session.context.set_folder_instructions("lib/AGENTS.md", rule)
        summarized = len(summaries(server))
        await chat(session, 12)
        assert len(summaries(server)) > summarized and steps(server)[-1].text.count(rule) == 1
    assert "TABS" not in steps(server)[-1].text and list(session.context.report().instruction_files) == [
        "lib/AGENTS.md"
    ]


async def test_a_folders_instructions_arrive_with_the_result_and_outlive_its_trim(serve, open_session, folder):
    (folder / "lib").mkdir()
    (folder / "lib/AGENTS.md").write_text("Use TABS here.")
    (folder / "lib/a.py").write_text(f"SOURCE\n{prose(500)}")
    server = serve(then([read("lib/a.py")], reader(folder)), window=8192)
    await chat(await open_session(), 8)
    result = server.requests[1].last
    assert result.role == "tool" and result.text.startswith("SOURCE") and "Use TABS here." in result.text
    assert "SOURCE" not in server.requests[-1].text and server.requests[-1].text.count("Use TABS here.") == 1


async def test_pins_that_outgrow_a_smaller_window_are_named(serve, open_session):
    serve(talker(10), window=128 * 1024)
    session = await open_session()
    session.context.pin(prose(9000))
    await chat(session, 1)
    session.save_settings({"context_limit": "8k"})
    with pytest.raises(ContextError, match=r"[\d,]+ tokens are held by 1 pin; /unpin frees them"):
        await session.send("hi")
    await run_command(session, "/unpin all")
    await chat(session, 1)


async def test_instructions_too_large_for_the_window_are_named(serve, open_session, folder):
    (folder / "AGENTS.md").write_text(prose(9000))
    serve(talker(10), window=8192)
    with pytest.raises(ContextError, match=r"AGENTS.md \([\d,]+ tokens\)"):
        await (await open_session()).send("hi")


async def test_an_unexpected_error_in_a_summary_is_recorded_and_not_retried_at_once(serve, open_session, monkeypatch):
    monkeypatch.setattr(summary, "summary_in", lambda _: {}["sk-secret"])
    server = serve(talker(50), window=16384)
    session = await open_session()
    assert await session.send(prose(6000)) and await session.send(prose(6000, 1))
    while not summaries(server):
        await chat(session, 1)
    await chat(session, 3)
    (notice,) = notices(session)
    assert notice.startswith("Could not summarize the earlier messages: an unexpected KeyError")
    assert "sk-secret" not in notice and len(summaries(server)) == 1


async def test_each_receipt_agrees_with_the_meter(serve, open_session, folder):
    serve(reader(folder, tokens=300, calls=2), scale=1.3)
    session = await open_session()
    for turn in range(3):
        await chat(session, 4, start=4 * turn)
        await run_command(session, "/compact")
        assert compactions(session)[-1].after == session.context.request_tokens()
    await chat(session, 1)
    for _ in range(3):
        assert session.context.restore().after == session.context.request_tokens()


async def test_a_preview_counts_the_messages_that_earlier_summaries_took_in(serve, open_session):
    serve(talker())
    session = await open_session()
    await chat(session, 10)
    await run_command(session, "/compact")
    await chat(session, 4)
    assert "in the ledger: 12 messages of yours" in (await run_command(session, "/compact --preview")).stays


@pytest.mark.parametrize(("level", "answer"), [("normal", prose(3000)), ("lean", "Hello.")], ids=["long", "lean"])
def test_a_first_exchange_does_not_load_the_token_table(serve, folder, level, answer):
    serve([answer], config={"tool_results": {"aging_level": level}})
    command = [sys.executable, "-X", "importtime", "-m", "vera", "-p", "hi"]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    assert done.stdout == f"{answer}\n" and "vera.context.tokens" in done.stderr and "tiktoken" not in done.stderr
