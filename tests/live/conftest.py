import json

import pytest

from tests.live import servers


@pytest.fixture(scope="session")
def llama():
    with servers.llama_server() as url:
        yield url


@pytest.fixture(scope="session")
def ollama():
    with servers.ollama() as url:
        yield url


@pytest.fixture
def use(request, home):
    """Write a config.json for one API of one real server."""

    def use(server, api="openai-chat", **config):
        provider = {"api": api, "base_url": request.getfixturevalue(server)}
        limit = {"context_limit": servers.WINDOW} if server == "ollama" else {}
        base = {"model": f"live/{servers.MODEL}", "providers": {"live": provider}}
        (home / "config.json").write_text(json.dumps(base | limit | config))

    return use
