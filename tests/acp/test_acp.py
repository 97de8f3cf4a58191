import asyncio
import base64
import io
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from acp import RequestError, schema
from PIL import Image

from tests.support.process import finish, start, vera
from tests.support.server import Canned
from tests.support.talk import read, run, talker, write
from tests.tools.kit import is_running, pid_in, until


async def test_a_turn_streams_asks_and_shows_its_diff(serve, open_editor, folder):
    (folder / "a.py").write_text("x = 1\n")
    edit = Canned("Editing.", [("edit", {"path": "a.py", "old": "1", "new": "2"})], reasoning="Hmm.")
    serve([read("a.py"), edit, write("AGENTS.md"), " Done.", write("AGENTS.md")])
    editor = await open_editor()
    editor.answers += "allow_always", "reject_once", None
    session = await editor.new(folder)
    assert await editor.say(session, "go") == "end_turn" and (folder / "a.py").read_text() == "x = 2\n"
    assert editor.text().startswith("Editing. Done.") and editor.text("agent_thought_chunk") == "Hmm."
    calls = editor.of_kind("tool_call")
    assert [call.kind for call in calls] == ["read", "edit", "edit"]
    question = editor.questions[0][0]
    assert question.tool_call_id == calls[1].tool_call_id
    ended = [update for update in editor.of_kind("tool_call_update") if update.status in ("completed", "failed")]
    assert [update.status for update in ended] == ["completed", "completed", "failed"]
    for (diff,) in (question.content, ended[1].content):
        assert (diff.path, diff.old_text, diff.new_text) == (str(folder / "a.py"), "x = 1\n", "x = 2\n")
    assert ended[0].locations[0].path == ended[1].locations[0].path == str(folder / "a.py")
    assert editor.of_kind("current_mode_update")[-1].current_mode_id == "edits"
    assert editor.of_kind("usage_update")
    assert all(500 < usage.used < usage.size == 128 * 1024 for usage in editor.of_kind("usage_update"))
    assert await editor.say(session, "again") == "cancelled" and not (folder / "AGENTS.md").exists()


async def test_sessions_in_two_folders_run_at_once_and_cancel_apart(serve, open_editor, folder, tmp_path):
    (other := tmp_path / "other").mkdir()

    def answer(seen):
        if seen.last.text == "wait":
            return Canned(hold=threading.Event())
        return run("pwd") if seen.last.text == "where" else seen.last.text

    server = serve(answer)
    editor = await open_editor("--yes", "--max-steps", "2")
    first, second = await editor.new(folder), await editor.new(other)
    waiting = asyncio.create_task(editor.say(first, "wait"))
    await until(lambda: server.requests)
    with pytest.raises(RequestError, match="session/cancel"):
        await editor.say(first, "more")
    assert await editor.say(second, "where") == "end_turn" and str(other) in editor.text(session=second)
    await editor.agent.cancel(session_id=first)
    assert await waiting == "cancelled" and await editor.say(first, "hi") == "end_turn"
    server.answer = lambda seen: read(f"{seen.tokens}")
    assert await editor.say(first, "loop") == "max_turn_requests"


async def test_a_conversation_moves_between_terminal_and_editor(serve, open_editor, folder):
    server = serve([read("nope"), "First answer.", "Second answer.", "Third answer.", "Fourth answer."])
    vera(folder, "-p", "from the terminal")
    editor = await open_editor()
    (listed,) = (await editor.agent.list_sessions(cwd=str(folder))).sessions
    assert (listed.title, listed.cwd) == ("from the terminal", str(folder))
    await editor.agent.load_session(cwd=str(folder), session_id=listed.session_id, mcp_servers=[])
    await until(lambda: editor.text() == "First answer.")
    assert editor.text("user_message_chunk") == "from the terminal" and len(editor.of_kind("tool_call")) == 1
    await editor.say(listed.session_id, "from the editor")
    await editor.agent.close_session(session_id=listed.session_id)
    assert vera(folder, "--resume", listed.session_id, "-p", "back")[:2] == (0, "Third answer.\n")
    editor.updates.clear()
    await editor.agent.resume_session(cwd=str(folder), session_id=listed.session_id)
    await editor.say(listed.session_id, "and again")
    assert editor.text() == "Fourth answer." and "from the editor" in server.requests[-1].text


