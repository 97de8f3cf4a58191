"""Choosing the server, and keeping each key to its own."""

import traceback

import pytest

from tests.support.server import Canned
from vera.config.keys import secret_variables, secrets
from vera.errors import ConfigError, ModelError
from vera.providers.connect import connect
from vera.providers.discovery import add_endpoint

KEY = "sk-very-secret-key"
KEYED = {"api_key_env": "TEST_KEY"}


def leaked(server):
    return any(KEY in str(headers) for _, headers in server.visits)


def test_no_model_is_none_and_a_built_in_provider_needs_no_configuration(configure):
    assert connect(configure()) is None
    assert connect(configure(model="openrouter/qwen/qwen3")).ref == "openrouter/qwen/qwen3"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model": "antropic/claude"}, 'Did you mean "anthropic"'),
        ({"model": "claude"}, "PROVIDER/NAME"),
        ({"base_url": "http://"}, "address is not valid"),
        ({"base_url": "http://localhost:port"}, "address is not valid"),
    ],
)
def test_a_bad_model_or_address_is_explained(configure, flags, message):
    with pytest.raises(ConfigError, match=message):
        connect(configure(**flags))


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
@pytest.mark.parametrize("api", ["openai-chat", "ollama"])
async def test_base_url_alone_uses_the_first_model_listed(start, configure, attach, api, path):
    server = start(["Hello."], api=api, models=("first", "second"))
    link = attach(server, configure({"model": "anthropic/claude"}, base_url=server.origin + path))
    await link.ask()
    assert (link.body["model"], link.model.ref) == ("first", "server/first")


@pytest.mark.parametrize(
    ("given", "sent"), [("b", "b"), ("local/b", "b"), ("openai/b", "b"), ("Qwen/Qwen3", "Qwen/Qwen3"), ("c", "c")]
)
async def test_base_url_takes_a_name_with_or_without_a_provider(start, configure, attach, given, sent):
    server = start(["Hello."], models=("a", "b", "Qwen/Qwen3"))
    link = attach(server, configure(base_url=server.url, model=given))
    await link.ask()
    assert link.body["model"] == sent


async def test_a_pasted_key_is_tidied_and_sent_in_the_apis_header(linked, api, monkeypatch):
    monkeypatch.setenv("TEST_KEY", f'"{KEY}"\n')
    link = linked(["Hello."], api=api, provider=KEYED)
    await link.ask()
    name, value = ("x-api-key", KEY) if api == "anthropic" else ("authorization", f"Bearer {KEY}")
    assert link.server.requests[0].headers[name] == value


@pytest.mark.parametrize("key", ["", f"{KEY}\nmore", f"{KEY}é"])
async def test_a_missing_or_mangled_key_names_its_variable_and_is_not_shown(linked, monkeypatch, key):
    monkeypatch.setenv("TEST_KEY", key)
    link = linked(provider=KEYED)
    with pytest.raises(ModelError, match="TEST_KEY") as caught:
        await link.ask()
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert not link.server.visits


async def test_a_key_that_the_server_echoes_is_redacted(linked, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    with pytest.raises(ModelError, match=r"(?s)Wrong key: \[secret masked\].*TEST_KEY") as caught:
        await linked([Canned(f"Wrong key: {KEY}", status=401)], provider=KEYED).ask()
    assert KEY not in "".join(traceback.format_exception(caught.value))


async def test_a_redirect_is_not_followed(linked, start, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    elsewhere = start()
    moved = Canned(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
    with pytest.raises(ModelError, match="redirect"):
        await linked([moved], provider=KEYED).ask()
    assert not elsewhere.visits


async def test_a_key_does_not_follow_its_provider_to_another_address(start, configure, attach, monkeypatch):
    for variable in ("OPENAI_API_KEY", "TEST_KEY"):
        monkeypatch.setenv(variable, KEY)
    own, other = start(["Hello."]), start(lambda seen: "Hello.")
    keyed = {"providers": {"mine": own.provider | KEYED}}
    moved = configure()
    add_endpoint(moved, "mine", own.url, "openai-chat", KEY)
    moved.save({"providers.mine": other.provider, "model": "mine/mock"})
    for settings in (
        configure(base_url=other.url, model="openai/mock"),
        configure({"model": "openai/mock", "providers": {"openai": other.provider}}),
        configure(keyed, base_url=other.url, model="mine/mock"),
        moved,
    ):
        await attach(other, settings).ask()
    await attach(own, configure(keyed, base_url=own.url, model="mock")).ask()
    assert leaked(own) and not leaked(other)


async def test_a_proxy_is_used_except_for_this_machine(start, linked, configure, attach, monkeypatch):
    proxy = start(["Through the proxy."])
    monkeypatch.setenv("http_proxy", proxy.origin)
    remote = attach(proxy, configure(base_url="http://models.invalid/v1", model="mock"))
    assert (await remote.ask()).text == "Through the proxy."
    assert (await linked(["Direct."]).ask()).text == "Direct."


async def test_an_unusable_certificate_file_is_explained(linked, start, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    link = linked(provider={"base_url": start().url.replace("http", "https")})
    with pytest.raises(ModelError, match="certificate variables"):
        await link.ask()


def test_every_key_is_known_for_redaction(configure, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "from-a-variable")
    settings = configure({"providers": {"mine": {"base_url": "http://127.0.0.1:1"} | KEYED}})
    add_endpoint(settings, "other", "http://127.0.0.1:2", "openai-chat", KEY)
    assert {"TEST_KEY", "OPENAI_API_KEY"} <= secret_variables(settings.config)
    assert secrets(settings) == [KEY, "from-a-variable"]
