import asyncio
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tools.kit import is_running, pid_in, until
from tests.tools.sandbox.rig import only_programs
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.secrets.masking import MASK, Masker
from vera.store.outputs import Outputs
from vera.text import clean
from vera.tools.shell import capture
from vera.tools.shell.arguments import BashArguments
from vera.tools.shell.bash import prepare_own_command
from vera.tools.shell.script import ShellReport, status_line

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture(autouse=True)
async def _unconfined(kit):
    kit.permissions.approve_all = True
    yield
    kit.runner.close()


@pytest.mark.parametrize(
    ("command", "text", "status"),
    [
        ("echo out; echo err >&2", "out\nerr\n", ""),
        ("true", "(no output)", ""),
        ("echo no; exit 3", "no\n", "[exit 3]"),
        ("kill -9 $$", "", "[killed by signal 9]"),
        ("cat; echo no input", "no input\n", ""),
        (r"printf 'caf\xe9'", "caf\ufffd", ""),
        ("echo late > >(cat)", "late\n", ""),
    ],
)
async def test_output_and_status(kit, command, text, status):
    output = await kit.run("bash", command=command)
    assert (output.text, output.status, output.is_error) == (text, status, bool(status))
    assert (output.effect, output.subject) == ("ran", command)


async def test_a_command_runs_in_the_folder_without_keys_or_a_terminal(kit, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "secret")
    monkeypatch.setenv("OTHER", "kept")
    output = await kit.run(
        "bash", command='pwd -P; echo "$PROVIDER_KEY/$OTHER"; (: </dev/tty) 2>/dev/null || echo none'
    )
    assert output.text == f"{kit.folder}\n/kept\nnone\n"


@pytest.mark.parametrize("command", ["", "a\0b", "x" * 200_000], ids=["empty", "nul", "long"])
async def test_a_command_that_cannot_start_is_explained(kit, command):
    assert (await kit.run("bash", command=command)).text.startswith("The command is")


async def test_a_time_out_keeps_the_output_and_ends_the_children(kit):
    output = await kit.run("bash", command="echo begun; sleep 60 & echo $! > pid; wait", timeout=1)
    assert output.is_error and output.text == "begun\n" and "timed out after 1 s" in output.status
    child = await pid_in(kit.folder / "pid")
    await until(lambda: not is_running(child))


@pytest.mark.parametrize(
    "start",
    ["", "trap '' TERM;", pytest.param("set -m;", marks=on_linux), pytest.param("setsid", marks=on_linux)],
)
async def test_cancelling_ends_the_children_and_keeps_the_output(kit, start):
    action = kit.prepare("bash", command=f"printf begun; {start} sh -c 'echo $$ > pid; exec sleep 60' & wait")
    running = asyncio.create_task(action.run(kit.progress.append))
    child = await pid_in(kit.folder / "pid")
    await until(lambda: kit.progress)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await until(lambda: not is_running(child))
    output = action.declined("Interrupted.")
    assert (output.text, output.status, output.is_error) == ("begun", "Interrupted.", True)


async def test_a_background_child_neither_holds_up_the_call_nor_dies_of_it(kit):
    command = "(until [ -e go ]; do sleep 0.02; done; seq 100000; touch done) & echo started"
    assert (await kit.run("bash", command=command)).text == "started\n"
    kit.file("go")
    await until((kit.folder / "done").exists)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "terminated"])
async def test_commands_do_not_outlive_vera(kit, ending):
    script = (
        "import asyncio, pathlib, sys; from tests.tools.kit import Kit; kit = Kit(pathlib.Path(sys.argv[1]));"
        "kit.permissions.approve_all = True;"
        "asyncio.run(kit.run('bash', command='sleep 60 & echo $! > left'));"
        "asyncio.run(kit.run('bash', command='sleep 60 & echo $! > running; wait'))"
    )
    with subprocess.Popen([sys.executable, "-c", script, kit.root], cwd=Path(__file__).parents[3]) as vera:
        children = [await pid_in(kit.folder / name) for name in ("left", "running")]
        assert all(map(is_running, children))
        os.kill(vera.pid, ending)
    await until(lambda: not any(map(is_running, children)))


