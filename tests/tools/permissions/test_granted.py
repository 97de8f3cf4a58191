import json

import pytest

from vera.errors import ConfigError
from vera.messages.entries import UserEntry
from vera.store.conversation import Conversation


def another(guard):
    return Conversation.start(guard.paths.conversations, guard.root)


def test_the_mode_and_grants_come_back_with_their_conversation_and_no_other(guard):
    guard.permissions.mode = "edits"
    assert not guard.conversation.path.exists()
    guard.conversation.append(UserEntry(text="hello"))
    guard.restart()
    assert guard.permissions.mode == "edits"
    guard.always("make test")
    guard.restart(guard.root / "src")
    assert not guard.asks("make test")
    guard.permissions.attach(another(guard))
    assert guard.permissions.mode == "ask" and guard.asks("make test")


def test_yes_is_never_stored(guard):
    guard.restart(approve_all=True)
    guard.conversation.append(UserEntry(text="hello"))
    guard.permissions.mode = "edits"
    guard.restart()
    assert guard.asks("make test") and guard.reading(".env")


def test_a_conversation_resumed_in_another_project_brings_no_grant(guard, tmp_path):
    guard.conversation.append(UserEntry(text="hello"))
    guard.permissions.mode = "edits"
    guard.always("make test")
    (tmp_path / "other").mkdir()
    guard.restart(tmp_path / "other")
    assert guard.permissions.mode == "ask" and guard.asks("make test")


def test_a_kept_grant_serves_every_conversation_of_the_project_until_it_is_removed(guard, tmp_path):
    before = set(guard.root.rglob("*"))
    guard.always("make test")
    first = guard.permissions.granted
    first.set_kept(first.all()[0], True)
    (tmp_path / "other").mkdir()
    guard.restart(tmp_path / "other", another(guard))
    assert guard.asks("make test")
    guard.restart(guard.root, another(guard))
    assert not guard.asks("make test") and set(guard.root.rglob("*")) == before
    first.remove(first.all()[0])
    assert guard.asks("make test") and first.all() == ()


@pytest.mark.parametrize("damage", ["{", "[]", '{"PROJECT": [{"kind": "all", "scope": []}], "mode": "yes"}'])
def test_a_damaged_file_grants_nothing_is_named_and_is_left_alone(guard, damage):
    guard.conversation.append(UserEntry(text="hello"))
    damage = damage.replace('"PROJECT"', json.dumps(str(guard.root)))
    files = [folder / "permissions.json" for folder in (guard.conversation.path, guard.paths.config_folder)]
    for file in files:
        file.write_text(damage)
    guard.restart()
    guard.always("make test")
    assert guard.asks("make other")
    assert [str(file) in warning for file, warning in zip(files, guard.warnings, strict=True)] == [True, True]
    with pytest.raises(ConfigError):
        guard.permissions.granted.set_kept(guard.permissions.granted.all()[0], True)
    assert files[1].read_text() == damage
