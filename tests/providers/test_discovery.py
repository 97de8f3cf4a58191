import json
import socket

import pytest

from tests.support.server import Canned
from vera.errors import ConfigError
from vera.providers import endpoints
from vera.providers.discovery import LocalServer, Offer, Problem, add_endpoint, discover


async def found(settings, *local_servers):
    answers = [answer async for answer in discover(settings, local_servers)]
    offers = {offer.ref: offer for answer in answers if isinstance(answer, list) for offer in answer}
    return offers, [answer for answer in answers if isinstance(answer, Problem)]


async def test_local_servers_are_offered_with_their_windows_and_no_model_is_called(start, configure):
    vllm, ollama = start(window=4096, models=("coder", "text-embedding")), start(api="ollama")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        absent = LocalServer("absent", f"http://127.0.0.1:{unused.getsockname()[1]}")
        servers = LocalServer("vllm", vllm.url), LocalServer("ollama", ollama.url, "ollama"), absent
        offers, problems = await found(configure(), *servers)
    assert {ref: offer.window for ref, offer in offers.items()} == {"vllm/coder": 4096, "ollama/mock": 32_768}
    assert offers["vllm/coder"].provider.base_url == vllm.url
    assert not (problems or vllm.requests or ollama.requests)


async def test_a_hosted_provider_is_asked_only_once_its_key_variable_is_set(start, configure, monkeypatch):
    server = start(api="anthropic", window=4096)
    for table in (endpoints.HOSTED, endpoints.BUILT_IN):
        monkeypatch.setitem(table, "anthropic", ("anthropic", server.url))
    assert await found(configure()) == ({}, [])
    assert not server.visits
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-key")
    assert await found(configure()) == ({"anthropic/mock": Offer("anthropic/mock", 4096, "ANTHROPIC_API_KEY")}, [])


async def test_a_configured_provider_that_fails_is_reported_beside_those_that_answer(start, configure):
    good, bad = start(), start(pages={"/v1/models": Canned("Who are you?", status=401)})
    settings = configure({"providers": {"good": good.provider, "bad": bad.provider}})
    offers, [problem] = await found(settings, LocalServer("llamacpp", good.url))
    assert list(offers) == ["good/mock"] and offers["good/mock"].provider is None
    assert problem.provider == "bad" and "wants a key" in problem.text


async def test_an_added_key_is_private_apart_from_the_configuration_and_used(start, configure, attach):
    server, settings = start(["Hello."]), configure({"theme": "light"})
    add_endpoint(settings, "work", server.url, "openai-chat", " sk-key\n")
    assert json.loads(settings.paths.config.read_text()) == {"theme": "light", "providers": {"work": server.provider}}
    assert settings.paths.keys.stat().st_mode & 0o777 == 0o600
    await attach(server, settings, "work/mock").ask()
    assert server.requests[0].headers["authorization"] == "Bearer sk-key"


@pytest.mark.parametrize(
    ("name", "url", "api", "key", "message"),
    [
        ("a/b", "http://127.0.0.1:1", "ollama", "", "one word"),
        ("work", "127.0.0.1:1", "ollama", "key", "http://"),
        ("work", "http://", "ollama", "key", "address"),
        ("work", "http://127.0.0.1:1", "grpc", "key", "openai-chat"),
        ("work", "http://127.0.0.1:1", "ollama", "two words", "stray character"),
    ],
)
def test_a_bad_endpoint_saves_nothing(configure, name, url, api, key, message):
    settings = configure()
    with pytest.raises(ConfigError, match=message):
        add_endpoint(settings, name, url, api, key)
    assert not settings.config.providers and not settings.paths.keys.exists()
