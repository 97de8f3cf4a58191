"""A repository and a home folder of dummy files, with a sandbox around them."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from tests.tools.kit import Kit
from vera.tools.shell.runner import CommandRunner

PYTHON = sys.executable
PATH = f"{Path(PYTHON).parent}:/usr/local/bin:/usr/bin:/bin"


@cache
def _bubblewrap_works():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(trial, capture_output=True).returncode == 0


def needs_bubblewrap():
    if not _bubblewrap_works():
        pytest.skip("needs a bubblewrap that works")


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def write(path, text="", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if mode:
        path.chmod(mode)
    return path


def only_programs(folder, *names):
    """A PATH with nothing else on it."""
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


def repository(folder, files):
    for name, text in files.items():
        write(folder / name, text)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "First")
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def server(port):
    """A command that greets each connection, and says so in its output."""
    code = (
        f"import socket; s = socket.create_server(('127.0.0.1', {port})); print('listening')\n"
        "while True: c = s.accept()[0]; print('served'); c.sendall(b'hello'); c.close()"
    )
    return f'{PYTHON} -uS -c "{code}"'


def fetch(port):
    return f"cat </dev/tcp/127.0.0.1/{port}"


class Rig(Kit):
    @classmethod
    @contextmanager
    def anew(cls, monkeypatch):
        # Not under /tmp, which the sandbox replaces: there, everything would be absent for that reason alone.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
            home = write(Path(root, "user/.gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").parent
            monkeypatch.setenv("HOME", str(home))
            monkeypatch.setenv("PATH", PATH)
            for name in list(os.environ):
                if name.startswith(("XDG_", "GIT_", "UV_", "PYTEST_")) or name.endswith(("_HOME", "_ROOT")):
                    monkeypatch.delenv(name)
            repository(Path(root, "project"), {"a.txt": "one\n", "AGENTS.md": "rules\n", "docs/AGENTS.md": "more\n"})
            rig = cls(Path(root))
            rig.home = home
            try:
                yield rig
            finally:
                rig.runner.close()
                rig.conversation.close()

    def open(self, **options):
        super().open()
        self.notices = []
        self.runner = CommandRunner(self.project, self.settings, notify=self.notices.append, **options)
        self.workspace.runner = self.runner

    def set_mode(self, mode):
        self.permissions.mode = mode
        self.runner.mode_changed(mode)

    async def unasked(self, command, **arguments):
        action = self.prepare("bash", command=command, **arguments)
        assert action.approval is None, action.approval
        return await action.run(self.progress.append)

    async def says(self, command, **arguments):
        """The output of a command that must succeed, with a yes to any question."""
        output = await self.run("bash", command=command, **arguments)
        assert not output.is_error, (output.text, output.status)
        return output.text

    async def fails(self, command, **arguments):
        output = await self.run("bash", command=command, **arguments)
        assert output.status.startswith("[exit"), (command, output.text)
        return output.text

    async def job(self, command, **arguments):
        output = await self.run("bash", command=command, background=True, **arguments)
        found = re.search(r"job (\d+)", output.status)
        assert found, (output.text, output.status)
        return self.runner.jobs.find(found[1])

    async def with_follow_up(self, command, **arguments):
        action = self.prepare("bash", command=command, **arguments)
        output = await action.run(self.progress.append)
        return output, action.follow_up(output)
