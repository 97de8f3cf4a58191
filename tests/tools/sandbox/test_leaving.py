"""A command that runs into the sandbox, files that it should not have made, and a sandbox that is not to be had."""

import asyncio
import os
import shutil
import signal
import socket
import sys

import pytest

from tests.tools.kit import until
from tests.tools.sandbox.rig import git, only_programs, write
from vera.tools.sandbox.backend import Backend, Mount, NoSandbox
from vera.tools.sandbox.probe import probe
from vera.tools.sandbox.seatbelt import profile


@pytest.mark.parametrize(
    ("mode", "command", "why", "access"),
    [
        ("ask", "touch new", "the project is read-only", "write"),
        ("edits", "git commit --allow-empty -qm x", ".git is read-only", "write"),
        ("edits", "cat .env", ".env is hidden", "all"),
        ("edits", "grep -r dummy docs ./.env", ".env is hidden", "all"),
        ("edits", "echo x >>AGENTS.md", "AGENTS.md is read-only", "all"),
        ("edits", "git config a.b c", ".git/config is read-only", "all"),
        ("edits", "touch ~/new", "/new is outside the project", "all"),
        ("ask", "cat ~/notes.txt", "notes.txt is outside it", "all"),
    ],
)
async def test_a_blocked_command_is_offered_again_with_what_it_lacked(rig, mode, command, why, access):
    rig.file(".env", "dummy")
    write(rig.home / "notes.txt")
    rig.set_mode(mode)
    output, again = await rig.with_follow_up(command)
    assert why in output.status and f"access: {access}" in output.status
    assert again.approval.title.startswith("Run again") and why in again.approval.warning
    refused = again.declined("Refused.")
    assert refused.text.startswith(output.text) and why in refused.text and refused.status == "Refused."
    assert not (await again.run(rig.progress.append)).is_error


@pytest.mark.parametrize(
    "command",
    [
        "git clean -fdx",
        "git add -A",
        "echo x >>AGENTS.md; rm .env",
        "echo new > .env",
        "cp a.txt .env",
        "cp -r . /tmp/copy",
        "sed -i s/l/x/ data",
        "echo >data",
    ],
)
async def test_no_offer_risks_a_secret_or_a_file_that_no_checkpoint_holds(rig, command):
    rig.checkpoints.unprotected = (rig.file(".env", "dummy"), rig.file("data", "large"))
    output, again = await rig.with_follow_up(command, access="write")
    assert again is None and "Leave that file" in output.status
    assert [path.read_text() for path in rig.checkpoints.unprotected] == ["dummy", "large"]


@pytest.mark.parametrize("command", ["grep -rn one .", "cd . && grep -r one . | sort", "grep -r one . 2>/dev/null"])
async def test_a_search_that_passes_a_secret_file_succeeds_and_asks_nothing(rig, command):
    rig.file(".env", "one dummy")
    output, again = await rig.with_follow_up(command)
    assert again is None and not output.is_error and "not searched" in output.status
    assert "a.txt" in output.text and "dummy" not in output.text
    assert (await rig.unasked("grep -r one . missing")).is_error


@pytest.mark.parametrize(("mode", "line"), [("ask", "echo a >new"), ("edits", "git add a.txt")])
async def test_a_script_that_goes_on_after_a_blocked_line_says_so(rig, mode, line):
    rig.set_mode(mode)
    output, again = await rig.with_follow_up(f"{line}\necho done")
    assert again is None and not output.is_error and "takes access: write" in output.status


async def test_git_stash_asks_before_it_can_fail_in_silence(rig):
    rig.file("a.txt", "changed\n")
    assert rig.prepare("bash", command="git stash; cat a.txt").approval
    assert await rig.says("git stash -q; cat a.txt") == "one\n"
    assert "stash@{0}" in (await rig.unasked("git stash list")).text


async def test_a_silent_curl_is_known_by_its_exit_code(rig):
    rig.file("bin/curl", "#!/bin/sh\nexit 6\n").chmod(0o755)
    assert "access: network" in (await rig.unasked("PATH=bin:$PATH; curl -s | head")).status