async def test_huge_output_keeps_head_tail_and_exit_status_in_bounded_memory(kit):
    tracemalloc.start()
    output = await kit.run("bash", command="seq 1 2000000; echo LAST; exit 3")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output.text.startswith("1\n2\n") and output.spill.tail.endswith("2000000\nLAST\n")
    assert (output.status, output.spill.lines, output.spill.complete) == ("[exit 3]", 2_000_001, True)
    assert Path(output.spill.path).read_text() == "".join(f"{n}\n" for n in range(1, 2_000_001)) + "LAST\n"
    assert peak < 8 * 2**20
    assert all(len(text) <= 8192 for text in kit.progress)


async def test_the_saved_file_stops_at_its_limit(kit, monkeypatch):
    monkeypatch.setattr(capture, "FILE_LIMIT", 2 * 2**20)
    output = await kit.run("bash", command=r"head -c 5000000 /dev/zero | tr '\0' x; printf '\n\033[1mLAST'")
    assert (os.path.getsize(output.spill.path), output.spill.complete, output.spill.lines) == (2 * 2**20, False, 2)
    assert output.spill.tail.endswith("xxx\nLAST")


async def test_head_and_tail_survive_a_disk_that_takes_no_file(kit):
    kit.file("../home", "a file where the folder should be")
    output = await kit.run("bash", command="seq 400000")
    assert output.text.startswith("1\n") and output.spill.tail.endswith("400000\n")
    assert (output.spill.path, output.spill.complete) == ("", False)


async def test_terminal_codes_reach_neither_the_screen_nor_the_model(kit):
    command = r"printf '\033[2J\033[?1049h\033]0;title\007a\033[3'; sleep .2; printf '1mb\n10%%\r100%%\n'; sleep .2"
    assert (await kit.run("bash", command=command)).text == "ab\n100%\n"
    assert "".join(kit.progress) == "ab\n100%\n"


async def test_a_progress_bar_that_never_ends_its_line_leaves_its_last_state(kit):
    assert (await kit.run("bash", command=r"seq 300000 | tr '\n' '\r'")).text == "300000"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "é", "語", "\n", "\r", "\x1b[31m", "\x1b]0;t\x07"])), st.integers(1, 7))
def test_where_output_is_split_makes_no_difference(pieces, size):
    masker = Masker(Settings(Paths.under(Path("unused"))))
    data, captured = "".join(pieces).encode(), capture.Capture(Outputs(Path("unused")), masker)
    for start in range(0, len(data), size):
        captured.feed(data[start : start + size])
        assert set(captured.news()) <= set("aé語\n")
    assert captured.finish().text == clean(data.decode())


async def test_a_command_copied_from_its_trimmed_form_is_not_run(kit):
    output = await kit.run("bash", command="touch half … [trimmed; recall id=7]")
    assert output.is_error and "in full" in output.text and not (kit.folder / "half").exists()


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("(echo failed; exit 1) 2>&1 | tail -5", "[exit 1 in part 1 of the pipeline]"),
        ("true && echo a | (exit 4) | head", "[exit 4 in part 2 of the pipeline]"),
        ("cat missing 2>&1 | head -5", "[exit 1 in part 1 of the pipeline]"),
        ("yes | head -1", ""),
        ("seq 1000000 | grep -q 1 && echo found", ""),
        (f"{sys.executable} -Sc 'while True: print(1)' | head -1", ""),
        (f"{sys.executable} -uSc 'while True: print(1)' 2>&1 | head -1", ""),
        ("false | cat || echo not run; false | cat; true", ""),
        ("echo a | grep b", "[exit 1]"),
        ("echo a | grep b | grep -v c | wc -l", ""),
        ("cd . && diff /dev/null /etc/passwd 2>&1 | tail -1", ""),
        ("echo /dev/null | xargs grep -l b | sort", ""),
        ("ls missing* 2>/dev/null | head", ""),
        ("grep b missing | wc -l", "[exit 2 in part 1 of the pipeline]"),
        ("false 2>/dev/null | grep b | wc -l", "[exit 1 in part 1 of the pipeline]"),
    ],
)
async def test_a_pipeline_fails_with_any_part_that_was_not_merely_cut_short(kit, command, status):
    output = await kit.run("bash", command=command)
    assert (output.status, output.is_error) == (status, bool(status)) and "not run" not in output.text


async def test_commands_run_where_there_is_no_bash(kit, monkeypatch):
    monkeypatch.setenv("PATH", only_programs(kit.root / "tools", "cat"))
    assert (await kit.run("bash", command="echo a | cat")).text == "a\n"


