import json
import os
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.process import finish, start, vera
from tests.support.server import Canned
from tests.support.talk import summaries, talker, write


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def is_running(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout[:1] not in ("", "Z")


def test_the_answer_alone_is_on_stdout_and_free_of_terminal_codes(serve, folder):
    server = serve([Canned("Looking.", [("glob", {"pattern": "*"})]), "Hello \x1b[2Jthere."])
    assert finish(start(folder, "-p", "hi", stdin=subprocess.PIPE), "PIPED") == (0, "Hello there.\n", "")
    assert "PIPED" in server.requests[0].last.text


def test_jsonl_gives_every_entry(serve, folder):
    serve([Canned(calls=[("glob", {"pattern": "*"})]), "Hello."])
    _, out, _ = vera(folder, "-p", "hi", "--output-format", "jsonl")
    assert [json.loads(line)["type"] for line in out.splitlines()] == [
        "user",
        "assistant",
        "result",
        "assistant",
        "turn_end",
    ]


def test_continue_and_a_preview_that_applies_nothing(serve, folder):
    server = serve(talker())
    for flags in ([], ["-c"], ["--continue"], ["-c"]):
        vera(folder, *flags, "-p", "more")
    status, out, _ = vera(folder, "-c", "-p", "/compact --preview")
    assert status == 0 and "SUMMARY" in out and "→" in out
    vera(folder, "--resume", vera(folder, "-p", "/resume")[1].split()[0], "-p", "more")
    assert len(server.requests[-1].messages) == 9 and len(summaries(server)) == 1


def test_without_yes_a_command_is_refused_and_the_model_told_why(serve, folder):
    server = serve([Canned(calls=[("bash", {"command": "echo hi > note.txt"})]), "Done."] * 2)
    vera(folder, "-p", "go")
    assert "--yes" in server.requests[-1].last.text and not (folder / "note.txt").exists()
    vera(folder, "--yes", "-p", "go")
    assert (folder / "note.txt").read_text() == "hi\n"


def test_flags_beat_variables_which_beat_the_file(serve, folder, monkeypatch):
    serve(config={"context_limit": "32k"})
    monkeypatch.setenv("VERA_CONTEXT_LIMIT", "16k")
    assert "of 16,384" in vera(folder, "-p", "/context")[1]
    assert "of 8,192" in vera(folder, "--context-limit", "8,192", "-p", "/status")[1]


def test_the_example_configuration_loads(home, folder):
    example = json.loads((Path(__file__).parents[1] / "config.json.example").read_text())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        example["providers"]["local"]["base_url"] = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        (home / "config.json").write_text(json.dumps(example))
        status, out, _ = vera(folder, "-p", "/status")
    assert status == 0 and "of 32,768 tokens" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "hi"], "No model"),
        (["-p", "hi", "--context-limit", "lots"], "8k"),
        (["-p", "hi", "--model", "nowhere/x"], "Unknown provider"),
        (["-c", "-p", "hi"], "no conversation"),
        (["-p", "/compact --threshold 20"], "50 to 95"),
        ([], "needs a terminal"),
        (["-p"], "needs a message"),
        (["-p", "hi", "--max-steps", "0"], "positive whole number"),
        (["-p", "hi", "--max-cost", "nan"], "positive number"),
        (["--acp"], "for an editor"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(folder, arguments, cause):
    status, out, err = vera(folder, *arguments)
    assert (status, out) == (2, "") and cause in err


def test_a_wrong_key_fails_the_turn_and_the_message_is_kept(serve, folder):
    server = serve([Canned("Incorrect API key provided", status=401), "Hello."])
    status, out, err = vera(folder, "-p", "first try")
    assert (status, out) == (1, "") and "key" in err
    assert vera(folder, "-c", "-p", "again")[0] == 0 and "first try" in server.requests[-1].text


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_child_and_a_conversation_that_goes_on(serve, folder, number, status):
    server = serve([Canned(calls=[("bash", {"command": "sleep 60 & sleep 0.2; echo $! > pid; wait"})]), "Hello."])
    process = start(folder, "--yes", "-p", "go")
    child = wait_until(lambda: (folder / "pid").exists() and (folder / "pid").read_text().strip())
    process.send_signal(number)
    assert finish(process)[0] == status
    assert vera(folder, "-c", "-p", "hi")[:2] == (0, "Hello.\n") and not server.invalid
    wait_until(lambda: not is_running(child))


def test_a_closed_stdout_is_reported(serve, folder):
    serve(["Hello."])
    reading, writing = os.pipe()
    os.close(reading)
    status, _, err = vera(folder, "-p", "hi", stdout=writing)
    os.close(writing)
    assert status == 1 and err == "vera: Could not write to stdout: Broken pipe. The conversation is saved.\n"


def test_a_full_disk_is_reported_and_spoils_nothing(serve, folder):
    server = serve([Canned(calls=[("bash", {"command": "seq 5000"})]), "Hello."])
    status, _, err = vera(
        folder, "--yes", "-p", "go", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
    )
    assert status == 1 and "Could not save the conversation" in err
    assert vera(folder, "-c", "-p", "hi")[:2] == (0, "Hello.\n") and not server.invalid


def test_a_home_that_cannot_be_written_is_reported(serve, folder, home):
    server = serve(["Hello."])
    (home / "conversations").write_text("a file, so that not even root can write below it")
    status, _, err = vera(folder, "-p", "hi")
    assert status == 1 and "Could not save the conversation" in err and not server.requests


def test_a_short_turn_loads_neither_the_screen_nor_the_token_table(serve, folder):
    serve(["Hello."])
    _, _, imports = vera(folder, "-p", "hi", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "httpx" in imports and not any(heavy in imports for heavy in ("textual", "tiktoken", "PIL", "genai_prices"))


def test_piped_text_alone_is_the_message_and_attaches_nothing(serve, folder):
    server = serve(["Hello."])
    (folder / "notes").write_text("PRIVATE")
    assert finish(start(folder, "-p", stdin=subprocess.PIPE), "hi @notes\n")[:2] == (0, "Hello.\n")
    assert server.requests[0].last.text == "hi @notes"


def test_the_message_may_come_after_other_flags(serve, folder):
    server = serve(["Hello."])
    assert vera(folder, "-p", "--yes", "hi")[0] == 0 and server.requests[0].last.text == "hi"


def test_a_silent_stdin_is_named_while_it_is_waited_for(serve, folder):
    serve(["Hello."])
    process = start(folder, "-p", "hi", stdin=subprocess.PIPE)
    assert "Waiting for piped input" in process.stderr.readline()
    assert finish(process, "")[:2] == (0, "Hello.\n")


def test_each_refusal_is_named_and_each_change_counted(serve, folder):
    serve([write("a.txt", "b.txt"), "Done."] * 2)
    _, _, err = vera(folder, "-p", "go")
    assert [("a.txt" in line, "b.txt" in line) for line in err.splitlines()] == [(True, False), (False, True)]
    assert "2 files changed, +2 −0" in vera(folder, "--mode", "edits", "-p", "go")[2]


def test_no_answer_is_a_failure(serve, folder):
    serve(["", ""])
    assert vera(folder, "-p", "hi")[:2] == (1, "")


def test_a_latin_1_terminal_gets_the_answer(serve, folder):
    serve(["Fini ✓ é"])
    variables = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert vera(folder, "-p", "hi", env=variables, encoding="latin-1")[:2] == (0, "Fini ? é\n")
