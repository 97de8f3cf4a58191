import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vera.errors import StoreError
from vera.messages.entries import UserEntry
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
