"""Against real servers. The model is tiny, so these prove the protocol and the counting, never quality."""

import asyncio
import subprocess
import sys

import pytest

from tests.live.servers import MODEL, WINDOW
from vera.agent.session import Session
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.errors import Overflow
from vera.messages.chat import Constraint, ModelInfo, Request, ToolSpec, UserMessage
from vera.messages.entries import AssistantEntry, CompactionEntry, ResultEntry, SpendEntry
from vera.providers.connect import connect
from vera.tui.app import VeraApp

pytestmark = pytest.mark.live

ROUTES = [("llama", "openai-chat"), ("llama", "anthropic"), ("llama", "openai-responses"), ("ollama", "ollama")]
SERVERS = ["llama", "ollama"]
# The model's summary may be refused, so the last read must be left for the fallback to shorten.
EAGER = {"tool_results": {"stub_after_turns": 1, "aging_level": "tight"}, "compaction": {"retained_user_turns": 1}}
TURNS = ["Read the file c.txt", "Read the file d.txt", "Read the file e.txt", "Say OK.", "/compact", "Thank you."]
SAMPLES = {
    "code": "def scale_{0}(values, factor={0}):\n    return [value * factor for value in values if value > {0}]\n\n",
    "json": '{{"id": {0}, "price": {0}7.25, "tags": ["a{0}", "b"], "active": true, "owner": null}},\n',
    "chinese": "第{0}条：长对话中，上下文窗口会逐渐填满，所以需要压缩较早的消息。\n",
}


@pytest.fixture(autouse=True)
def _files(folder):
    for name in "cde":
        (folder / f"{name}.txt").write_text(f"The file {name} holds one plain sentence, said many times over.\n" * 32)


def check_conversation(entries):
    assert any(isinstance(entry, ResultEntry) and "plain sentence" in entry.text for entry in entries)
    methods = [entry.method for entry in entries if isinstance(entry, CompactionEntry)]
    assert "trim" in methods and {"summary", "mechanical"} & set(methods)
    assert any(isinstance(entry, SpendEntry) for entry in entries), "no summary request was answered"
    assert not [entry.text for entry in entries if getattr(entry, "failure", None) == "model"]
    assert entries[-1].outcome == "answered"


@pytest.mark.parametrize(("server", "api"), ROUTES)
async def test_the_window_is_found_and_an_overflow_is_recognised(use, home, stack, server, api):
    use(server, api)
    model = connect(Settings(Paths.under(home)))
    stack.push_async_callback(model.aclose)
    await model.describe()
    assert model.info == ModelInfo(WINDOW, "the server", serial=True, can_constrain=api in ("openai-chat", "ollama"))
    with pytest.raises(Overflow):
        await model.complete(Request("", [], [UserMessage("word " * 2 * WINDOW)]), print)


@pytest.mark.parametrize("server", SERVERS)
async def test_base_url_alone_finds_the_model_and_its_api(request, home, stack, server):
    model = connect(Settings(Paths.under(home), {"base_url": f"{request.getfixturevalue(server)}/v1"}))
    stack.push_async_callback(model.aclose)
    await model.describe()
    assert model.ref.startswith(f"server/{MODEL}")
    assert model.info.window == {"llama": WINDOW, "ollama": 8192}[server]


@pytest.mark.parametrize("server", SERVERS)
async def test_the_server_holds_a_reply_to_the_call_syntax(use, home, stack, server):
    use(server)
    model = connect(Settings(Paths.under(home)))
    stack.push_async_callback(model.aclose)
    parameters = {"type": "object", "properties": {"path": {"enum": ["c.txt"]}}, "required": ["path"]}
    tools = (ToolSpec("look", "Look at a file.", parameters),)
    request = Request("", tools, [UserMessage("Write a poem.")], constraint=Constraint(tools, may_answer=False))
    reply = await model.complete(request, lambda event: None)
    assert [(call.name, call.parsed()) for call in reply.calls] == [("look", {"path": "c.txt"})]


@pytest.mark.parametrize(("server", "api"), ROUTES)
async def test_print_mode_holds_a_conversation(use, open_session, folder, server, api):
    use(server, api, **EAGER)
    for number, text in enumerate(TURNS):
        command = [sys.executable, "-m", "vera", "-p", text, *(["--continue"] if number else [])]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    check_conversation((await open_session(resume=True)).conversation.entries)


@pytest.mark.parametrize("server", SERVERS)
async def test_the_app_holds_a_conversation(use, home, folder, server, monkeypatch):
    use(server, **EAGER)
    session = Session(Settings(Paths.under(home)), folder)
    app = VeraApp(lambda: session)
    monkeypatch.setattr("vera.providers.discovery.USUAL_LOCAL_SERVERS", ())
    async with app.run_test() as pilot, asyncio.timeout(1200):
        for text in TURNS:
            logged = len(session.conversation.entries)
            await pilot.press(*text, "enter")
            while len(session.conversation.entries) == logged or session.activity != "idle":
                await pilot.pause(0.5)
        check_conversation(session.conversation.entries)


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("server", SERVERS)
async def test_the_figure_is_within_five_per_cent_after_the_first_reply(use, open_session, server, kind):
    use(server)
    session = await open_session()
    first, second, third = ("".join(map(SAMPLES[kind].format, range(start, start + 6))) for start in (0, 6, 12))
    errors = []
    for sample in (first, "", second, third):
        logged = len(session.conversation.entries)
        assert await session.send(f"{sample}Say OK.")
        reply = next(entry for entry in session.conversation.entries[logged:] if isinstance(entry, AssistantEntry))
        errors.append(reply.request_tokens / reply.usage.input - 1)
    print(server, kind, *(f"{error:+.1%}" for error in errors))
    assert all(abs(error) <= 0.05 for error in errors[1:])
