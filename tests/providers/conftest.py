import itertools
import json

import pytest

from tests.providers.kit import QUICK, Link
from tests.support.server import APIS, StrictServer
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.providers.connect import connect


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def configure(tmp_path):
    """Write a config.json into a home of its own, and load it."""
    homes = (tmp_path / f"home{number}" for number in itertools.count())

    def load(config=None, **flags):
        home = next(homes)
        home.mkdir()
        (home / "config.json").write_text(json.dumps(config or {}))
        return Settings(Paths.under(home), flags, use_variables=False)

    return load


@pytest.fixture
def start(stack):
    return lambda *answer, **options: stack.enter_context(StrictServer(*answer, **options))


@pytest.fixture
def attach(stack):
    def to(server, settings, ref=None, timeouts=QUICK):
        model = connect(settings, ref, timeouts)
        stack.push_async_callback(model.aclose)
        return Link(server, model, settings)

    return to


@pytest.fixture
def linked(start, configure, attach):
    """A server, and a model connected to it under the provider name `name`."""

    def link(answer=(), *, name="test", config=None, provider=None, timeouts=QUICK, **options):
        server = start(answer, **options)
        base = {"model": f"{name}/{server.models[0]}", "providers": {name: server.provider | (provider or {})}}
        return attach(server, configure(base | (config or {})), timeouts=timeouts)

    return link
