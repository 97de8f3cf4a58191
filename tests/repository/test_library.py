"""Skills and custom commands."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.process import vera
from tests.support.server import count
from tests.support.talk import chat, read
from vera.commands.lines import submit_line
from vera.commands.registry import commands_for
from vera.messages.tooling import Prompt
from vera.repository.headers import split_header
from vera.repository.sources import LeftOut


def skill(description, body="THE STEPS", more=""):
    return f"---\ndescription: {description}\n{more}---\n{body}\n"


async def type_in(session, line):
    submit_line(session, Prompt(line), print)
    await session.until_idle()


async def test_skills_are_listed_and_the_model_reads_one_unasked(serve, open_session, put):
    put(".claude/skills/deploy/SKILL.md", skill("Use when: shipping"))
    put(".agents/skills/manual/SKILL.md", skill("HIDDEN", more="disable-model-invocation: true\n"))
    put(Path.home() / ".agents/skills/deploy/SKILL.md", skill("OVERRULED"))
    own = put(Path.home() / ".claude/skills/review/SKILL.md", skill(">\n  Reviews\n  code", "MY STEPS"))
    server = serve([read(str(own)), "Done."])
    session = await open_session(approve_all=False)
    await chat(session, 1)
    system = server.requests[0].system
    assert "- deploy: Use when: shipping" in system and "- review: Reviews code" in system
    assert not any(word in system for word in ("STEPS", "HIDDEN", "OVERRULED"))
    assert "MY STEPS" in server.requests[1].last.text and session.conversation.live[2].is_skill


async def test_many_skills_keep_to_their_share_and_say_where_the_rest_are(serve, open_session, put):
    server = serve(["Hello."] * 2, window=16384)
    await chat(await open_session(), 1)
    for number in range(200):
        put(f".agents/skills/s{number}/SKILL.md", skill("Does one of many things. " * 20))
    await chat(await open_session(), 1)
    without, listed = (count(seen.system) for seen in server.requests)
    assert 100 < listed - without <= 16384 * 0.02 and "descriptions in .agents/skills" in server.requests[1].system


async def test_a_slash_loads_a_skill_or_sends_a_command(serve, open_session, put):
    put(".agents/skills/deploy/SKILL.md", skill("Ships", "Ship to $ARGUMENTS."))
    put(".claude/commands/team/fix.md", "---\nargument-hint: [file] [line]\n---\nFix $ARGUMENTS; see @notes.")
    put(".agents/commands/plain.md", "Tidy up.")
    put("notes", "NOT ATTACHED")
    put("a.py", "ATTACHED")
    server = serve(lambda _: "Done.")
    session = await open_session()
    for line in ("/deploy staging", "/fix @a.py", "/plain quickly"):
        await type_in(session, line)
    deploy, fix, plain = (seen.last.text for seen in server.requests)
    assert deploy.startswith("/deploy staging") and "Ship to staging." in deploy and plain == "Tidy up.\n\nquickly"
    assert fix.startswith("Fix @a.py; see @notes.") and "\nATTACHED" in fix and "NOT ATTACHED" not in fix
    assert {command.name: command.usage for command in commands_for(session)}["fix"] == "[file] [line]"


async def test_a_custom_command_never_hides_a_built_in_one(serve, open_session, put):
    put(".claude/commands/status.md", "HIJACKED")
    put(".claude/commands/clear.md", "HIJACKED")
    server = serve()
    session = await open_session()
    await type_in(session, "/status")
    await type_in(session, "/clear")
    assert not server.requests and "HIJACKED" not in repr(commands_for(session))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("no header", "description"),
        ("---\ndescription: x\nbody", "no closing"),
        ('---\ndescription: "x\n---\nbody', "YAML at line"),
        ("---\n- a\n---\nbody", "key: value"),
        (skill("x").encode("utf-16"), "UTF-8"),
    ],
)
async def test_a_broken_skill_is_skipped_with_one_notice(serve, open_session, put, content, reason):
    put(".agents/skills/bad/SKILL.md", content)
    put(".agents/skills/good/SKILL.md", b"\xef\xbb\xbf\r\n" + skill("Works").replace("\n", "\r\n").encode())
    serve(lambda _: "Hello.")
    session = await open_session()
    await chat(session, 2)
    assert list(session.recipes) == ["good"] and len(session.notices) == 1
    assert "bad/SKILL.md" in session.notices[0] and reason in session.notices[0]


def test_a_header_copied_from_a_web_page_is_read():
    fields, body = split_header("---\nname:\xa0ship\ndescription:\xa0Ships\xa0it\n---\na\xa0b")
    assert (fields, body) == ({"name": "ship", "description": "Ships it"}, "a\xa0b")


def test_both_work_without_the_screen(serve, folder, put):
    put(".agents/commands/greet.md", "Greet $ARGUMENTS")
    put(".agents/skills/deploy/SKILL.md", skill("Ships"))
    server = serve(lambda _: "Hello.")
    assert vera(folder, "-p", "/greet Ann")[:2] == vera(folder, "-p", "/deploy")[:2] == (0, "Hello.\n")
    assert server.requests[0].last.text == "Greet Ann" and "THE STEPS" in server.requests[1].last.text
    assert "/deploy" in vera(folder, "-p", "/help")[1]


@given(st.lists(st.sampled_from([*"\n :-[]{}&*!|>\"'#?%@\t\x85\U0001f600", "a", "---", "\n  ", "key: "])).map("".join))
def test_any_header_gives_text_fields_or_a_reason(header):
    with suppress(LeftOut):
        fields, body = split_header(f"---\n{header}\n---\nbody")
        assert body.endswith("body") and all(isinstance(value, str) for value in fields.values())