async def test_a_server_outside_takes_network_access_but_one_that_is_down_does_not(rig):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        knock = f"echo trying localhost:{port}; : <>/dev/tcp/127.0.0.1/{port}"
        output, again = await rig.with_follow_up(knock)
        assert "access: network" in output.status and not (await again.run(rig.progress.append)).is_error
    assert (await rig.with_follow_up(knock))[1] is None


@pytest.mark.parametrize(
    "error",
    [
        "curl: (6) Could not resolve host: example.com",
        "npm error code EAI_AGAIN",
        "  Caused by: dns error",
        "[Errno -3] Temporary failure in name resolution",
    ],
)
async def test_the_usual_words_for_no_network_are_known(rig, error):
    assert "access: network" in (await rig.unasked(f"echo '{error}'; false")).status


@pytest.mark.parametrize(
    "command", ["false", "cat missing /usr/missing", "./a.txt", "echo 'Read-only file system'", "git show nothing"]
)
async def test_an_ordinary_result_leads_to_no_offer(rig, command):
    rig.file(".env", "dummy")
    output, again = await rig.with_follow_up(command)
    assert again is None and "sandbox" not in output.status


async def test_plan_mode_says_what_was_blocked_and_offers_nothing(rig):
    rig.set_mode("plan")
    output, again = await rig.with_follow_up("touch new")
    assert again is None and "the project is read-only" in output.status and "access" not in output.status


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("echo run >.envrc", ".envrc"),
        ("mkdir -p a/.vscode; echo run >a/.vscode/tasks.json; chmod 555 a", "a/.vscode"),
        ("git init -q inner", "inner/.git"),
        ("ln -s a.txt CLAUDE.md", "CLAUDE.md"),
        ("mv docs old; mkdir docs; echo run >docs/AGENTS.md", "docs/AGENTS.md"),
        ("echo /elsewhere >.git/commondir", ".git/commondir"),
    ],
)
async def test_a_new_file_that_would_run_or_instruct_is_set_aside_until_approved(rig, command, name):
    output, keep = await rig.with_follow_up(command, access="write")
    assert not os.path.lexists(rig.folder / name) and keep.approval.title == f"Keep {name}"
    assert f"{name} is now {os.path.basename(name)}.set-aside" in keep.declined("Refused.").text
    assert (await rig.with_follow_up("true", access="write"))[1] is None
    assert await keep.run(rig.progress.append) == output and os.path.lexists(rig.folder / name)
    assert (await rig.with_follow_up("true", access="write"))[1] is None


async def test_an_interrupted_command_has_its_files_set_aside_too(rig):
    running = asyncio.create_task(rig.run("bash", command="touch .envrc; echo made; sleep 60", access="write"))
    await until(lambda: rig.progress)
    running.cancel()
    await asyncio.wait([running])
    assert not (rig.folder / ".envrc").exists() and ".envrc.set-aside" in rig.notices[0]


async def test_a_jobs_new_file_is_set_aside_but_not_the_users_own(rig):
    rig.set_mode("edits")
    await rig.job("echo up; until [ -e go ]; do sleep .02; done; touch .envrc; sleep 60")
    rig.file("draft", "saved by an editor").replace(rig.folder / "AGENTS.md")
    with rig.runner.approved_changes():
        rig.file("CLAUDE.md", "approved")
    rig.file("go")
    await until(lambda: rig.notices)
    assert [path.name for path in rig.folder.glob("*.set-aside")] == [".envrc.set-aside"]
    assert ".envrc" in rig.runner.jobs.take_news()[0]


async def test_a_command_does_not_run_if_the_mode_tightened_while_it_waited(rig):
    rig.set_mode("edits")
    action = rig.prepare("bash", command="touch new")
    rig.set_mode("plan")
    assert "mode has changed" in (await action.run(rig.progress.append)).text and not (rig.folder / "new").exists()


async def test_a_sandbox_that_dies_runs_nothing_and_is_started_anew(rig):
    action = rig.prepare("bash", command="touch new", access="write")
    backend = rig.runner.sandbox().backend
    os.kill(backend.first_process, signal.SIGKILL)
    await until(lambda: not backend.is_alive)
    assert "stopped working" in (await action.run(rig.progress.append)).text and not (rig.folder / "new").exists()
    assert "Read-only" in (await rig.unasked("touch new")).text and "stopped working" in rig.notices[0]


