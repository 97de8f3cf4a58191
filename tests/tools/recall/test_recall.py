import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
from vera.tools.recall.ranking import Ranking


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
    assert lines[0] == "id=1 (user): The staging PORT is 8443."
    assert lines[1] == "id=101 (bash make): report 99 for staging"
    assert (await kit.run("recall", query="free 7")).text.startswith("id=9 (bash make): port 7 is free")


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


lines = st.lists(st.sampled_from(["port", "import", "Staging", "a_b", "a", "b", "é"]), max_size=3).map(" ".join)


@given(st.lists(st.tuples(st.lists(lines, max_size=4).map("\n".join), st.booleans()), max_size=20), lines)
def test_skipping_lines_that_cannot_win_leaves_the_best_as_they_are(blocks, query):
    few, every = Ranking(query, 2), Ranking(query, 1000)
    for ranking in (few, every):
        for source, (text, favoured) in enumerate(blocks):
            ranking.add(source, text.encode(), favoured=favoured)
    assert few.best() == every.best()[:2]
