import pytest

from vera.config.paths import Paths
from vera.tools.permissions.rules import Permissions


def always(kit, tool, **arguments):
    action = kit.prepare(tool, **arguments)
    kit.permissions.grant(action)
    return action.approval.always


def asks(kit, tool, **arguments):
    return kit.prepare(tool, **arguments).approval is not None


@pytest.mark.parametrize("path", ["a.py", "src/../b", ".env.example", "id_rsa.pub", ".git/HEAD", "environment.py"])
def test_reading_inside_the_folder_asks_nothing(kit, path):
    assert not asks(kit, "read", path=path)


@pytest.mark.parametrize(
    "path", ["../x", "../project-two/x", "out/x", "harmless", ".env", "app/.ENV.local", "id_ed25519", "tls/site.pem"]
)
def test_reading_outside_or_a_secret_asks(kit, path):
    (kit.folder / "out").symlink_to(kit.root)
    (kit.folder / "harmless").symlink_to(".env")
    assert asks(kit, "read", path=path)


def test_always_for_an_outside_read_covers_that_one_path(kit):
    assert always(kit, "read", path="../notes") == f"reading {kit.root}/notes"
    assert not asks(kit, "read", path=str(kit.root / "notes"))
    assert asks(kit, "read", path="../other") and asks(kit, "write", path="../notes", content="x")


def test_always_for_edits_stops_at_the_folder_git_and_secrets(kit):
    (kit.folder / "out").symlink_to(kit.root)
    assert str(kit.folder) in always(kit, "write", path="a", content="x")
    assert not asks(kit, "write", path="src/b", content="x")
    for path in ("../c", "out/c", ".git/hooks/pre-commit", "sub/.GIT/config", ".git", ".env"):
        assert asks(kit, "write", path=path, content="x"), path


@pytest.mark.parametrize("home", ["home", "project/.vera", "project"])
def test_veras_own_files_always_ask_wherever_they_lie(kit, home):
    paths = Paths.under(kit.root / home)
    kit.permissions = Permissions(kit.project, paths, False)
    kit.permissions.mode = "edits"
    kit.open()
    for path in map(str, (paths.config, paths.keys, paths.conversations / "other" / "log.jsonl")):
        assert always(kit, "read", path=path) == always(kit, "write", path=path, content="x") == ""
        assert asks(kit, "read", path=path) and asks(kit, "write", path=path, content="x")
    assert not asks(kit, "read", path="a.py")


def test_saved_outputs_of_this_conversation_can_be_read_but_not_changed(kit):
    saved = str(kit.conversation.outputs.keep(b"output"))
    kit.permissions.mode = "edits"
    assert not asks(kit, "read", path=saved) and not asks(kit, "grep", pattern="x", path=saved)
    assert asks(kit, "edit", path=saved, old="output", new="x")


def test_a_failing_edit_cannot_quote_a_secret_unasked(kit):
    kit.file(".env", "TOKEN=hunter2\n")
    kit.permissions.mode = "edits"
    assert asks(kit, "edit", path=".env", old="TOKEN=?", new="x")


def test_approving_all_asks_nothing(kit):
    kit.permissions.approve_all = True
    assert not asks(kit, "read", path=str(kit.paths.keys))
    assert not asks(kit, "write", path=".git/x", content="") and not asks(kit, "bash", command="a | b")


def test_control_characters_cannot_hide_what_is_approved(kit):
    assert kit.prepare("bash", command="touch x #\r\x1b[2Kls").approval.detail == r"touch x #\r\x1b[2Kls"
