"""A turn through acpx, a real client of the Agent Client Protocol. The model is the strict stand-in."""

import shlex
import subprocess
import sys

import pytest

from tests.live.servers import FOLDER
from tests.support.talk import write

pytestmark = pytest.mark.live


@pytest.fixture(scope="session")
def acpx():
    if not (program := FOLDER / "acpx/node_modules/.bin/acpx").exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", FOLDER / "acpx", "acpx@0.19.1"], check=True)
    return program


@pytest.mark.parametrize(("answer", "is_written"), [("--approve-all", True), ("--deny-all", False)])
def test_a_turn_with_a_permission(acpx, serve, folder, answer, is_written):
    serve([write("made.txt"), "All done."])
    agent = shlex.join([sys.executable, "-m", "vera", "--acp"])
    command = [acpx, "--agent", agent, answer, "exec", "make a file"]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert "All done." in done.stdout and "made.txt" in done.stdout, done.stderr
    assert (folder / "made.txt").exists() == is_written
