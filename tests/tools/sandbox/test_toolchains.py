"""Real toolchains, wherever this machine has them."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.tools.sandbox.rig import PYTHON, Rig, git, repository, write

HOME, PATH = os.environ.get("HOME", ""), os.environ["PATH"]  # as they are before a test is given its own
LOOPBACK = """
import socket
def test_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
"""


def _as_installed(program, monkeypatch):
    if not shutil.which(program, path=PATH):
        pytest.skip(f"needs {program}")
    monkeypatch.setenv("HOME", HOME)
    monkeypatch.setenv("PATH", PATH)


async def _passes(rig, command, mode):
    rig.set_mode(mode)
    action = rig.prepare("bash", command=command)
    output = await action.run(rig.progress.append)
    assert (action.approval, output.status, action.follow_up(output)) == (None, "", None), output.text
    return output.text


def _venv(rig):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", rig.folder / ".venv"], check=True)
    write(next(rig.folder.glob(".venv/lib/*/site-packages")) / "pytest.pth", sysconfig.get_path("purelib"))


async def test_pytest_in_a_venv_with_a_loopback_port(rig, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    _venv(rig)
    rig.file("test_port.py", LOOPBACK)
    for mode in ("ask", "edits"):
        said = await _passes(rig, ". .venv/bin/activate && python -m pytest -q 2>&1 | tail -3", mode)
        assert "1 passed in" in said


async def test_a_venvs_python_is_found_though_it_is_not_on_the_path(rig, monkeypatch):
    _venv(rig)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert await _passes(rig, ".venv/bin/python -Sc 'import sys; print(sys.version)'", "ask") == f"{sys.version}\n"


async def test_uv_run(rig, monkeypatch):
    _as_installed("uv", monkeypatch)
    rig.file("pyproject.toml", '[project]\nname = "sample"\nversion = "1"\nrequires-python = ">=3.8"\n')
    for mode in ("edits", "ask"):
        assert "ran\n" in await _passes(rig, "uv run python -c 'print(\"ran\")'", mode)


async def test_npm_test(rig, monkeypatch):
    _as_installed("npm", monkeypatch)
    rig.file("package.json", json.dumps({"scripts": {"test": "node -p 6*7"}}))
    assert "42\n" in await _passes(rig, "npm test", "ask")


async def test_cargo_test(rig, monkeypatch):
    _as_installed("cargo", monkeypatch)
    rig.file("Cargo.toml", '[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2021"\n')
    rig.file("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n")
    assert "1 passed" in await _passes(rig, "cargo test --lib", "edits")


async def test_make_with_a_compiler(rig, monkeypatch):
    _as_installed("cc", monkeypatch)
    rig.file("main.c", '#include <stdio.h>\nint main(void) { puts("built"); }\n')
    rig.file("Makefile", "run: main\n\t./main\n")
    assert "built\n" in await _passes(rig, "make", "edits")


@pytest.mark.parametrize("place", ["repository", "subfolder", "worktree", "submodule", "inside a submodule"])
async def test_git_looks_unasked_and_commits_with_write_access(rig, place):
    changed, folder = "a.txt", rig.folder
    if place == "worktree":
        git(rig.folder, "worktree", "add", "-q", folder := rig.root / "tree/project")
    elif "submodule" in place:
        git(
            rig.folder,
            "submodule",
            "add",
            "-q",
            repository(rig.root / "library", {"a.txt": "", "t.pem": "ok"}),
            "project",
        )
        git(rig.folder, "commit", "-qm", "Library")
        folder = rig.folder / "project"
    inner = Rig(folder.parent) if place in ("worktree", "inside a submodule") else rig
    start = {"subfolder": "cd docs && ", "submodule": "git status && cd project && cat t.pem && "}.get(place, "")
    try:
        write(folder / changed, "two\n")
        said = await _passes(inner, f"{start}git status --short && git diff && git log --oneline", "ask")
        assert "a.txt" in said and "+two" in said and "First" in said
        inner.set_mode("edits")
        await inner.fails(f"{start}git commit -qam Second")
        await inner.says(f"{start}git commit -qam Second", access="write")
        assert git(folder, "log", "-1", "--format=%s") == "Second\n"
        await inner.fails(f'{start}git config a.b c || touch "$(git rev-parse --git-path hooks)/x"', access="write")
        assert not list(Path(rig.root).rglob("*.set-aside"))
    finally:
        inner.runner.close()
