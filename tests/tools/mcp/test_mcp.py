import asyncio
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tools.kit import is_running, pid_in, until
from tests.tools.mcp.session_server import SessionServer
from vera.config.keys import variables_without_keys
from vera.config.schema import McpServerConfig
from vera.secrets.masking import MASK, Masker
from vera.tools.action import ToolError
from vera.tools.mcp import connection
from vera.tools.mcp import server as mcp_server
from vera.tools.mcp.hub import McpHub

SCRIPT = str(Path(__file__).with_name("sample_server.py"))
SAMPLE = {"command": sys.executable, "args": [SCRIPT]}


@pytest.fixture
async def connect(kit):
    """Starts a hub for the toolbox, and gives the list that its notices go to."""
    hubs = []

    def connect(**servers):
        notices = []
        kit.settings.add_servers({name: McpServerConfig(**config) for name, config in servers.items()})
        configs, variables = kit.settings.config.mcp_servers, variables_without_keys(kit.settings.config)
        hubs.append(McpHub(configs, notices.append, variables, roots=[kit.folder], mask=Masker(kit.settings).mask))
        hubs[-1].start()
        kit.open(mcp=hubs[-1])
        kit.hub = hubs[-1]
        return notices

    yield connect
    for hub in hubs:
        await hub.aclose()


@pytest.fixture
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        server = subprocess.Popen([sys.executable, SCRIPT, str(descriptor)], pass_fds=[descriptor])
        server.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    with server:
        yield server
        server.kill()


def stuck(kit):
    return {"command": "sh", "args": ["-c", "echo $$ > pid; exec sleep 60"], "cwd": str(kit.folder)}


async def test_without_servers_there_are_no_mcp_tools(kit, connect):
    connect(off=SAMPLE | {"disabled": True})
    assert not [spec for spec in kit.toolbox.specs if spec.name.startswith("mcp")]


async def test_definitions_come_only_when_asked_for(kit, connect):
    connect(sample=SAMPLE)
    specs = repr(kit.toolbox.specs)
    assert "sample" in specs and "report" not in specs
    assert kit.prepare("mcp_find", query="sum").approval is None
    found = await kit.run("mcp_find", query="sum numbers")
    assert found.text.startswith("sample/add: Sum two numbers.\narguments: {") and found.subject == "sample"
    assert found.server == "sample" and found.text.endswith("Add before you report.")
    several = (await kit.run("mcp_find", query="region 17 sales")).text
    assert several.startswith("sample/report_17:") and several.count("arguments:") == 5
    assert (await kit.run("mcp_find", query="report_17")).text.count("arguments:") == 1
    for listing in (await kit.run("mcp_find"), await kit.run("mcp_find", query="zebra")):
        assert "report_199" in listing.text and "arguments:" not in listing.text
    assert repr(kit.toolbox.specs) == specs


async def test_calls_over_stdio(kit, connect, monkeypatch, capfd):
    monkeypatch.setenv("PROVIDER_KEY", "secret")
    monkeypatch.setenv("SOURCE", "expanded")
    notices = connect(sample=SAMPLE | {"env": {"GIVEN": "${SOURCE}/${ABSENT:-default}"}})

    async def call(tool, **arguments):
        return await kit.run("mcp_call", name=f"sample/{tool}", arguments=arguments)

    added = await call("add", a=2, b=3)
    assert (added.text, added.subject, added.effect, added.server) == ("5", "sample/add", "other", "sample")
    assert (await call("variable", name="PROVIDER_KEY")).text == "unset"
    assert (await call("variable", name="GIVEN")).text == "expanded/default"
    assert Path((await call("flood")).spill.path).read_text() == "line\n" * 300_000
    assert (await call("snapshot")).images[0].width == 4
    assert "Did you mean sample/add?" in (await call("ad")).text
    incomplete = await call("add", a=1)
    assert incomplete.is_error and '"required":["a","b"]' in incomplete.text

    hanging = asyncio.create_task(call("hang"))
    await until(lambda: kit.progress == ["waiting\n"])
    hanging.cancel()
    monkeypatch.setattr(mcp_server, "CALL_SECONDS", 0.5)
    assert "did not answer" in (await call("hang")).text
    monkeypatch.undo()
    assert (await call("add", a=1, b=1)).text == "2"
    assert notices == [] and capfd.readouterr() == ("", "")


async def test_a_call_asks_and_always_covers_that_one_tool(kit, connect):
    connect(sample=stuck(kit))
    action = kit.prepare("mcp_call", name="sample/add", arguments='{"a": 1}')
    assert (action.approval.title, action.approval.detail) == ("Call sample/add", '{\n  "a": 1\n}')
    assert action.may_change_any_file
    kit.permissions.grant(action)
    assert kit.prepare("mcp_call", name="sample/add", arguments={"a": 2}).approval is None
    assert kit.prepare("mcp_call", name="sample/die").approval


