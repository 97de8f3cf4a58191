import errno
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vera.errors import StoreError, UsageError
from vera.messages.chat import Replay
from vera.messages.entries import AssistantEntry, NoticeEntry, ResultEntry, UserEntry
from vera.store.conversation import Conversation
from vera.store.conversations import ConversationStore

TEXTS = ["one", "two \u2028 \x85 \r\n é", "three"]


def stored(parent):
    conversation = ConversationStore(parent / "conversations", parent).start()
    for text in TEXTS:
        conversation.append(UserEntry(text=text))
    conversation.close()
    return conversation.path / "log.jsonl"


def texts(log):
    conversation = Conversation.open(log.parent)
    conversation.close()
    return [entry.text for entry in conversation.entries if isinstance(entry, UserEntry)]


def test_a_log_reopens_whole_and_is_private(home):
    log = stored(home)
    assert texts(log) == TEXTS
    assert (log.stat().st_mode & 0o777, log.parent.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize(("cut", "whole"), [(1, 3), (20, 2)])
def test_a_torn_last_line_is_recovered(home, cut, whole):
    log = stored(home)
    log.write_bytes(log.read_bytes()[:-cut])
    conversation = Conversation.open(log.parent)
    conversation.append(UserEntry(text="next"))
    conversation.close()
    assert texts(log) == [*TEXTS[:whole], "next"]


def test_a_damaged_log_opens_as_far_as_it_is_whole_and_is_not_rewritten(home):
    log = stored(home)
    log.write_bytes(damaged := log.read_bytes().replace(b'"two', b"\0\0\0"))
    conversation = Conversation.open(log.parent)
    conversation.append(UserEntry(text="next"))
    conversation.close()
    assert "damaged at line 3" in conversation.entries[1].text
    assert log.read_bytes() == damaged and texts(conversation.path / "log.jsonl") == ["one", "next"]


def test_a_newer_format_is_refused_by_name(home):
    log = stored(home)
    log.write_bytes(log.read_bytes().replace(b'"format": 2', b'"format": 7'))
    with pytest.raises(StoreError, match="format 7"):
        texts(log)


def test_an_open_conversation_cannot_be_opened_or_deleted_elsewhere(home):
    log, store = stored(home), ConversationStore(home / "conversations", home)
    held = Conversation.open(log.parent)
    for attempt in (lambda: texts(log), lambda: store.delete(store.find())):
        with pytest.raises(StoreError, match="open in another"):
            attempt()
    held.close()
    store.delete(store.find())
    assert not store.listings()


@given(st.integers(0, 500), st.integers(0, 30), st.binary(max_size=20))
def test_any_damage_gives_a_clear_error_or_the_entries_before_it(start, length, junk):
    with tempfile.TemporaryDirectory() as parent:
        log = stored(Path(parent))
        data = log.read_bytes()
        log.write_bytes(data[:start] + junk + data[start + length :])
        whole_lines = data[:start].count(b"\n")
        try:
            found = texts(log)
        except StoreError:
            assert whole_lines == 0
        else:
            assert found[: max(whole_lines - 1, 0)] == TEXTS[: max(whole_lines - 1, 0)]


def store_one(home, folder, text="hello", age=0, **options):
    folder.mkdir(parents=True, exist_ok=True)
    conversation = ConversationStore(home / "conversations", folder).start(**options)
    conversation.append(UserEntry(text=text))
    conversation.close()
    os.utime(conversation.path / "log.jsonl", (0, 1e9 - age))
    return conversation.id


def test_a_work_tree_lists_its_subfolders_conversations_and_continues_the_nearest(home, folder):
    for repository in (folder, folder / "nested"):
        (repository / ".git").mkdir(parents=True)
        (repository / ".git/HEAD").touch()
    places = [folder / "nested", folder.with_name("work2"), folder / "src/deep", folder, folder / "gone"]
    nested, outside, deep, top, gone = (store_one(home, place, age=age) for age, place in enumerate(places))
    (folder / "gone").rmdir()
    store = ConversationStore(home / "conversations", folder)
    assert [listing.id for listing in store.listings()] == [deep, top, gone]
    assert [listing.id for listing in store.listings(everywhere=True)] == [nested, outside, deep, top, gone]
    assert store.find().id == top
    assert ConversationStore(home / "conversations", folder / "src").find().id == deep


def test_an_id_opens_from_anywhere_and_a_vanished_folder_is_named(home, folder):
    conversation_id = store_one(home, folder)
    store = ConversationStore(home / "conversations", folder.rename(folder.with_name("renamed")))
    with pytest.raises(UsageError, match="no conversation to continue"):
        store.find()
    conversation = store.open(store.find(conversation_id[:5]))
    conversation.close()
    assert f"began in {folder}, which no longer exists" in store.elsewhere(conversation)
    assert store.find().path == conversation.path and not folder.exists()
    store.delete(store.find())
    assert not store.listings(everywhere=True)


def test_a_listing_tells_what_was_typed_and_whether_it_ran_without_the_screen(home, folder):
    store_one(home, folder, "first", headless=True)
    store = ConversationStore(home / "conversations", folder)
    conversation = store.open(store.find())
    for entry in (UserEntry(text="a nudge", origin="vera"), NoticeEntry(text='"type":"user"'), UserEntry(text="é\n2")):
        conversation.append(entry)
    conversation.close()
    listing = store.find()
    assert (list(listing.typed()), listing.headless, listing.folder) == (["first", "é\n2"], True, str(folder))


def test_an_unreadable_data_folder_is_named(home, folder, monkeypatch):
    def refuse(path):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    monkeypatch.setattr(os, "scandir", refuse)  # no mode would keep root out
    with pytest.raises(StoreError, match=f"conversations in {home}.*Permission denied"):
        ConversationStore(home / "conversations", folder).find()


@pytest.mark.parametrize("names", [("a", "b"), ('say "é"', "back\\slash"), ("h", "h/inside")])
def test_saved_files_are_found_however_often_the_home_moves(tmp_path, folder, names):
    conversation = ConversationStore(tmp_path / "first", folder).start()
    saved = str(conversation.outputs.keep(b"all of it"))
    conversation.append(ResultEntry(call_id="call", name="tool", text=f"[it is in {saved}]", saved=saved))
    conversation.append(AssistantEntry(replay=Replay("model", {"signed": saved})))
    conversation.close()
    home = tmp_path / "first"
    for name in names:
        home = Path(shutil.copytree(home.rename(tmp_path / f"was {len(conversation.entries)}"), tmp_path / name))
        conversation = Conversation.open(ConversationStore(home, folder).find().path)
        conversation.append(UserEntry(text="more"))
        conversation.close()
        result, reply = conversation.entries[:2]
        assert Path(result.saved).read_bytes() == b"all of it" and Path(result.saved).is_relative_to(home)
        assert result.text == f"[it is in {result.saved}]" and reply.replay.data == {"signed": saved}


async def test_syncing_covers_the_log_its_saved_files_and_their_folders(home, folder, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    conversation = ConversationStore(home / "conversations", folder).start()
    conversation.append(ResultEntry(call_id="call", name="tool", text="", saved=str(conversation.outputs.keep(b"x"))))
    assert not synced
    await conversation.sync()
    assert {path.stat().st_ino for path in (home, *home.rglob("*"))} <= set(synced)
    synced.clear()
    await conversation.sync()
    conversation.append(UserEntry(text="more"))
    await conversation.sync()
    conversation.close()
    assert synced == [(conversation.path / "log.jsonl").stat().st_ino]
