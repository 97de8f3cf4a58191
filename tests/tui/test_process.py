import os
import re
import signal
import subprocess
import sys

import pytest

from tests.support.server import StrictServer
from tests.tui.scripts import bash
from tests.tui.terminal import Terminal


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_nothing_heavy_is_imported_before_the_first_paint():
    code = "import sys, vera.tui.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"pydantic", "httpx", "markdown_it", "pygments", "tiktoken", "vera.agent", "vera.commands", "vera.messages"}
    assert not heavy & set(loaded)


def test_without_colour_none_is_sent_and_quitting_says_how_to_resume(home, folder):
    with (
        StrictServer(["# Title\n```python\nreturn 1\n```\nFinis"]) as server,
        Terminal(home, folder, server.config, env={"NO_COLOR": "1"}) as terminal,
    ):
        terminal.wait_for("ctx")
        terminal.type("hi\r", until="Finis")
        terminal.type("/quit\r")
        assert terminal.exit_status() == 0
        assert terminal.is_restored
    (log,) = home.glob("conversations/*/*/log.jsonl")
    assert f"vera --resume {log.parent.name}".encode() in terminal.output
    codes = {int(code) for run in re.findall(rb"\x1b\[([\d;]+)m", terminal.output) for code in run.split(b";")}
    assert codes <= {*range(10), 39, 49}


@pytest.mark.parametrize("ending", ["signal", "closed terminal"])
def test_an_ending_from_outside_closes_the_session_and_leaves_no_child(home, folder, ending):
    command = bash("echo $$ > pid; while :; do date -u; sleep 0.05; done")
    with StrictServer([command]) as server, Terminal(home, folder, server.config, "--yes") as terminal:
        terminal.wait_for("ctx")
        terminal.type("go\r", until="UTC")
        if ending == "signal":
            os.kill(terminal.process.pid, signal.SIGTERM)
            assert terminal.exit_status() == 128 + signal.SIGTERM
            assert terminal.is_restored
        else:
            terminal.hang_up()
            assert terminal.process.wait(30) == 128 + signal.SIGHUP
    assert not is_running((folder / "pid").read_text().strip())
    (log,) = home.glob("conversations/*/*/log.jsonl")
    assert '"type":"result"' in log.read_text()


def test_broken_configuration_is_reported_on_a_restored_terminal(home, folder):
    with Terminal(home, folder, {"modle": "x"}) as terminal:
        assert terminal.exit_status() == 2
        assert terminal.is_restored
    assert b'did you mean "model"' in terminal.output
    assert b"Traceback" not in terminal.output


def test_a_crash_names_its_place_but_no_variable_and_no_key(home, folder):
    fault = (
        "from vera.tui.transcript.pager import Pager; "
        "Pager.unfold_all = lambda self, hidden='a' + ' local': {}[os.environ['OPENAI_API_KEY']]"
    )
    env = {"OPENAI_API_KEY": "sk-very-secret"}
    with StrictServer() as server, Terminal(home, folder, server.config, setup=fault, env=env) as terminal:
        terminal.wait_for("test/mock")
        terminal.type("\x0f")
        assert terminal.exit_status() == 1
        assert terminal.is_restored
    assert b"KeyError" in terminal.output
    assert b"keys.py" in terminal.output
    assert not re.search(b"very-secret|a local|Traceback", terminal.output)


def test_the_draft_is_edited_in_the_users_editor(home, folder):
    editor = folder / "my-editor"
    editor.write_text('#!/bin/sh\necho ", edited" >> "$2"')
    editor.chmod(0o755)
    with (
        StrictServer(["Finis"]) as server,
        Terminal(home, folder, server.config, env={"EDITOR": f"{editor} --wait"}) as terminal,
    ):
        terminal.wait_for("ctx")
        terminal.type("draft\x07", until="edited")
        terminal.type("\r", until="Finis")
    assert server.requests[0].last.text == "draft, edited"


def test_suspending_gives_the_terminal_back_and_continuing_repaints(home, folder):
    with StrictServer() as server, Terminal(home, folder, server.config) as terminal:
        terminal.wait_for("test/mock")
        terminal.type("\x1a", until="\x1b[?1049l")
        os.waitpid(terminal.process.pid, os.WUNTRACED)
        assert terminal.is_restored
        since = len(terminal.output)
        os.kill(terminal.process.pid, signal.SIGCONT)
        terminal.wait_for("test/mock", since, patience=20)


def test_the_end_of_input_with_no_hang_up_ends_vera_as_a_hang_up_would(home, folder):
    with StrictServer() as server, Terminal(home, folder, server.config, controlling=False) as terminal:
        terminal.wait_for("test/mock")
        terminal.hang_up()
        assert terminal.process.wait(30) == 128 + signal.SIGHUP


def test_a_latin_1_terminal_is_read_and_written_in_its_own_encoding(home, folder):
    latin_1 = "sys.getfilesystemencoding = lambda: 'latin-1'"  # few machines have such a locale installed
    with StrictServer(["Voilà 字 Finis"]) as server, Terminal(home, folder, server.config, setup=latin_1) as terminal:
        terminal.wait_for("test/mock")
        os.write(terminal.near, b"caf\xe9")
        terminal.type("\r", until="Finis")
    assert server.requests[0].last.text == "café"
    assert b"Voil\xe0 ?? Finis" in terminal.output
    assert b"-" * 80 in terminal.output


def test_a_phrase_from_an_input_method_and_a_stray_byte_reach_the_message(home, folder):
    with StrictServer(["Finis"]) as server, Terminal(home, folder, server.config) as terminal:
        terminal.wait_for("ctx")
        os.write(terminal.near, b"\xe9 \x1b[0;;35831:24110:25105:20462:22797u")
        terminal.type("\r", until="Finis")
    assert server.requests[0].last.text == "\ufffd 请帮我修复"
