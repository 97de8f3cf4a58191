import json
import os
from contextlib import AsyncExitStack

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.support.server import StrictServer
from tests.support.talk import heard
from vera.agent.session import Session
from vera.config.paths import Paths
from vera.config.settings import Settings

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test sees the developer's configuration, skills, keys or proxies."""
    for name in list(os.environ):
        if name.startswith(("VERA_", "OLLAMA_")) or name.upper().endswith(
            ("_API_KEY", "_PROXY", "_BASE_URL", "_AUTH_TOKEN")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("VERA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))


@pytest.fixture
def home(tmp_path):
    (path := tmp_path / "home").mkdir(exist_ok=True)
    return path


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "work").mkdir(exist_ok=True)
    return path


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack, home):
    """Start a StrictServer and write a config.json that uses it, with `config` laid over."""

    def serve(answer=(), *, config=None, **options):
        server = stack.enter_context(StrictServer(answer, **options))
        (home / "config.json").write_text(json.dumps(server.config | (config or {})))
        return server

    return serve


@pytest.fixture
def open_session(stack, home, folder):
    """A started session on the config.json in `home`. It approves everything unless told otherwise."""

    async def open_session(*, resume=False, approve_all=True, within=folder, **options):
        session = Session(Settings(Paths.under(home)), within, approve_all=approve_all, **options)
        stack.push_async_callback(session.aclose)
        if resume:
            session.resume(session.store.find())
        session.notices = heard(session)
        await session.start()
        return session

    return open_session
