"""Which reads and changes ask."""

from pathlib import Path

import pytest

from vera.config.paths import Paths
from vera.messages.tooling import Approval


def test_reading_asks_only_for_secrets_and_outside_the_project(guard):
    (guard.root / "out").symlink_to(guard.root.parent)
    (guard.root / "harmless").symlink_to(".env")
    free = ["a.py", "src/../b", ".env.example", "id_rsa.pub", ".git/HEAD", "environment.py", "AGENTS.md"]
    asking = ["../x", "../work-two/x", "out/x", "harmless", "app/.ENV.local", "id_ed25519", "tls/site.pem"]
    asking += [".dev.vars", "terraform.tfvars", ".kube/config"]
    assert [name for name in free + asking if guard.reading(name)] == asking


def test_the_project_is_the_whole_work_tree(guard):
    guard.restart(guard.root / "src")
    guard.permissions.mode = "edits"
    assert not guard.reading("README.md") and not guard.changing("README.md") and not guard.asks("cat ../README.md")


def test_always_for_an_outside_read_covers_that_one_path(guard):
    assert guard.answer_always(guard.reading("../notes")) == f"reading {guard.root.parent}/notes"
    assert not guard.reading("../notes") and guard.reading("../other") and guard.changing("../notes")


def test_always_for_edits_stops_at_the_project_git_secrets_and_deletions(guard):
    assert guard.answer_always(guard.changing("a")) == f"edits inside {guard.root}"
    assert not guard.changing("src/b") and guard.permissions.mode == "edits"
    assert all(map(guard.changing, ("../c", ".git/hooks/pre-commit", "sub/.GIT/config", ".git", ".env")))
    assert guard.permissions.to_delete(guard.root / "a", Approval("Delete a")).approval.always == ""


def test_files_that_later_run_or_instruct_always_ask(guard):
    guard.git("config", "core.hooksPath", "tools/hooks")
    (guard.root / "CLAUDE.md").symlink_to("docs/rules.md")
    guard.permissions.protect(guard.root / "docs/imported.md")
    guard.permissions.mode = "edits"
    named = ".husky/pre-commit AGENTS.md src/agents.md .envrc .claude/skills/a/SKILL.md .vscode/tasks.json .bashrc"
    for name in (*named.split(), "tools/hooks/pre-push", "CLAUDE.md", "docs/rules.md", "docs/imported.md"):
        approval = guard.changing(name).approval
        assert approval.always == "" and "later run" in approval.warning, name
    assert not any(map(guard.changing, ("docs/other.md", "tools/build.sh", "AGENTS.md.set-aside", "Makefile")))


@pytest.mark.parametrize("where", [".", ".."])
def test_the_home_folder_and_its_ancestors_are_no_project(guard, monkeypatch, where):
    monkeypatch.setenv("HOME", str(guard.root))
    guard.restart(guard.root / where)
    guard.permissions.mode, guard.sandboxed = "edits", True
    assert "home folder" in guard.permissions.notice()
    for question in (guard.reading("README.md"), guard.changing("notes.txt")):
        assert "home folder" in question.approval.warning
    assert guard.changing(".bashrc") and guard.asks("pwd") and guard.asks("ls")


@pytest.mark.parametrize("place", ["../home", ".vera", "."])
def test_veras_own_files_always_ask_wherever_they_lie(guard, place):
    guard.paths = paths = Paths.under((guard.root / place).resolve())
    guard.restart()
    guard.permissions.mode = "edits"
    others = ("permissions.json", "conversations/other/outputs/a.txt", "checkpoints/a")
    for path in (paths.config, paths.keys, *(paths.data_folder / name for name in others)):
        assert guard.reading(path).approval.always == guard.changing(path).approval.always == ""
    assert not guard.reading("a.py")


def test_saved_outputs_and_skills_can_be_read_and_the_private_tmp_changed_too(guard, tmp_path):
    saved, skills, private = (
        guard.conversation.outputs.keep(b"output"),
        guard.paths.config_folder / "skills",
        tmp_path / "t",
    )
    guard.permissions.let_read(skills, Path.home(), guard.paths.config_folder)
    guard.permissions.let_write(private)
    for path in (saved, skills / "a/SKILL.md"):
        assert not guard.reading(path) and not guard.asks(f"cat {path}") and guard.changing(path)
    assert not guard.reading(private / "a") and not guard.changing(private / "a")
    assert all(
        map(guard.reading, (skills / "a/.env", Path.home() / "a", guard.paths.keys, saved.parent.parent / "copies"))
    )


def test_an_mcp_grant_covers_one_tool_and_not_in_plan_mode(guard):
    guard.answer_always(guard.permissions.to_call("db/query", "{}"))
    assert not guard.permissions.to_call("db/query", '{"a": 1}') and guard.permissions.to_call("db/drop", "{}")
    guard.permissions.mode = "plan"
    assert guard.permissions.to_call("db/query", "{}")


def test_approving_all_asks_nothing_and_shows_only_secret_files(guard):
    guard.restart(approve_all=True)
    assert not guard.reading(guard.paths.keys) and not guard.changing(".git/x") and not guard.asks("a | b")
    files = (guard.root / ".env", guard.paths.keys, Path.home() / ".bashrc", "/proc/1/environ")
    assert list(map(guard.permissions.shows_secrets, files)) == [True, False, False, False]


def test_control_characters_cannot_hide_what_is_approved(guard):
    assert guard.permit("touch x #\r\x1b[2Kls").question.approval.detail == r"touch x #\r\x1b[2Kls"
