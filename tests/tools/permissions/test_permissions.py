import pytest

from vera.config.paths import Paths
from vera.tools.instructions import project_instructions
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
    assert asks(kit, "bash", command="ls")
    kit.permissions.forget()
    assert asks(kit, "write", path="a", content="x")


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


@pytest.mark.parametrize(
    "command",
    [
        "echo hi > note.txt",
        "echo hi; touch x",
        "echo hi && touch x",
        "echo hi | sh",
        "echo hi &",
        "echo hi\ntouch x",
        "echo $(touch x)",
        'echo "$(touch x)"',
        'echo "`touch x`"',
        "echo <(touch x)",
        "echo \\' ; touch x ; \\'",
        "echo #'\ntouch x\n'",
        "echo 'unclosed",
    ],
)
def test_a_command_is_judged_whole(kit, command):
    always(kit, "bash", command="echo one")
    assert not asks(kit, "bash", command="echo 'two; three' \"four > five\" *.py")
    approval = kit.prepare("bash", command=command).approval
    assert (approval.detail, approval.always) == (command, "")


@pytest.mark.parametrize(
    ("command", "prefix", "not_covered"),
    [
        ("ls -la src", "ls", "lsof"),
        ("git status -s", "git status", "git push"),
        ("npm run test -- -u", "npm run test", "npm run deploy"),
        ("cargo test -q", "cargo test", "cargo publish"),
        ("pip install httpx", "pip install", "pip uninstall httpx"),
        ("python3 -m pytest -q", "python3 -m pytest", "python3 -c 'print(1)'"),
        ("python tools/check.py a", "python tools/check.py", "python other.py"),
        ("uv run python -m pytest", "uv run python -m pytest", "uv run python -c x"),
        (".venv/bin/pytest -x", ".venv/bin/pytest", "PATH=. .venv/bin/pytest"),
    ],
)
def test_always_for_a_command_covers_the_prefix_it_states(kit, command, prefix, not_covered):
    assert f"`{prefix}`" in always(kit, "bash", command=command)
    assert not asks(kit, "bash", command=f"{prefix} other arguments")
    assert asks(kit, "bash", command=not_covered)


@pytest.mark.parametrize(
    "command",
    [
        "bash -c ls",
        "/usr/bin/python3.11 -c pass",
        "env ls",
        "sudo ls",
        "xargs ls",
        "find . -name x",
        "A=1 ls",
        "printf hi",
        "git -C x status",
        "git config user.name",
        "uv run bash x",
        "docker run image",
        "rm -rf build",
    ],
)
def test_always_is_never_so_broad_that_it_means_anything(kit, command):
    assert always(kit, "bash", command=command) == "exactly this command"
    assert not asks(kit, "bash", command=command)
    assert asks(kit, "bash", command=f"{command} more")


def test_a_prefix_does_not_reach_secrets_or_veras_own_files(kit):
    always(kit, "bash", command="cat README.md")
    assert not asks(kit, "bash", command=f"cat a.py {kit.conversation.outputs.keep(b'output')}")
    for words in (".env", "-n .env*", "--file=.env", "tls/*.pem", "~/.ssh/config", "../home/keys.json", "../home/*"):
        assert "names a path" in kit.prepare("bash", command=f"cat {words}").approval.warning, words
    assert always(kit, "bash", command="cat .env") == "exactly this command"
    assert not asks(kit, "bash", command="cat .env")
    assert always(kit, "bash", command=f"cat {kit.paths.keys}") == ""


def test_control_characters_cannot_hide_what_is_approved(kit):
    assert kit.prepare("bash", command="touch x #\r\x1b[2Kls").approval.detail == r"touch x #\r\x1b[2Kls"


def test_project_instructions_are_read_clean(kit):
    assert project_instructions(kit.folder, kit.permissions) == ("", [])
    kit.file("CLAUDE.md", "\ufeffUse \x1b[1mtabs.\rBe brief.\r\n")
    (kit.folder / "AGENTS.md").symlink_to("CLAUDE.md")
    assert project_instructions(kit.folder, kit.permissions) == ("Use tabs.\nBe brief.", [])


@pytest.mark.parametrize("target", ["../outside", ".env", "absent", "binary", "."])
def test_instructions_that_may_not_or_cannot_be_read_are_left_out_with_a_notice(kit, target):
    for name, content in {"../outside": "secret", ".env": "secret", "binary": "\0"}.items():
        kit.file(name, content)
    (kit.folder / "AGENTS.md").symlink_to(target)
    text, (notice,) = project_instructions(kit.folder, kit.permissions)
    assert text == "" and notice.startswith("AGENTS.md") and "left out" in notice
