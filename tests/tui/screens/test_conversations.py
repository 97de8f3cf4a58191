"""/resume, /rewind and /diff."""

import os

import pytest

from tests.support.server import Canned
from tests.tui.scripts import talk
from vera.messages.entries import AssistantEntry, UserEntry
from vera.store.conversation import Conversation
from vera.store.conversations import ConversationStore


@pytest.fixture
def shelve(home, folder):
    """Stores a conversation for each first message, the newest first, and gives their folders."""

    def shelve(*titles):
        paths = []
        for age, title in enumerate(titles):
            conversation = ConversationStore(home / "conversations", folder).start()
            conversation.append(UserEntry(text=title, tokens=5))
            conversation.append(AssistantEntry(text=f"reply number {age}", tokens=5))
            conversation.close()
            os.utime(conversation.path / "log.jsonl", (0, 1e9 - age))
            paths.append(conversation.path)
        return paths

    return shelve


async def test_resume_searches_and_opens(opened, shelve):
    shelve("fix [/x] the \x1b[2Jparser", *(f"chore {n}" for n in range(40)), "Rename the Lexer")
    async with opened("/resume") as vera:
        await vera.sees("❯ fix [/x] the parser", "1 kB", "1 of 42")
        vera.press("pagedown", "end")
        await vera.sees("❯ Rename the Lexer", "42 of 42")
        vera.press(*"zebra", "enter", "delete")
        await vera.sees("Nothing matches.")
        vera.press("ctrl+u", *"lexer ren", "enter")
        await vera.sees("reply number 41", "ctx")


async def test_deleting_asks_first(opened, shelve):
    kept, doomed = shelve("keep me", "drop me")
    async with opened("/resume") as vera:
        vera.press("down", "delete")
        await vera.sees("Delete this conversation", "drop me")
        vera.press("escape")
        await vera.sees("❯ drop me")
        assert doomed.exists()
        vera.press("delete", "1")
        await vera.sees("❯ keep me", "1 of 1")
        assert (kept.exists(), doomed.exists()) == (True, False)


async def test_an_open_conversation_is_neither_resumed_elsewhere_nor_deleted(opened, shelve):
    [path] = shelve("busy")
    elsewhere = Conversation.open(path)
    async with opened("/resume", prepare=talk(1)) as vera:
        vera.press("enter")
        await vera.sees("❯ busy", "is open in another Vera process")
        vera.press("delete", "1")
        await vera.sees("Delete this conversation", "is open in another Vera process")
        vera.press("escape", "home", "delete")
        await vera.sees("this one", "This conversation is open")
        assert len(vera.session.store.listings()) == 2
    elsewhere.close()


@pytest.mark.parametrize(("command", "text"), [("/resume", "no conversations"), ("/rewind", "no message")])
async def test_an_empty_list_says_so(opened, command, text):
    async with opened(command) as vera:
        vera.press("enter", "down")
        await vera.sees(text)


async def test_rewind_returns_any_message_to_the_composer(opened):
    async with opened("/rewind", prepare=talk(30)) as vera:
        await vera.sees("❯ question 29", "No file changed since")
        vera.press("enter", "escape", *"question 17", "enter")
        await vera.sees("Rewind › question 17")
        assert len(vera.session.rewind_points()) == 30
        vera.press("enter")
        await vera.until(lambda: vera.draft == "question 17")
        assert len(vera.session.rewind_points()) == 17


@pytest.mark.parametrize("undo", [False, True])
async def test_rewind_undoes_file_changes_only_when_asked(launch, folder, undo):
    writes = Canned(calls=[("write", {"path": name, "content": "new"}) for name in ("[x].txt", "mine.txt")])
    async with launch([writes, "Written."], yes=True) as vera:
        await vera.send("write them")
        await vera.sees("Written.")
        await vera.idle()
        (folder / "mine.txt").write_text("changed by hand")
        await vera.send("/rewind")
        await vera.sees("2 files changed since")
        vera.press("enter", "down")
        await vera.sees("delete   [x].txt", "leave    mine.txt: it was also changed")
        vera.press("end" if undo else "home", "enter")
        await vera.sees("Rewound", *["Not undone"] * undo)
        assert (folder / "[x].txt").exists() != undo
        assert (folder / "mine.txt").read_text() == "changed by hand"


async def test_resume_searches_later_messages_marks_runs_without_the_screen_and_reaches_other_folders(
    opened, shelve, home, tmp_path
):
    shelve("one", "two")
    elsewhere = ConversationStore(home / "conversations", tmp_path / "gone").start(headless=True)
    for text in ("a scripted run", "now mind the Zebra crossing"):
        elsewhere.append(UserEntry(text=text))
    elsewhere.close()
    async with opened("/resume") as vera:
        vera.press(*"zebra")
        await vera.sees("Nothing matches.")
        vera.press("tab")
        await vera.sees("❯ a scripted run", " -p ", "1 of 1", "mind the Zebra crossing", "Began in")
        vera.press("enter")
        await vera.sees("now mind the Zebra crossing", "ctx")


def running(*commands):
    return [answer for command in commands for answer in (Canned(calls=[("bash", {"command": command})]), "Ran.")]


async def ask(vera, *messages):
    for message in messages:
        await vera.send(message)
        await vera.sees(message, "Ran.")
        await vera.idle()


async def test_rewind_lists_and_undoes_what_a_command_did_and_can_be_taken_back(launch, folder):
    for number in range(12):
        (folder / f"file{number:02}").write_text("precious")
    async with launch(running("rm file*"), yes=True) as vera:
        await ask(vera, "clean up")
        await vera.send("/rewind")
        vera.press("enter")
        await vera.sees("restore  file00", "and 4 more")
        vera.press("tab")
        await vera.sees("restore  file11")
        vera.press("escape", "down", "enter")
        await vera.sees("restored 12 files")
        assert (folder / "file11").read_text() == "precious"
        await vera.until(lambda: vera.draft == "clean up")
        vera.press("ctrl+u")
        await vera.send("/rewind")
        await vera.sees("❯ ↩ Take back the rewind to “clean up”")
        vera.press("enter", "enter")
        await vera.sees("Took back the rewind", "Ran.")
        assert not list(folder.iterdir())


async def test_diff_shows_the_turn_or_the_whole_conversation(launch, folder):
    (folder / "[a].py").write_text("x = 1\n")
    async with launch(running("seq 100 > early.txt", "echo 'x = 2' > '[a].py'; seq 50 > late.txt"), yes=True) as vera:
        await ask(vera, "first", "second")
        await vera.send("/diff")
        await vera.sees("Changes › This turn", "2 files  +51 −1", "[a].py  +1 −1", "1 - x = 1", "1 + x = 2", "↓ more")
        assert "early.txt" not in vera.screen
        vera.press("tab")
        await vera.sees("Whole conversation", "early.txt  +100 −0  new")
        vera.press("right", "right", "right")
        await vera.until(lambda: "late.txt" in vera.screen and "early.txt" not in vera.screen)
        vera.press("left")
        await vera.until(lambda: "early.txt" in vera.screen and "late.txt" not in vera.screen)