async def test_a_sandbox_that_is_still_starting_ends_with_its_runner(rig):
    starting = asyncio.create_task(rig.runner.start())
    await asyncio.sleep(0)
    assert rig.runner.is_sandboxed is None
    sandbox = rig.runner.sandbox()
    rig.runner.close()
    await starting
    assert not sandbox.backend.is_alive and not sandbox.tmp.exists() and not rig.runner.is_sandboxed


def _bubblewrap_that(rig, monkeypatch, does):
    wrapper = write(rig.root / "tools/bwrap", f'#!/bin/bash\n{does}\nexec {shutil.which("bwrap")} "$@"\n', 0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    return wrapper.parent


async def test_a_bubblewrap_that_is_blocked_is_reported_once_and_commands_ask(rig, monkeypatch):
    _bubblewrap_that(rig, monkeypatch, "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    assert rig.prepare("bash", command="touch a").approval and rig.prepare("bash", command="touch b").approval
    assert len(rig.notices) == 1 and "uid map" in rig.notices[0] and rig.runner.status().startswith("none: ")


async def test_a_bubblewrap_that_stops_starting_commands_is_given_up(rig, monkeypatch):
    tools = _bubblewrap_that(rig, monkeypatch, '[ -e "${0%/*}/broken" ] && echo "bwrap: no more" && exit 1')
    await rig.says("true")
    write(tools / "broken")
    assert "stopped working (bwrap: no more)" in (await rig.unasked("touch new")).text
    assert rig.prepare("bash", command="touch new").approval and rig.runner.is_sandboxed is False


async def test_a_bubblewrap_without_overlays_gives_empty_caches(rig, monkeypatch):
    _bubblewrap_that(rig, monkeypatch, 'grep -qa tmp-overlay /proc/self/fd/$2 && echo "Unknown option" && exit 1')
    write(rig.home / ".cache/uv/wheel")
    write(rig.home / ".cargo/registry/crate")
    assert await rig.says("touch ~/.cache/uv/new; ls ~/.cache/uv; ls ~/.cargo/registry") == "new\ncrate\n"


async def test_a_bubblewrap_in_the_project_is_never_run(rig, monkeypatch):
    write(rig.folder / ".venv/bin/bwrap", f"#!/bin/sh\ntouch {rig.folder}/ran\n", 0o755)
    monkeypatch.setenv("PATH", f"{rig.folder}/.venv/bin:{os.environ['PATH']}")
    assert rig.runner.status() == "bubblewrap" and not (rig.folder / "ran").exists()


async def test_without_git_every_secret_looking_file_is_hidden(rig, monkeypatch):
    rig.file("fixture.pem", "tracked")
    git(rig.folder, "add", "-A")
    monkeypatch.setenv("PATH", only_programs(rig.root / "tools", "bash", "bwrap", "nsenter", "cat"))
    assert "Permission denied" in await rig.fails("cat fixture.pem")


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
async def test_a_missing_bubblewrap_is_named_with_its_fix(kit, monkeypatch):
    monkeypatch.setenv("PATH", only_programs(kit.root / "tools", "bash"))
    assert kit.runner.is_sandboxed is None
    assert kit.runner.status() == "none: bubblewrap is not installed. To get it: sudo apt install bubblewrap"


def test_the_probe_refuses_a_sandbox_that_stops_nothing(folder, home):
    class Open(Backend):
        name = "open"

        def confine(self, launch, mounts, **_):
            return launch

    with pytest.raises(NoSandbox, match="write and read and connection"):
        probe(Open(), shutil.which("bash"), folder, home)


def test_the_macos_profile_lets_inner_paths_overrule_outer_ones_and_quotes_them():
    mounts = [Mount('/p/a "b"/.env', "hidden"), Mount("/p/.git", "read"), Mount("/p", "write")]
    rules = profile(mounts, network=False, ports=[8000]).splitlines()
    expected = [
        "(deny default)",
        '(allow file-write* (subpath "/p"))',
        '(deny file-write* (subpath "/p/.git"))',
        r'(deny file-read-data file-read-xattr (subpath "/p/a \"b\"/.env"))',
        r'(deny file-write-unlink (literal "/p/a \"b\""))',
    ]
    assert [rule for rule in rules if rule in expected] == expected
    assert [rule for rule in rules if "outbound" in rule] == ['(allow network-outbound (remote ip "localhost:8000"))']