async def test_a_server_that_is_missing_or_dies_gives_one_notice_each(kit, connect):
    notices = connect(absent={"command": "no-such-program"}, sample=SAMPLE)
    listing = await kit.run("mcp_find")
    assert "sample: add" in listing.text and "absent is not available" in listing.text
    for tool in ("die", "add"):
        output = await kit.run("mcp_call", name=f"sample/{tool}")
        assert output.is_error and "sample is not available" in output.text
    with pytest.raises(ToolError, match="no-such-program"):
        await kit.hub.servers[0].reconnect()
    assert len(notices) == 2 and "no-such-program" in notices[0] and "sample" in notices[1]
    assert [server.state for server in kit.hub.servers] == ["failed", "failed"]
    await kit.hub.servers[1].reconnect()
    assert (await kit.run("mcp_call", name="sample/add", arguments={"a": 1, "b": 2})).text == "3"


async def test_a_server_that_dies_while_idle_is_reported(kit, connect):
    launch = ["-c", 'echo $$ > pid; exec "$@" 2>/dev/null', "sh", sys.executable, SCRIPT]
    notices = connect(sample={"command": "sh", "args": launch, "cwd": str(kit.folder)})
    assert not (await kit.run("mcp_find")).is_error and notices == []
    os.kill(await pid_in(kit.folder / "pid"), signal.SIGKILL)
    await until(lambda: notices)
    assert (await kit.run("mcp_find")).is_error and len(notices) == 1


async def test_a_server_that_hangs_gives_one_notice_and_is_ended(kit, connect, monkeypatch):
    monkeypatch.setattr(connection, "START_SECONDS", 0.5)
    notices = connect(stuck=stuck(kit))
    assert "did not answer" in (await kit.run("mcp_find")).text
    server = await pid_in(kit.folder / "pid")
    await until(lambda: not is_running(server))
    assert len(notices) == 1


async def test_closing_ends_a_server_that_is_still_starting(kit, connect):
    notices = connect(stuck=stuck(kit))
    server = await pid_in(kit.folder / "pid")
    await kit.hub.aclose()
    await until(lambda: not is_running(server))
    assert notices == []


async def test_a_notice_never_holds_a_servers_key(kit, connect):
    leaky = {"command": "sh", "args": ["-c", 'echo "bad key $KEY" >&2'], "env": {"KEY": "sk-very-secret"}}
    notices = connect(leaky=leaky, unset={"command": "${NO_SUCH_VARIABLE}"})
    assert (await kit.run("mcp_find")).is_error
    assert f"bad key {MASK}" in min(notices) and "NO_SUCH_VARIABLE is not set" in max(notices)


async def test_calls_over_http_until_the_server_dies(kit, connect, http_server, monkeypatch):
    monkeypatch.setenv("TOKEN", "right-token")
    notices = connect(
        web={"url": http_server.url, "headers": {"Authorization": "Bearer ${TOKEN}"}},
        wrong={"url": http_server.url, "headers": {"Authorization": "Bearer wrong-token"}},
    )
    assert (await kit.run("mcp_call", name="web/add", arguments={"a": 2, "b": 2})).text == "4"
    assert "HTTP 401" in (await kit.run("mcp_call", name="wrong/add")).text
    assert "SERVER/TOOL" in (await kit.run("mcp_call", name="add")).text
    http_server.kill()
    http_server.wait()
    assert "web is not available" in (await kit.run("mcp_call", name="web/add")).text
    assert len(notices) == 2


@pytest.fixture
def sessions():
    with SessionServer() as server:
        yield server


async def echo(kit):
    return await kit.run("mcp_call", name="web/echo", arguments={"text": "hello"})


@pytest.mark.parametrize(("status", "before"), [(404, "tools/list"), (404, "tools/call"), (400, "tools/list")])
async def test_a_forgotten_session_is_begun_again_and_the_call_runs_once(kit, connect, sessions, status, before):
    notices = connect(web={"url": sessions.url})
    assert (await echo(kit)).text == "hello"
    sessions.unknown_status, sessions.forget_before = status, before
    assert (await echo(kit)).text == "hello"
    assert (sessions.begun, sessions.calls, notices) == (2, 2, [])


async def test_a_server_that_forgets_every_session_is_an_error_not_a_loop(kit, connect, sessions):
    connect(web={"url": sessions.url})
    sessions.always_forgets = True
    assert (await echo(kit)).is_error and sessions.begun == 2


async def test_a_server_on_the_network_is_used_again_once_it_is_back(kit, connect, sessions):
    notices = connect(web={"url": sessions.url})
    await echo(kit)
    sessions.is_down = True
    assert (await echo(kit)).is_error and (await echo(kit)).is_error
    sessions.is_down = False
    assert (await echo(kit)).text == "hello" and len(notices) == 1


async def test_a_server_on_this_machine_is_not_reached_through_a_proxy(kit, connect, sessions, monkeypatch):
    with SessionServer() as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/mcp"))
        connect(web={"url": sessions.url, "headers": {"Authorization": "Bearer private"}})
        assert (await echo(kit)).text == "hello"
        assert (sessions.begun, proxy.begun) == (1, 0)


async def test_the_project_is_the_root_unless_the_arguments_name_a_folder(kit, connect):
    script = str(Path(__file__).with_name("roots_server.py"))
    command = {"command": sys.executable, "cwd": str(kit.root)}
    connect(free=command | {"args": [script]}, chosen=command | {"args": [script, "./project"]})
    assert (await kit.run("mcp_call", name="free/roots")).text == kit.folder.as_uri()
    assert (await kit.run("mcp_call", name="chosen/roots")).text == "none offered"
