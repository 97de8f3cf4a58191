"""What a release stored must open in every later one. The files that this reads never change."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.server import Canned
from vera.context.projection import Projection
from vera.messages.entries import TurnEndEntry
from vera.store.conversation import Conversation


def test_a_format_1_log_opens_whole_and_gives_the_same_context(tmp_path):
    conversation = Conversation.open(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "stored"))
    conversation.close()
    assert len(conversation.entries) == 15 and len({entry.type for entry in conversation.entries}) == 11
    assert [item.message.text for item in Projection(conversation.live).items] == [
        "Read a.py\n\n<attached name='stdin'>\npiped\n</attached>",
        "",
        "[trimmed: 2 lines; recall id=3]",
        "It sets x.",
        "Go on",
    ]


@pytest.fixture
def moved(home):
    """A conversation with a cap, an image, a trim, a summary and two changes, far from where 0.1.0 stored it."""
    return shutil.copytree(Path(__file__).with_name("format1_with_files"), home / "conversations/24121e6041/1e6c20d8")


async def test_a_format_1_conversation_goes_on_whole_after_its_home_has_moved(serve, open_session, moved, folder):
    (folder / "greet.py").write_text('print("goodbye")\n')
    (folder / "new.txt").write_text("new\n")
    saved = moved / "outputs/6251e5743b6fd6a7.txt"
    calls = [("read", {"path": str(saved), "offset": 1000, "limit": 1}), ("recall", {"query": "1001"})]
    server = serve([Canned(calls=calls), "Done."])
    session = await open_session(approve_all=False)
    session.resume(session.store.find("1e6c"))
    assert await session.send("Go on.")

    sent = server.requests[0].messages
    assert "The greeting was changed to goodbye." in sent[0].text
    assert "#12: Never use tabs." in sent[0].text and "## Files changed\ngreet.py\nnew.txt" in sent[0].text
    assert any(f"all of it is in {saved}]" in message.text for message in sent)
    assert len(server.requests[0].images) == 1
    read, recalled = (entry for entry in session.conversation.entries[24:] if entry.type == "result")
    assert read.text.startswith("1000\n") and "1002" in recalled.text

    [greeting, _] = await session.checkpoints.diffs(0, str)
    assert greeting.hunks.endswith('-print("hello")\n+print("goodbye")')
    assert "restored 2 files" in await session.rewind(1, undo_files=True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"greet.py": 'print("hello")\n'}


def test_a_format_1_log_changes_only_once_it_is_added_to(moved):
    stored = (moved / "log.jsonl").read_bytes()
    Conversation.open(moved).close()
    assert (moved / "log.jsonl").read_bytes() == stored
    conversation = Conversation.open(moved)
    conversation.append(TurnEndEntry(outcome="answered"))
    conversation.close()
    assert json.loads((moved / "log.jsonl").read_bytes().splitlines()[0])["format"] == 2
    reopened = Conversation.open(moved)
    reopened.close()
    assert reopened.entries == conversation.entries
    assert [entry.id for entry in reopened.entries if entry.type == "result" and entry.whole] == [3, 4, 8]
    assert Projection(reopened.live[:14]).find(4).message.text.startswith("[trimmed")


def test_format_1_undo_copies_leave_the_folder_that_tools_may_read(moved):
    Conversation.open(moved).close()
    assert not any(b"hello" in path.read_bytes() for path in (moved / "outputs").iterdir())


@pytest.mark.parametrize(
    ("fields", "gained"),
    [
        ({"type": "result", "call_id": "c", "name": "mcp_call", "text": "", "subject": "db/query"}, {"server": "db"}),
        (
            {"type": "notice", "failure": "summary", "text": "Could not summarize the earlier messages: 500"},
            {"cause": "model"},
        ),
        (
            {"type": "notice", "failure": "summary", "text": "Could not summarize: X, which leaves no room"},
            {"cause": "no_room"},
        ),
        (
            {"type": "notice", "failure": "summary", "text": "Could not summarize: There is not enough"},
            {"cause": "nothing_to_compact"},
        ),
        ({"type": "notice", "failure": "summary", "text": "In a subagent: Could not summarize: no"}, {"cause": None}),
    ],
)
def test_format_1_entries_gain_the_fields_that_came_later(moved, fields, gained):
    with (moved / "log.jsonl").open("a") as log:
        print(json.dumps({"id": 25} | fields), file=log)
    conversation = Conversation.open(moved)
    conversation.close()
    assert {name: getattr(conversation.entries[24], name) for name in gained} == gained