async def test_commands_options_and_receipts(serve, open_editor, folder):
    (folder / ".agents/commands").mkdir(parents=True)
    (folder / ".agents/commands/greet.md").write_text("Greet $ARGUMENTS")
    server = serve(talker(), models=("mock", "other"))
    understood = schema.ClientSessionCapabilities(compaction=schema.CompactionCapabilities())
    editor = await open_editor(capabilities=schema.ClientCapabilities(session=understood))
    session = await editor.new(folder)
    for text in ("one", "two", "three", "/greet Ann", "/compact", "/context"):
        assert await editor.say(session, text) == "end_turn"
    assert server.requests[3].last.text == "Greet Ann" and "Tool definitions" in editor.text()
    assert "SUMMARY" in editor.of_kind("compaction_update")[0].summary[0].text
    names = {command.name for command in editor.of_kind("available_commands_update")[-1].available_commands}
    assert {"compact", "context", "greet"} <= names and "quit" not in names
    assert [one.value for one in editor.of_kind("config_option_update")[-1].config_options[1].options] == [
        "test/mock",
        "test/other",
    ]
    await editor.agent.set_config_option(session_id=session, config_id="model", value="test/other")
    chosen = await editor.agent.set_config_option(session_id=session, config_id="mode", value="plan")
    assert [option.current_value for option in chosen.config_options] == ["plan", "test/other"]
    await editor.say(session, "plan it")
    assert server.requests[-1].body["model"] == "other" and "Plan mode" in server.requests[-1].text


async def test_images_files_and_the_editors_mcp_servers_reach_the_model(serve, open_editor, folder):
    (folder / "linked file.txt").write_text("one\nLINKED\nthree\n")
    (folder / "pasted").write_text("NOT ATTACHED")
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "png")
    server = serve([Canned(calls=[("mcp_find", {})]), "Seen."])
    script = Path(__file__).parents[1] / "tools/mcp/sample_server.py"
    editor = await open_editor()
    sample = schema.McpServerStdio(name="sample", command=sys.executable, args=[str(script)], env=[])
    await editor.say(
        await editor.new(folder, [sample]),
        "See @pasted and",
        schema.ResourceContentBlock(name="linked", uri=(folder / "linked file.txt").as_uri() + "#L2:2"),
        schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri="untitled:1", text="UNSAVED")),
        schema.ImageContentBlock(data=base64.b64encode(picture.getvalue()).decode(), mime_type="image/png"),
    )
    message = server.requests[0].last
    assert "LINKED" in message.text and "UNSAVED" in message.text and len(message.images) == 1
    assert "three" not in message.text and "NOT ATTACHED" not in message.text
    assert "sample: " in server.requests[1].last.text


async def test_each_error_says_what_to_do(serve, open_editor, open_session, folder):
    editor = await open_editor()
    with pytest.raises(RequestError, match="No model is set up"):
        await editor.say(await editor.new(folder), "hi")
    serve(["Hello.", Canned("Incorrect API key", status=401)])
    await (elsewhere := await open_session()).send("hi")
    session, cwd = await editor.new(folder), str(folder)
    for advice, request in {
        "session/new": lambda: editor.say("nope", "hi"),
        "session/list": lambda: editor.agent.load_session(cwd=cwd, session_id="../..", mcp_servers=[]),
        "Close it there": lambda: editor.agent.resume_session(cwd=cwd, session_id=elsewhere.conversation.id),
        "absolute path": lambda: editor.new("relative"),
        "ask, edits, plan": lambda: editor.agent.set_session_mode(session_id=session, mode_id="yes"),
        "own screen": lambda: editor.say(session, "/new"),
        "no audio": lambda: editor.say(session, schema.AudioContentBlock(data="", mime_type="audio/wav")),
        "absolute/path": lambda: editor.say(session, schema.ResourceContentBlock(name="x", uri="file://[x/a")),
        "key": lambda: editor.say(session, "hi"),
    }.items():
        with pytest.raises(RequestError, match=advice):
            await request()


async def test_bad_lines_get_errors_and_a_vanished_editor_leaves_no_child(serve, folder):
    server = serve([run("sleep 60 & echo $! > pid; wait"), "Hello."])
    process = start(folder, "--acp", "--yes", stdin=subprocess.PIPE)

    def send(line):
        print(line if isinstance(line, str) else json.dumps({"jsonrpc": "2.0", "id": 1, **line}), file=process.stdin)
        process.stdin.flush()

    def answer(line):
        send(line)
        return next(message for message in map(json.loads, process.stdout) if "method" not in message)

    assert answer("{not json")["error"]["code"] == -32700
    assert answer({"method": "session/new", "params": {}})["error"]["code"] == -32602
    assert answer({"method": "fly"})["error"]["code"] == -32601
    session = answer({"method": "session/new", "params": {"cwd": str(folder), "mcpServers": []}})["result"]["sessionId"]
    send({"method": "session/prompt", "params": {"sessionId": session, "prompt": [{"type": "text", "text": "go"}]}})
    child = await pid_in(folder / "pid")
    status, out, _ = finish(process, "")
    assert status == 0 and all(json.loads(line)["jsonrpc"] for line in out.splitlines())
    await until(lambda: not is_running(child))
    assert vera(folder, "-c", "-p", "hi")[:2] == (0, "Hello.\n") and "interrupted" in server.requests[-1].text