async def test_the_subject_drops_a_leading_change_to_the_project(kit):
    kit.file("sub/a")
    subjects = {f"cd {kit.folder} && ls": "ls", f"cd '{kit.folder}/'&&ls": "ls", "cd sub && ls": "cd sub && ls"}
    assert {command: kit.prepare("bash", command=command).subject for command in subjects} == subjects


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "cd sub; ls", "timeout": 30000, "description": "List", "run_in_background": False}),
        ("bash", {"command": "ls", "workdir": "sub"}),
        ("shell", {"command": ["bash", "-lc", "ls | cat"], "workdir": "sub", "timeout_ms": 5000}),
        ("shell", {"command": ["printf", "%s\n", "a b"]}),
        ("exec_command", {"cmd": "ls sub", "yield_time_ms": 1000}),
        ("run_shell_command", {"command": "ls", "dir_path": "sub", "is_background": False}),
    ],
)
async def test_other_agents_ways_to_call_are_taken_as_meant(kit, tool, arguments):
    kit.file("sub/a b")
    assert (await kit.run(tool, **arguments)).text == "a b\n"


@pytest.mark.parametrize(
    ("arguments", "seconds"),
    [({}, 120), ({"timeout": 9999}, 9999), ({"timeout": 10000}, 10), ({"background": 1}, None)],
)
def test_a_large_timeout_is_in_milliseconds(arguments, seconds):
    assert BashArguments(command="ls", **arguments).seconds == seconds


async def test_an_argument_that_cannot_be_honoured_is_refused(kit):
    assert "no folder missing" in (await kit.run("bash", command="touch x", workdir="missing")).text
    assert 'Unknown argument "env"' in (await kit.run("bash", command="touch x", env={"A": "b"})).text
    assert not (kit.folder / "x").exists()


@pytest.mark.parametrize("form", ["cd sub && apply_patch <<'EOF'\n{}\nEOF\n", ["apply_patch", "{}"]])
async def test_a_patch_given_as_a_command_is_applied_as_a_patch(kit, form):
    kit.file("sub/other")
    patch = "*** Begin Patch\n*** Add File: new.txt\n+it's $new\n*** End Patch"
    if isinstance(form, str):
        output = await kit.run("bash", command=form.format(patch))
    else:
        output = await kit.run("bash", command=[form[0], patch], workdir="sub")
    assert output.effect == "changed" and (kit.folder / "sub/new.txt").read_text() == "it's $new\n"


async def test_a_secret_split_between_writes_is_in_no_result_progress_or_log(kit):
    first, second = "ghp_" + "a1B2c3D4e5F6g7H8i9", "J0k1L2m3N4o5P6q7R8"
    kit.file("parts", f"{first}\n{second}\n")
    command = "echo up; head -1 parts | tr -d '\\n'; sleep .2; tail -1 parts"
    output = await kit.run("bash", command=command)
    await kit.run("bash", command=command, background=True)
    [job] = kit.runner.jobs.all
    await until(lambda: job.status)
    assert output.text == job.log.read_text() == f"up\n{MASK}\n" and "a1B2" not in "".join(kit.progress)


async def test_commands_never_queue_for_a_thread(kit):
    kit.permissions.approve_all, release = False, threading.Event()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    occupied = asyncio.get_running_loop().run_in_executor(None, release.wait, 30)
    try:
        async with asyncio.timeout(20):
            assert (await kit.run("bash", command="echo done", timeout=15)).status == ""
    finally:
        release.set()
        await occupied


async def test_the_users_own_command_runs_in_their_shell_and_outside_the_sandbox(kit, monkeypatch):
    kit.permissions.approve_all = False
    shell = kit.file("../own-shell", '#!/bin/sh\necho own; exec /bin/sh "$@"\n')
    shell.chmod(0o755)
    monkeypatch.setenv("SHELL", str(shell))
    output = await prepare_own_command(kit.workspace, "touch ../made").run(kit.progress.append)
    assert output.text == "own\n" and (kit.root / "made").exists()


_PIECES = ["cd ", "apply_patch ", "<<", "EOF", "kill ", "&&", "| head -", "2>&1", "1", "~", *" \n\r\0'\"\\$#é"]


@given(st.lists(st.sampled_from(_PIECES)).map("".join), st.sampled_from(["", "~\0", "..", "~nobody-at-all"]))
def test_any_command_gets_an_answer(kit, command, workdir):
    assert kit.prepare("bash", command=command, workdir=workdir).perform
    assert status_line(command, 0, ShellReport.read(command.encode()).pipeline, lambda: command)[:5] in ("", "[exit")
