"""How a model that is held to the call syntax is led."""

import json
import re

import pytest

from tests.support.server import Canned
from tests.support.talk import allowed, notices
from vera.providers.habits import remember_habit


@pytest.fixture(autouse=True)
def _a_file(folder):
    (folder / "a.txt").write_text("apples\n")


def held(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


@pytest.fixture
def constrained(serve, open_session):
    """A session with a model that is known to need the call syntax, and its server."""

    async def start(replies, **options):
        server, session = serve(replies, api="ollama"), await open_session(**options)
        remember_habit(session.settings.paths, "test/mock", "constrained")
        return server, session

    return start


async def test_a_small_file_is_asked_for_in_a_code_block_of_its_own(constrained, folder):
    (folder / "a.txt").write_text("apples\npears\n")
    (folder / "AGENTS.md").write_text("Use lower case.")
    rambling = Canned("It has:\n```\npears\n```\nNew:\n```text\napples\npears\nplums\n```\nNow, as to", stall=True)
    replies = [held("read", path="a.txt"), held("write", path="a.txt", content="..."), rambling]
    server, session = await constrained([*replies, held("answer", text="Added.")])
    assert await session.send("Add plums to a.txt")
    assert (folder / "a.txt").read_text() == "apples\npears\nplums\n"
    asked = server.requests[2]
    assert not allowed(asked) and "apples\npears" in asked.last.text and "Add plums" in asked.last.text
    assert all("Use lower case." in seen.system for seen in server.requests)


async def test_a_model_that_gives_no_new_content_changes_nothing_and_fails(constrained, folder):
    same = "It is fine:\n```\napples\n```"
    _, session = await constrained([held("read", path="a.txt"), held("write", path="a.txt", content="..."), same, same])
    assert not await session.send("Fix a.txt")
    assert (folder / "a.txt").read_text() == "apples\n" and "what to write" in notices(session)[-1]


async def test_a_scrap_is_not_taken_for_the_whole_file(constrained, folder):
    replies = [held("read", path="a.txt"), held("write", path="a.txt", content="..."), "```\nfig\n```"]
    _, session = await constrained([*replies, "```\napples\nfig\n```", held("answer", text="Added.")])
    assert await session.send("Add fig to a.txt")
    assert (folder / "a.txt").read_text() == "apples\nfig\n"


async def test_content_that_was_cut_off_is_not_written(constrained, folder):
    cut = Canned("```\napples\npea", finish="length")
    _, session = await constrained([held("read", path="a.txt"), held("write", path="a.txt", content="..."), cut, cut])
    assert not await session.send("Fix a.txt")
    assert (folder / "a.txt").read_text() == "apples\n"


@pytest.mark.parametrize("is_empty", [False, True])
async def test_a_held_model_is_never_made_to_change_or_run_something(constrained, folder, is_empty):
    if is_empty:
        (folder / "a.txt").unlink()
    hello = held("answer", text="Hello.")
    server, session = await constrained([hello, held("information"), hello])
    for message in ("hello", "what is node.js?"):
        assert await session.send(message)
    assert all({"answer", "grep", "information"} & set(allowed(seen)) for seen in server.requests)


async def test_a_large_file_may_be_edited_and_a_tool_that_is_repeated_is_withheld(constrained, folder):
    (folder / "a.txt").write_text("apples and pears\n" * 150)
    search = held("grep", pattern="APPLES")
    server, session = await constrained([held("read", path="a.txt"), search, search, held("answer", text="Many.")])
    assert await session.send("How many apples are in a.txt?")
    assert "edit" in allowed(server.requests[1]) and "grep" not in allowed(server.requests[3])
    assert "apples and pears" in server.requests[3].last.text


async def test_a_file_that_was_read_only_in_an_earlier_turn_is_read_again_before_it_is_rewritten(constrained, folder):
    read, answer = held("read", path="a.txt"), held("answer", text="Done.")
    write = held("write", path=str(folder / "a.txt"), content="...")
    server, session = await constrained([read, answer, write, write, "```\napples\nfig\n```", answer])
    assert await session.send("What is in a.txt?") and await session.send("Add fig")
    assert "apples" in server.requests[4].last.text and (folder / "a.txt").read_text() == "apples\nfig\n"


async def test_a_scrap_given_twice_is_not_written(constrained, folder):
    replies = [held("read", path="a.txt"), held("write", path="a.txt", content="..."), *["```\nx\n```"] * 2]
    _, session = await constrained(replies)
    assert not await session.send("Add x to a.txt")
    assert (folder / "a.txt").read_text() == "apples\n"


async def test_a_file_that_a_command_has_changed_can_be_read_again(constrained):
    replies = [held("read", path="a.txt"), held("bash", command="echo fig | tee -a a.txt")]
    replies += [held("write", path="a.txt", content="..."), "```\napples\nplums\n```", held("answer", text="No.")]
    server, session = await constrained(replies)
    assert not await session.send("Add plums to a.txt")
    assert "read" not in allowed(server.requests[1]) and "read" in allowed(server.requests[-1])


def rewrite(path, *replies):
    return [held("read", path=path), held("write", path=path, content="..."), *replies]


DONE = held("answer", text="Done.")


@pytest.mark.parametrize("size", [1, 1000])
async def test_a_command_is_one_program_that_is_installed(constrained, folder, size):
    (folder / "a.txt").write_text("apples\n" * size)
    server, session = await constrained([held("read", path="a.txt"), DONE])
    assert await session.send("Does `sort` or `no-such-program` like a.txt?")
    pattern = allowed(server.requests[1])["bash"]["command"]["pattern"]
    fine = ["mv a.txt b.txt", "git status", "ls", "./check.sh", "sort a.txt"]
    harmful = ["echo x", "tee a.txt", "sed -i d a.txt", "ls > a.txt", "ls | tee a.txt", "no-such-program", "lsblk"]
    assert [command for command in fine + harmful if re.fullmatch(pattern, command)] == fine


@pytest.mark.parametrize("form", ["```\n{}```", "```markdown\n{}```\n\nRun:\n```\nls\n```", "Here:\n```md\n{}"])
async def test_a_file_with_code_fences_comes_through_whole(constrained, folder, form):
    text = "A library.\n```sh\nmake\n```\nOr:\n```\nmake all\n```\nThe end.\n"
    (folder / "a.md").write_text(text.replace("library", "libary"))
    _, session = await constrained(rewrite("a.md", form.format(text), DONE))
    assert await session.send("Fix the spelling in a.md")
    assert (folder / "a.md").read_text() == text


@pytest.mark.parametrize(("second", "expected"), [('{"size": 2}', '{"size": 2}\n'), ('{"size": 2', '{"size": 1}\n')])
async def test_content_that_breaks_a_files_syntax_is_never_written(constrained, folder, second, expected):
    (folder / "a.json").write_text('{"size": 1}\n')
    server, session = await constrained(rewrite("a.json", '```\n{"size": 2,}\n```', f"```\n{second}\n```", DONE))
    await session.send("Set size to 2 in a.json")
    assert "not valid" in server.requests[3].last.text and (folder / "a.json").read_text() == expected


async def test_the_model_is_told_of_a_syntax_error_in_the_file(constrained, folder):
    (folder / "a.py").write_text("x = 1\nif x\n    print(x)\n")
    server, session = await constrained(rewrite("a.py", "```\nx = 1\nif x:\n    print(x)\n```", DONE))
    assert await session.send("Fix a.py")
    assert "in line 2" in server.requests[2].last.text


async def test_writing_a_file_out_under_a_new_name_becomes_a_move_or_a_copy(constrained, folder):
    replies = [held("read", path="a.txt"), held("write", path="b.txt", content="..."), "```\napples\n```"]
    server, session = await constrained([*replies, held("bash", command="mv a.txt b.txt"), DONE])
    assert await session.send("Rename a.txt to b.txt")
    assert list(allowed(server.requests[3])) == ["bash"] and not (folder / "a.txt").exists()


@pytest.mark.parametrize(("written", "passes"), [("apples\nfig", True), ("apples\nplum", False)])
async def test_a_failed_command_runs_again_after_a_change_and_decides_the_turn(constrained, folder, written, passes):
    (folder / "check.sh").write_text("grep fig a.txt")
    check = held("bash", command="sh check.sh")
    read, write = rewrite("a.txt")
    server, session = await constrained([read, check, write, f"```\n{written}\n```", check, DONE])
    assert await session.send("Add fig to a.txt") == passes
    assert allowed(server.requests[4]) == {"bash": {"command": {"const": "sh check.sh"}}}
    assert passes or "after a step that failed (bash sh check.sh)" in notices(session)[-1]


async def test_a_claim_of_a_change_that_was_not_made_is_sent_back_once(constrained, folder):
    read, write = rewrite("a.txt")
    claim = [read, DONE, held("change")]
    server, session = await constrained([*claim, DONE, *claim, write, "```\napples\nfig\n```", DONE])
    assert not await session.send("Add fig to a.txt")
    assert "without changing any file" in notices(session)[-1] and "It said: Done." in notices(session)[-1]
    assert await session.send("Add fig to a.txt")
    assert (folder / "a.txt").read_text() == "apples\nfig\n" and "No file has changed" not in server.requests[-1].text


async def test_a_change_that_the_user_refused_is_not_pressed_for(constrained):
    _, session = await constrained(rewrite("a.txt", "```\napples\nfig\n```", DONE), approve_all=False)
    assert await session.send("Add fig to a.txt")


@pytest.mark.parametrize(
    ("message", "replies", "tool", "choices"),
    [
        ("Do a.txt and main.py agree?", [held("read", path="a.txt")], "read", ["main.py"]),
        ("Where is MAX_SIZE set?", [], "grep", ["MAX_SIZE"]),
        ("Why does it crash?", [held("read", path="main.py")], "read", ["shapes.py"]),
    ],
    ids=["every file that is named", "a code name", "a file that another refers to"],
)
async def test_it_must_look_at(constrained, folder, message, replies, tool, choices):
    (folder / "main.py").write_text("import shapes\n")
    (folder / "shapes.py").write_text("MAX_SIZE = 3\n")
    server, session = await constrained([*replies, DONE])
    await session.send(message)
    calls = allowed(server.requests[-1])
    assert set(calls) - {"answer"} == {tool} and list(calls[tool].values()) == [{"enum": choices}]


async def test_a_failed_deletion_is_not_made_again_after_a_change(constrained, folder):
    steps = [held("bash", command="rm b.txt"), held("write", path="b.txt", content="..."), "```\nfig\n```", DONE]
    server, session = await constrained(steps)
    assert await session.send("Delete any old b.txt, then write fig in a new one")
    assert "answer" in allowed(server.requests[-1]) and (folder / "b.txt").read_text() == "fig\n"


async def test_a_new_folder_counts_as_the_change(constrained):
    _, session = await constrained([held("bash", command="mkdir out"), DONE])
    assert await session.send("Make a folder named out")


async def test_a_plan_is_not_pressed_for_a_change(constrained):
    _, session = await constrained([held("read", path="a.txt"), held("answer", text="Add a line.")], mode="plan")
    assert await session.send("Add fig to a.txt")


async def test_an_empty_file_can_be_filled(constrained, folder):
    (folder / "a.txt").write_text("")
    _, session = await constrained(rewrite("a.txt", "```\nfig\n```", DONE))
    assert await session.send("Add fig to a.txt") and (folder / "a.txt").read_text() == "fig\n"


async def test_a_block_that_an_inner_fence_ends_is_not_written(constrained, folder):
    cut_short = "```\napples\n```sh\nmake\n```\nThe end.\n```"
    _, session = await constrained(rewrite("a.txt", cut_short, cut_short))
    assert not await session.send("Add an example to a.txt") and (folder / "a.txt").read_text() == "apples\n"


async def test_a_file_that_it_has_just_changed_is_not_deleted(constrained, folder):
    _, session = await constrained(rewrite("a.txt", "```\napples\nfig\n```", held("bash", command="rm ./a.txt"), DONE))
    assert await session.send("Add fig to a.txt") and (folder / "a.txt").read_text() == "apples\nfig\n"
