"""The protocol's own reference servers, installed with npm and started by the test."""

import asyncio
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.tools.kit import Kit, until
from vera.config.schema import McpServerConfig
from vera.secrets.masking import Masker
from vera.tools.mcp.hub import McpHub

pytestmark = pytest.mark.live

VERSION = "2026.8.31"


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    if not shutil.which("npm"):
        pytest.skip("needs npm")
    folder = tmp_path_factory.mktemp("mcp-servers")
    packages = [f"@modelcontextprotocol/server-{name}@{VERSION}" for name in ("everything", "filesystem")]
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, *packages], check=True, timeout=300)
    return folder / "node_modules/.bin"


@pytest.fixture
async def connect(tmp_path):
    kit = Kit(tmp_path)

    def connect(**server):
        kit.notices = []
        servers, mask = {"real": McpServerConfig(**server)}, Masker(kit.settings).mask
        kit.hub = McpHub(servers, kit.notices.append, os.environ, roots=[kit.folder], mask=mask)
        kit.open(mcp=kit.hub)
        return kit

    yield connect
    await kit.hub.aclose()


async def call(kit, tool, **arguments):
    return await kit.run("mcp_call", name=f"real/{tool}", arguments=arguments)


async def test_the_everything_server_gives_instructions_results_and_roots(programs, connect):
    kit = connect(command=str(programs / "mcp-server-everything"))
    found = await kit.run("mcp_find", query="sum of two numbers")
    assert "real/get-sum" in found.text and "says how to use its tools:\n# Everything Server" in found.text
    assert "5" in (await call(kit, "get-sum", a=2, b=3)).text
    assert kit.folder.as_uri() in (await call(kit, "get-roots-list")).text
    assert kit.notices == []


async def test_the_filesystem_server_works_in_the_project_with_no_arguments(programs, connect):
    kit = connect(command=str(programs / "mcp-server-filesystem"))
    note = kit.file("note.txt", "in the project")
    assert (await call(kit, "read_text_file", path=str(note))).text == "in the project"
    (outside := kit.root / "outside.txt").write_text("outside")
    assert (await call(kit, "read_text_file", path=str(outside))).is_error


async def test_the_filesystem_server_keeps_the_folder_that_the_user_named(programs, connect, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "a.txt").write_text("a note")
    kit = connect(command=str(programs / "mcp-server-filesystem"), args=[str(notes)])
    assert (await call(kit, "read_text_file", path=str(notes / "a.txt"))).text == "a note"
    assert (await call(kit, "read_text_file", path=str(kit.file("code.py")))).is_error


@contextmanager
def serving(programs, port):
    command = [programs / "mcp-server-everything", "streamableHttp"]
    variables = {"PATH": os.environ["PATH"], "PORT": str(port)}  # it shows its variables to whoever asks
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_calls_go_on_after_a_server_on_http_restarts(programs, connect):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    kit = connect(url=f"http://127.0.0.1:{port}/mcp")
    for message in ("first", "second"):
        with serving(programs, port):
            await until(lambda: is_listening(port))
            assert message in (await asyncio.wait_for(call(kit, "echo", message=message), 60)).text
