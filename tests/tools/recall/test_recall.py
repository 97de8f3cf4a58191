import json
import re

import pytest

from tests.tools.kit import PAGE_BYTES
from vera.messages.chat import ToolCall
from vera.messages.entries import (
    AssistantEntry,
    Attachment,
    CompactionEntry,
    NoticeEntry,
    ResultEntry,
    RewindEntry,
    UserEntry,
)


def result(kit, text, saved=""):
    saved = saved and str(kit.conversation.outputs.keep(saved.encode()))
    return kit.conversation.append(ResultEntry(call_id="call", name="bash", subject="make", text=text, saved=saved))


@pytest.mark.parametrize("id", [1, "1", "#1"])
async def test_an_id_gives_a_message_with_its_attachments(kit, id):
    kit.conversation.append(UserEntry(text="look", attachments=(Attachment("a.py", "x = 1"),)))
    assert (await kit.run("recall", id=id)).text == "look\n[attached: a.py]\nx = 1"


async def test_an_id_gives_full_arguments_and_summaries(kit):
    call = ToolCall("call", "write", json.dumps({"path": "a.py", "content": "one\ntwo"}))
    kit.conversation.append(AssistantEntry(text="Writing.", calls=(call,)))
    kit.conversation.append(CompactionEntry(method="summary", summary="So far."))
    assert (await kit.run("recall", id=1)).text == "Writing.\n[call: write]\npath: a.py\ncontent: one\ntwo"
    assert (await kit.run("recall", id=2)).text == "So far."


@pytest.mark.parametrize(
    "whole", ["".join(f"line {n}\n" for n in range(2000)), "語é" * 3000], ids=["lines", "one line"]
)
async def test_the_pages_of_a_saved_output_fit_and_add_up_to_all_of_it(kit, whole):
    result(kit, "capped", whole)
    pages = [await kit.run("recall", id=1)]
    while more := re.search(r"page=(\d+) for more", pages[-1].status):
        pages.append(await kit.run("recall", id=1, page=more[1]))
    assert "".join(page.text for page in pages) == whole
    assert all(len(f"{page.text}\n{page.status}".encode()) <= PAGE_BYTES for page in pages)
    assert "has only" in (await kit.run("recall", id=1, page=len(pages) + 1)).text


async def test_a_query_ranks_lines_by_their_words_in_any_order(kit):
    kit.conversation.append(UserEntry(text="Hello.\nThe staging PORT is 8443."))
    for number in range(100):
        result(kit, f"port {number} is free\nreport {number} for staging")
    lines = (await kit.run("recall", query="port staging")).text.splitlines()
    assert lines[:4] == ["id=1 (user):", "  Hello.", "  The staging PORT is 8443.", "id=101 (bash make):"]
    assert (await kit.run("recall", query="free 7")).text.startswith("id=9 (bash make):\n  port 7 is free")


async def test_a_match_deep_in_a_saved_output_names_its_page(kit):
    result(kit, "capped", "filler\n" * 300_000 + "Größe of load_config: 数据库\n" + "filler\n" * 1000)
    for query in ("GRÖßE", "load_config()", "config load", "数据"):
        page = re.match(r"id=1 page=(\d+) ", (await kit.run("recall", query=query)).text)[1]
        assert "Größe" in (await kit.run("recall", id=1, page=page)).text


async def test_an_id_narrows_a_query(kit):
    result(kit, "needle one")
    result(kit, "needle two")
    assert (await kit.run("recall", id=1, query="needle")).text == "id=1 (bash make): needle one"


async def test_earlier_recalls_and_rewound_messages_are_not_found(kit):
    kit.conversation.append(AssistantEntry(calls=(ToolCall("call", "recall", '{"query": "needle"}'),)))
    kit.conversation.append(ResultEntry(call_id="call", name="recall", text="needle"))
    kit.conversation.append(UserEntry(text="needle"))
    kit.conversation.append(RewindEntry(target=3))
    output = await kit.run("recall", query="needle")
    assert output.text.startswith("No matches") and not output.is_error
    assert "no entry" in (await kit.run("recall", id=3)).text


async def test_a_deleted_saved_file_leaves_what_was_kept(kit):
    result(kit, "head and tail", "all of it")
    for path in kit.conversation.outputs.folder.iterdir():
        path.unlink()
    assert re.search("is gone.*\nhead and tail", (await kit.run("recall", id=1)).text)
    assert "head and tail" in (await kit.run("recall", query="tail")).text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "Give query"),
        ({"id": 99}, "no entry with id 99"),
        ({"id": 1}, "no text"),
        ({"query": '(*["'}, "no words"),
        ({"query": '"a( OR \\b[*'}, "No matches"),
    ],
)
async def test_odd_requests_are_answered_plainly(kit, arguments, said):
    kit.conversation.append(NoticeEntry(text="for the user"))
    assert said in (await kit.run("recall", **arguments)).text


FAILURE = """\
____ test_rounds_half_up ____

    def test_rounds_half_up():
>       assert total([1.005]) == 1.01
E       assert 1.0 == 1.01

tests/test_total.py:9: AssertionError
1 failed, 40 passed
"""


@pytest.mark.parametrize(
    "query",
    [
        "exact assertion text of the first failing test",
        "assertion failure",
        "test_rounds_half_up assertion",
        "assert 1.0 ==",
    ],
)
async def test_an_old_failure_is_found_behind_newer_talk_of_it_and_the_question_is_no_answer(kit, query):
    kit.conversation.append(UserEntry(text="Fix the tests."))
    old = result(kit, FAILURE)
    for number in range(40):
        result(kit, "".join(f"def test_{number}_{n}():\n    assert total([{n}]) == {number}\n" for n in range(30)))
        kit.conversation.append(AssistantEntry(text=f"The text of test {number} is next."))
    kit.conversation.append(CompactionEntry(method="summary", summary="Tests were fixed.", upto=old.id))
    question = kit.conversation.append(UserEntry(text="What was the exact assertion text of the first failing test?"))
    kit.conversation.append(AssistantEntry(text=f"Looking for {query}", calls=(ToolCall("call", "recall", "{}"),)))
    text = (await kit.run("recall", query=query)).text
    assert "assert 1.0 == 1.01" in text and f"id={question.id} " not in text and "Looking" not in text


async def test_the_latest_message_is_found_if_nothing_else_is(kit):
    kit.conversation.append(UserEntry(text="The port is 8443."))
    kit.conversation.append(AssistantEntry(calls=(ToolCall("call", "recall", "{}"),)))
    assert (await kit.run("recall", query="port")).text == "id=1 (user): The port is 8443."


async def test_a_very_long_query_still_finds_its_text(kit):
    text = " ".join(f"{number}\0é".join(map(str, range(number, 900))) for number in range(30))
    result(kit, text)
    assert (await kit.run("recall", query=text)).text.startswith("id=1 ")
