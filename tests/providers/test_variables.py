"""The variables that other tools read for a provider's address and key, and a provider's own headers."""

import subprocess
import sys

import pytest

from tests.support.server import Canned
from vera.errors import ConfigError, ModelError
from vera.network import may_use_proxy
from vera.providers import endpoints
from vera.providers.connect import connect
from vera.providers.discovery import add_endpoint, discover

KEY = "sk-very-secret-key"


@pytest.mark.parametrize(
    ("name", "api", "address", "variable", "header"),
    [
        ("openai", "openai-chat", "OPENAI_BASE_URL", "OPENAI_API_KEY", "authorization"),
        ("openai", "openai-chat", "OPENAI_API_BASE", "OPENAI_API_KEY", "authorization"),
        ("anthropic", "anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "x-api-key"),
        ("anthropic", "anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "authorization"),
        ("gemini", "openai-chat", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY", "authorization"),
    ],
)
async def test_a_key_goes_to_the_address_set_beside_it_and_not_to_the_vendor(
    start, configure, attach, monkeypatch, name, api, address, variable, header
):
    gateway, vendor = start(["Hello."], api=api), start(api=api)
    for table in (endpoints.HOSTED, endpoints.BUILT_IN):
        monkeypatch.setitem(table, name, (api, vendor.url))
    monkeypatch.setenv(address, gateway.origin)
    monkeypatch.setenv(variable, KEY)
    settings = configure({"providers": {"direct": vendor.provider}})
    offers = [offer.ref async for found in discover(settings, ()) for offer in found]
    assert sorted(offers) == sorted(["direct/mock", f"{name}/mock"])
    await attach(gateway, settings, f"{name}/mock").ask()
    assert gateway.requests[0].headers[header].removeprefix("Bearer ") == KEY
    assert KEY not in str(vendor.visits)


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "0.0.0.0:{}", ":{}", "http://localhost:{}/"])
async def test_ollama_host_is_taken_as_ollama_takes_it(start, configure, attach, monkeypatch, form):
    server = start(["Hello."], api="ollama")
    monkeypatch.setenv("OLLAMA_HOST", form.format(server.server_port))
    assert (await attach(server, configure(), "ollama/mock").ask()).text == "Hello."


@pytest.mark.parametrize(
    ("host", "url"),
    [("0.0.0.0", "http://127.0.0.1:11434"), ("box", "http://box:11434"), ("::1", "http://[::1]:11434")],
)
def test_a_bare_ollama_host_gets_the_usual_port(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert endpoints.built_in("ollama").base_url == url


def test_a_bad_address_names_its_variable_and_troubles_no_other_provider(configure, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://[oops")
    with pytest.raises(ConfigError, match="OPENAI_BASE_URL"):
        connect(configure(), "openai/gpt")
    assert connect(configure(), "anthropic/claude")


async def test_headers_are_sent_with_variables_filled_in_and_never_echoed(linked, api, monkeypatch):
    monkeypatch.setenv("GATEWAY", KEY)
    headers = {"anthropic-workspace-id": "wrk_1", "X-Gateway-Token": "${GATEWAY}"}
    link = linked([Canned(f"Bad {KEY}", status=400)], api=api, provider={"headers": headers})
    with pytest.raises(ModelError) as caught:
        await link.ask()
    assert KEY not in str(caught.value)
    assert {(sent["anthropic-workspace-id"], sent["x-gateway-token"]) for _, sent in link.server.visits} == {
        ("wrk_1", KEY)
    }
    add_endpoint(link.settings, "test", link.server.url, api, "another-key")
    assert link.settings.config.providers["test"].headers == headers


@pytest.mark.parametrize(("value", "problem"), [("${NOT_SET}", "NOT_SET"), ("$TWO_LINES", "line break")])
async def test_a_header_that_cannot_be_sent_is_named(linked, monkeypatch, value, problem):
    monkeypatch.setenv("TWO_LINES", "a\nb")
    link = linked(provider={"headers": {"X-Team": value}})
    with pytest.raises(ModelError, match=f"X-Team.*{problem}"):
        await link.ask()
    assert not link.server.visits


def test_no_name_for_this_machine_goes_through_a_proxy():
    own = ["localhost", "LOCALHOST.", "app.localhost", "127.0.0.2", "[::1]", "0.0.0.0", "[::ffff:127.0.0.1]"]
    assert not any(may_use_proxy(f"http://{host}:80/v1") for host in own)
    assert all(may_use_proxy(f"http://{host}/") for host in ("localhost.example", "127.0.0.1.example", "10.0.0.1"))


def test_the_http_library_comes_without_its_command_line():
    code = "import sys, vera.providers.client; print({'click', 'rich', 'pygments'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "set()\n"
