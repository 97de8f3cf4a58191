"""What a command can see, change and reach."""

import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tools.kit import until
from tests.tools.sandbox.rig import PYTHON, fetch, free_port, git, needs_bubblewrap, server, write

_ONCE_IS_ENOUGH = "not all_of_this and not large_project and not an_editor_saves"


def test_all_of_this_holds_for_root_and_for_an_ordinary_user(tmp_path):
    needs_bubblewrap()
    other = "0" if os.geteuid() else "1000"
    become = ["unshare", f"--map-user={other}", f"--map-group={other}"]
    if subprocess.run([*become, "bwrap", "--unshare-all", "--bind", "/", "/", "true"], capture_output=True).returncode:
        pytest.skip("cannot become another user here")
    rest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", _ONCE_IS_ENOUGH]
    done = subprocess.run([*become, *rest, f"--basetemp={tmp_path}/other"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


async def test_only_the_system_the_project_and_its_own_outputs_are_there(rig):
    absent = [
        write(rig.home / "notes.txt", "dummy"),
        write(rig.home / ".ssh/id_rsa", "dummy"),
        write(rig.root / "other-project/main.py", "dummy"),
        write(rig.paths.keys, "{}"),
        write(rig.paths.conversations / "another/outputs/1.txt", "dummy"),
    ]
    saved = rig.conversation.outputs.keep(b"saved\n")
    assert (await rig.unasked(f"cat a.txt {saved}; ls /usr/bin/env")).text == "one\nsaved\n/usr/bin/env\n"
    names = " ".join(map(str, absent))
    assert await rig.says(f"ls {names} 2>/dev/null; ls -A /.vera; ls /proc/1/root/ 2>/dev/null; echo end") == "end\n"
    assert "Read-only" in await rig.fails(f"echo x >{saved}")


async def test_skills_and_added_folders_are_there(rig):
    skill, data, out = (write(rig.home / name / "file", f"{name}\n").parent for name in ("skill", "data", "out"))
    write(data / ".env", "dummy")
    rig.settings.save({"sandbox.read": ["~/data"], "sandbox.write": [str(out)]})
    rig.open(shown=lambda: [skill])
    assert await rig.says(f"cat {skill}/file ~/data/file; echo new >{out}/file") == "skill\ndata\n"
    assert (out / "file").read_text() == "new\n"
    await rig.fails(f"touch {skill}/x || touch {data}/x || cat {data}/.env")


async def test_toolchains_in_the_home_folder_come_without_their_credentials(rig, monkeypatch):
    write(rig.home / ".cargo/bin/tool", "#!/bin/sh\necho cargos\n", 0o755)
    program = write(rig.home / "apps/zed/bin/zed", '#!/bin/sh\ncat "$HOME/apps/zed/lib/data"\n', 0o755)
    write(rig.home / "apps/zed/lib/data", "linked\n")
    (rig.home / ".local/bin").mkdir(parents=True)
    (rig.home / ".local/bin/zed").symlink_to(program)
    for name in (".cargo/credentials.toml", ".pyenv/.netrc", ".local/share/keyrings/login", ".git-credentials"):
        write(rig.home / name, "DUMMY")
    write(rig.home / ".npmrc", "registry=https://mirror.example\n//mirror.example/:_authToken=DUMMY\n")
    git(rig.home, "config", "--global", "http.extraHeader", "Authorization: DUMMY")
    monkeypatch.setenv("PATH", f"{rig.home}/.cargo/bin:{rig.home}/.local/bin:{rig.home}:{os.environ['PATH']}")
    said = await rig.says("tool; zed; cat ~/.npmrc; git config user.name; grep -rs DUMMY ~; echo end")
    assert said == "cargos\nlinked\nregistry=https://mirror.example\nTest\nend\n"


async def test_a_link_in_the_project_shows_nothing_outside_it(rig):
    private = write(rig.home / "private/bin/python", "DUMMY", 0o755)
    (rig.folder / ".venv/bin").mkdir(parents=True)
    (rig.folder / ".venv/bin/python").symlink_to(private)
    (rig.folder / "CLAUDE.md").symlink_to(private)
    rig.set_mode("edits")
    assert "DUMMY" not in await rig.fails(f"cat .venv/bin/python CLAUDE.md {private}")


async def test_secret_files_are_hidden_unless_tracked_or_in_a_dependency(rig):
    rig.file("tests/fixture.pem", "PASSWORD tracked\n")
    git(rig.folder, "add", "tests")
    rig.file("node_modules/lib/test.key", "PASSWORD dependency\n")
    for name in (".env", "deploy/prod.env", "deploy/.ssh/config", "odd name\n/.env"):
        rig.file(name, "PASSWORD dummy\n")
    said = await rig.says("grep -rhs --exclude-dir=.git PASSWORD . | sort; true")
    assert said == "PASSWORD dependency\nPASSWORD tracked\n"


async def test_a_secret_stays_hidden_whatever_a_command_does_to_it(rig):
    secret = rig.file("deploy/.env", "dummy\n")
    rig.set_mode("edits")
    await rig.fails("mv deploy/.env x || ln deploy/.env x || rm deploy/.env || echo >deploy/.env || umount deploy/.env")
    await rig.fails("unshare -rm sh -c 'umount deploy/.env; cat deploy/.env'")
    assert secret.read_text() == "dummy\n"
    await rig.says("mv deploy node_modules")
    assert "Permission denied" in await rig.fails("cat node_modules/.env")


async def test_a_secret_that_appears_later_is_hidden_from_commands_and_running_jobs(rig):
    replaced = rig.file(".env", "dummy\n")
    job = await rig.job("echo up; until [ -e /tmp/go ]; do sleep .02; done; cat .env docs/new.key .aws/config")
    rig.file("draft", "dummy\n").replace(replaced)
    rig.file("docs/new.key", "dummy\n")
    rig.file(".aws/config", "dummy\n")
    assert "dummy" not in await rig.fails("cat .env docs/new.key .aws/config; touch /tmp/go; false")
    await until(lambda: job.status)
    assert job.status == "[exit 1]" and "dummy" not in job.log.read_text()


async def test_a_secret_that_an_editor_saves_is_hidden_again_from_the_running_command(rig):
    secret = rig.file(".env", "dummy\n")
    command = "echo up; until [ -e go ] && [ ! -f .env ]; do sleep .1; done; echo new >own.key; sleep .6; cat own.key"
    running = asyncio.create_task(rig.says(command, access="write", timeout=20))
    await until(lambda: rig.progress)
    rig.file("draft", "dummy\n").replace(secret)
    rig.file("go")
    assert await running == "up\nnew\n"


async def test_in_a_large_project_too_each_new_secret_is_found(rig):
    for number in range(600):
        (rig.folder / f"packages/{number}").mkdir(parents=True)
    changes = [
        lambda: None,
        lambda: rig.file("packages/7/.env", "dummy"),
        lambda: rig.file("packages/8/new/deep/a.key", "dummy"),
        lambda: (rig.folder / "packages").rename(rig.folder / "moved"),
        lambda: rig.file("moved/9/.env", "dummy"),
        lambda: rig.file("moved/8/new/deep/b.key", "dummy"),
    ]
    await rig.says("true")
    for change in changes:
        change()
        assert await rig.says("grep -rs dummy packages moved; echo end") == "end\n"


async def test_secret_variables_are_hidden(rig, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "x")
    monkeypatch.setenv("PROVIDER_KEY", "x")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:Xk29dummyPw81x@db.internal/app")
    monkeypatch.setenv("APP_NAME", "shop")
    said = await rig.says("cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n' | cut -d= -f1; true")
    assert {"DEPLOY_TOKEN", "PROVIDER_KEY", "DATABASE_URL", "APP_NAME"} & set(said.split()) == {"APP_NAME"}


@pytest.mark.parametrize(("mode", "may_write"), [("ask", False), ("plan", False), ("edits", True)])
async def test_the_mode_decides_whether_the_project_can_be_written(rig, mode, may_write):
    rig.set_mode(mode)
    assert (await rig.unasked("echo two >a.txt")).is_error != may_write
    assert (rig.folder / "a.txt").read_text() == ("two\n" if may_write else "one\n")


async def test_the_rest_is_read_only_and_cannot_be_remounted(rig):
    writable = "for p in ~ /usr /etc /dev / .. . /proc/sys/kernel/hostname; do [ -w $p ] && echo $p; done"
    said = await rig.says(f"{writable}; id -u; grep CapEff /proc/$$/status; : >/dev/null >/dev/shm/own")
    assert said == f"{os.getuid()}\nCapEff:\t0000000000000000\n"
    await rig.fails(f"unshare -rm sh -c 'mount -o remount,bind,rw {rig.folder}; touch {rig.folder}/x'")


async def test_tmp_is_private_shared_between_commands_and_open_to_read(rig, tmp_path):
    name = f"/tmp/{rig.root.name}"
    await rig.says(f"echo kept >{name}; [ ! -e {write(tmp_path / 'hosts')} ]")
    rig.set_mode("edits")
    assert await rig.says(f"cat {name}", access="network") == "kept\n" and not os.path.exists(name)
    assert rig.prepare("read", path=name).approval is None and "kept" in (await rig.run("read", path=name)).text
    assert "kept" in (await rig.run("grep", pattern="kept", path="/tmp")).text
    await rig.says(f"ln -s {write(rig.home / 'notes.txt')} /tmp/link")
    assert rig.prepare("read", path="/tmp/link").approval
    private = rig.runner.on_host(Path(name))
    rig.runner.close()
    assert not private.parent.exists()


async def test_changes_to_caches_are_thrown_away(rig):
    cached = write(rig.home / ".cache/uv/wheel", "old\n")
    write(rig.home / ".cache/browser/history", "dummy")
    await rig.says("echo new >~/.cache/uv/wheel; mkdir ~/.cache/tool ~/.npm/_logs; [ ! -e ~/.cache/browser ]")
    assert await rig.says("cat ~/.cache/uv/wheel") == "new\n"
    assert cached.read_text() == "old\n" and not (rig.home / ".cache/tool").exists()


async def test_git_and_what_later_runs_or_instructs_are_never_writable(rig):
    git(rig.folder, "config", "core.hooksPath", "scripts/hooks")
    names = ["AGENTS.md", "docs/AGENTS.md", ".vscode/tasks.json", ".agents/skills/a/SKILL.md", "scripts/hooks/pre-push"]
    for name in names[2:]:
        rig.file(name, "as it was\n")
    names += [".git/config", ".git/hooks/pre-commit"]
    rig.set_mode("edits")
    tries = "for f in {}; do (echo x >>$f || mv $f moved) 2>/dev/null && echo $f; done; echo end"
    assert await rig.says(tries.format(" ".join([*names, ".git/HEAD", ".git"]))) == "end\n"
    assert await rig.says(tries.format(" ".join([*names, ".git"])), access="write") == "end\n"
    await rig.says("echo two >a.txt && git commit -qam Second", access="write")
    assert git(rig.folder, "log", "-1", "--format=%s %an") == "Second Test\n"


async def test_a_file_that_no_checkpoint_could_bring_back_is_read_only(rig):
    rig.checkpoints.unprotected = (rig.file("data.bin", "large"),)
    rig.set_mode("edits")
    await rig.fails("echo >data.bin || rm data.bin")


async def test_a_read_only_command_cannot_borrow_the_rights_of_a_job(rig):
    job = await rig.job("echo up; sleep 60", access="write")
    await rig.fails(f"touch /proc/{job.id}/cwd/x || touch /proc/{job.id}/root{rig.folder}/x")
    assert "sleep" in await rig.says(f"cat /proc/{job.id}/cmdline")


async def test_there_is_no_network_but_its_own_loopback(rig):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        knock = f": <>/dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        assert "refused" in await rig.fails(knock)
        await rig.says(knock, access="network")
    await rig.job(server(port := free_port()))
    assert await rig.says(fetch(port)) == "hello"


async def test_the_hosts_sockets_are_absent(rig):
    addresses = [str(rig.folder / "daemon.sock"), str(rig.home / "agent.sock"), f"\0{rig.root.name}"]
    code = f"import socket; print([socket.socket(socket.AF_UNIX).connect_ex(a) != 0 for a in {addresses!r}])"
    listeners = [socket.create_server(address, family=socket.AF_UNIX) for address in addresses]
    try:
        assert await rig.says(f'{PYTHON} -S -c "{code}"') == "[True, True, True]\n"
    finally:
        for listener in listeners:
            listener.close()


async def test_the_hosts_processes_are_out_of_sight_and_its_own_first_cannot_be_ended(rig):
    await rig.says(f"touch /tmp/mark; [ ! -e /proc/{os.getpid()} ] && kill -9 1 2; kill 1; true")
    await rig.says("[ -e /tmp/mark ]")
