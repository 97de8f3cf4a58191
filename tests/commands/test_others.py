import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.server import Canned
from tests.support.talk import chat, compactions, prose, reader, summaries, talker
from vera.agent.session import Session
from vera.commands.registry import COMMANDS, is_command, run_command
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.errors import VeraError


@pytest.mark.parametrize("config", [{}, {"strategy": "mechanical", "mode": "aggressive"}])
async def test_a_pin_survives_every_strategy_word_for_word(serve, open_session, config):
    server = serve(talker(), window=8192, config={"compaction": config})
    session = await open_session()
    await run_command(session, f"/pin {(rule := prose(300))}")
    await chat(session, 25)
    assert len(compactions(session)) > 1 and all(seen.text.count(rule) == 1 for seen in server.requests)


async def test_a_pin_that_cannot_fit_is_refused_with_the_sizes(serve, open_session):
    server = serve(talker(), window=8192)
    session = await open_session()
    with pytest.raises(VeraError, match=r"takes [\d,]+ tokens.*819"):
        await run_command(session, f"/pin {prose(1000)}")
    await run_command(session, "/pin use tabs")
    await run_command(session, "/pin use Python")
    await run_command(session, "/unpin tabs")
    await chat(session, 1)
    assert "use Python" in server.requests[0].text and "use tabs" not in server.requests[0].text


async def test_items_can_be_pinned_or_trimmed_by_hand(serve, open_session, folder):
    server = serve(reader(folder), window=16384)
    session = await open_session()
    await chat(session, 2)
    session.context.toggle_pin(3)
    session.context.trim_item(8)
    await chat(session, 1)
    assert "START3\n" not in server.requests[-1].text
    await chat(session, 15)
    assert len(compactions(session)) > 1 and "START1\n" in server.requests[-1].text


async def test_export_holds_compacted_parts_and_overwrites_nothing(serve, open_session, folder):
    serve(talker())
    session = await open_session()
    await chat(session, 4)
    await run_command(session, "/compact")
    await run_command(session, "/export talk.md")
    assert "Answer to message 0" in (folder / "talk.md").read_text()
    with pytest.raises(VeraError, match="exists"):
        await run_command(session, "/export talk.md")


async def test_the_failure_report_holds_no_key_and_no_conversation(serve, open_session, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    quoting = Canned("Unsupported value near 'merge with Initech tomorrow' and PLAN_42, key sk-very-secret", status=400)
    serve([quoting])
    session = await open_session()
    await session.send("We merge with Initech tomorrow. See PLAN_42.")
    await run_command(session, "/compact")
    shown = (await run_command(session, "/failure-report")).text
    (saved,) = (home / "reports").iterdir()
    assert saved.read_text() in shown and "Unsupported value near" in shown and "not enough finished history" in shown
    assert not any(private in shown for private in ("Initech", "PLAN_42", "very-secret"))


async def test_a_mistyped_command_is_named_and_a_path_is_a_message(open_session):
    session = await open_session()
    with pytest.raises(VeraError, match="Did you mean /compact"):
        await run_command(session, "/compcat")
    assert not is_command(session, "/usr/bin/env fails") and not is_command(session, "/tmp is full")


words = st.sampled_from(
    ["--threshold", "--strategy", "--preview", "--restore", "--llm=", "75", "llm", "all", "\0", "~x"]
)
names = st.sampled_from([command.name for command in COMMANDS if command.name != "model"])


@settings(max_examples=150)
@given(names | st.text(max_size=5), st.lists(words | st.text(max_size=8), max_size=4))
def test_no_line_crashes_the_command_parser(name, arguments):
    async def run(folder):
        session = Session(Settings(Paths.under(folder)), folder)
        with suppress(VeraError):
            await run_command(session, " ".join([f"/{name}", *arguments]))
        await session.aclose()
        assert session.activity == "idle"

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder)))


async def test_the_summary_can_be_pinned_and_an_unpinned_text_leaves_the_ledger(serve, open_session):
    server = serve(talker(summary=lambda seen: f"## Context\nSummary number {len(summaries(server))}."))
    session = await open_session()
    await chat(session, 4)
    await run_command(session, "/compact")
    session.context.toggle_pin(compactions(session)[0].id)
    await run_command(session, "/pin use tabs")
    await chat(session, 4)
    await run_command(session, "/compact")
    await run_command(session, "/unpin 2")
    await chat(session, 1)
    assert "Summary number 1." in server.requests[-1].text and "use tabs" not in server.requests[-1].text
