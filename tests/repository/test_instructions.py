from itertools import pairwise

import pytest

from tests.support.talk import SUMMARY, answering, chat, is_summary, prose, read, shared_prefix, write
from vera.commands.registry import run_command
from vera.errors import ContextError


async def test_from_a_subfolder_every_file_above_applies_in_order(serve, open_session, put, home, folder):
    put(home / "AGENTS.md", "MINE")
    put("CLAUDE.md", b"\xef\xbb\xbfTOP\r\nSee @docs/style.md, not `@docs/code.md`. Ask @nobody.\r\n")
    put("docs/style.md", "STYLE")
    put("docs/code.md", "QUOTED")
    put("app/AGENTS.md", "APP")
    put("app/CLAUDE.md", "OVERRULED")
    put("other/AGENTS.md", "ELSEWHERE")
    put("top.txt", "TOP FILE")
    server = serve([read("../top.txt"), "Done."])
    session = await open_session(within=folder / "app", approve_all=False)
    await chat(session, 1)
    system = server.requests[0].system
    assert system.index("MINE") < system.index("TOP\nSee") < system.index("STYLE") < system.index("APP")
    assert not any(word in system for word in ("QUOTED", "OVERRULED", "ELSEWHERE", "\r", "\ufeff"))
    assert "TOP FILE" in server.requests[1].last.text and not session.notices


async def test_a_deeper_file_comes_with_the_first_result_and_outlives_a_summary(serve, open_session, put):
    rules = put("lib/AGENTS.md", "DEEP RULE")
    put("lib/a.py", "a")
    put("node_modules/x/AGENTS.md", "THEIR RULE")
    put("node_modules/x/i.js", "i")
    replies = [read("lib/a.py", "node_modules/x/i.js"), read("lib/a.py")]
    server = serve(lambda seen: SUMMARY if is_summary(seen) else replies.pop(0) if replies else prose(600, seen.tokens))
    session = await open_session()
    await chat(session, 4)
    await run_command(session, "/compact")
    await chat(session, 1)
    first, second, *_, last = server.requests
    assert "DEEP RULE" not in first.text and "DEEP RULE" in second.last.text and "THEIR RULE" not in second.text
    assert "SUMMARY" in last.text and last.text.count("DEEP RULE") == 1
    rules.write_text("NEW RULE")
    await chat(session, 1)
    assert "NEW RULE" in server.requests[-1].text


async def test_the_prefix_changes_only_when_a_file_does(serve, open_session, put):
    put("AGENTS.md", "FIRST")
    put(".agents/skills/deploy/SKILL.md", "---\ndescription: Ships it\n---\nSTEPS")
    server = serve(lambda _: "Hello.")
    session = await open_session()
    await chat(session, 3)
    assert all(shared_prefix(*pair) for pair in pairwise(server.requests))
    put("AGENTS.md", "SECOND")
    await chat(session, 1)
    assert "SECOND" in server.requests[-1].system and "FIRST" not in server.requests[-1].system


@pytest.mark.parametrize(
    ("target", "reason"),
    [("CLAUDE.md", "loop"), ("../outside.md", "outside the project"), (".env", "secrets"), (".git/config", "outside")],
)
async def test_a_bad_import_is_left_out_with_one_notice(serve, open_session, put, target, reason):
    put("../outside.md", "PRIVATE")
    put(".env", "PRIVATE")
    put("CLAUDE.md", "RULE @more.md")
    put("more.md", f"MORE @{target}")
    server = serve(lambda _: "Hello.")
    session = await open_session()
    await chat(session, 2)
    system = server.requests[-1].system
    assert system.count("RULE") == system.count("MORE") == 1 and "PRIVATE" not in system and "[core]" not in system
    assert (
        len(session.notices) == 1 and reason in session.notices[0] and target.removeprefix("..") in session.notices[0]
    )


async def test_a_link_out_of_the_project_is_left_out(serve, open_session, put, folder):
    (folder / "AGENTS.md").symlink_to(put("../outside.md", "PRIVATE"))
    server = serve(["Hello."])
    session = await open_session()
    await chat(session, 1)
    assert "PRIVATE" not in server.requests[0].text and "AGENTS.md leads outside" in session.notices[0]


async def test_changing_an_imported_file_asks_even_in_edits_mode(serve, open_session, put):
    put("AGENTS.md", "@docs/rules.md")
    put("docs/rules.md", "RULE")
    serve([read("docs/rules.md"), write("docs/rules.md", "docs/other.md"), "Done."])
    approver = answering("no")
    await chat(await open_session(approver=approver, approve_all=False, mode="edits"), 1)
    assert ["rules.md" in question.title for question in approver.asked] == [True]


async def test_instructions_too_large_for_the_window_are_named(serve, open_session, put):
    put("CLAUDE.md", "@big.md")
    put("big.md", prose(9000))
    serve(window=8192)
    with pytest.raises(ContextError, match=r"big\.md"):
        await (await open_session()).send("hi")


async def test_init_asks_for_an_agents_file_at_the_top(serve, open_session, put, folder):
    put("app/a.py")
    outcome = await run_command(await open_session(within=folder / "app"), "/init")
    assert "write ../AGENTS.md" in outcome.prompt.text
