import json

from tests.support.server import StrictServer
from vera.providers.discovery import LocalServer

KEY = "sk-very-secret-0123456789"


async def test_searching_and_picking_switches_the_model(opened, home):
    async with opened("/model", ["Hello."], models=("mock", "alpha-large", "[/x]", "alpha"), window=32768) as vera:
        await vera.sees("❯ test/mock ✓ 32k", "test/[/x] 32k")
        vera.press(*"test/alpha")
        await vera.sees("❯ test/alpha 32k")
        assert "test/mock" not in vera.screen
        assert not vera.server.requests
        vera.press("enter")
        await vera.sees("ctx")
        await vera.send("hi")
        await vera.sees("Hello.")
        assert vera.server.requests[-1].body["model"] == "alpha"
        assert json.loads((home / "config.json").read_text())["model"] == "test/alpha"


async def test_a_name_that_is_not_listed_is_asked_about_and_an_unknown_provider_is_refused(opened):
    async with opened("/model") as vera:
        vera.press(*"tset/other", "enter")
        await vera.sees('Unknown provider "tset". Did you mean "test"?')
        vera.press("ctrl+u", *"test/other", "enter")
        await vera.sees("The server does not list test/other. It has mock. Use it anyway?")
        assert vera.session.model.ref == "test/mock"
        vera.press("enter")
        await vera.sees("ctx")
        assert vera.session.model.ref == "test/other"


async def test_a_local_server_is_offered_and_saved_only_when_picked(opened, home):
    with StrictServer(models=("tiny",), window=8192) as local:
        nothing = {"model": None, "providers": None}
        async with opened("/model", config=nothing, local_servers=[LocalServer("near", local.url)]) as vera:
            await vera.sees("❯ near/tiny 8k")
            assert "near" not in (home / "config.json").read_text()
            vera.press("enter")
            await vera.sees("ctx")
            assert json.loads((home / "config.json").read_text())["providers"]["near"] == local.provider


async def test_a_server_with_nothing_to_offer_is_named(opened):
    async with opened("/model", pages={"/v1/models": {"data": []}}) as vera:
        await vera.sees("test:", "lists no models", "No models found")


async def test_adding_an_endpoint_keeps_its_key_off_the_screen_and_out_of_the_configuration(opened, home):
    with StrictServer(["From work."], models=("big",)) as work:
        async with opened("/model") as vera:
            await vera.sees("test/mock")
            vera.press("end", "enter", "enter", *"work", "enter", *"nowhere", "enter", *KEY, "enter")
            await vera.sees("Not saved", "http://", "•" * len(KEY))
            assert not (home / "keys.json").exists()
            vera.press("up", "ctrl+u", *work.url, "tab", "enter")
            await vera.sees("Saved work", "❯ work/big")
            vera.press("enter")
            await vera.sees("ctx")
            await vera.send("hi")
            await vera.sees("From work.")
            assert work.requests[-1].headers["authorization"] == f"Bearer {KEY}"
            assert KEY not in (home / "config.json").read_text()
            assert not any(KEY in str(headers) for _, headers in vera.server.visits)


async def test_a_hosted_provider_asks_for_a_key_alone_and_escape_saves_nothing(opened, home):
    async with opened("/model") as vera:
        vera.press("end", "enter", "end", "enter", "enter")
        await vera.sees("Add › deepseek", "Not saved: paste a key first")
        vera.paste(KEY)
        await vera.sees("•" * len(KEY))
        vera.press("escape")
        await vera.sees("Search, or type")
        assert not (home / "keys.json").exists()
