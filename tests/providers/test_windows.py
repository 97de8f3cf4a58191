"""Where the window comes from, and what a model costs."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.providers.kit import HI, QUICK, delta, stream
from tests.support.server import Canned
from vera.errors import Overflow
from vera.messages.chat import ModelInfo, Usage, UserMessage
from vera.providers.prices import price

LONG = UserMessage("word " * 3000)


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 1}, {"id": "mock", **fields}]}}


@pytest.mark.parametrize(
    ("pages", "serial"),
    [
        (listing(max_model_len=4096), False),
        (listing(context_window=4096), False),
        (listing(max_context_length=4096), False),
        (listing(context_length=9000, top_provider={"context_length": 4096}), False),
        (listing(meta={"n_ctx": 4096, "n_ctx_train": 9000}, owned_by="llamacpp"), True),
        (listing(meta={"n_ctx_train": 9000}) | {"/props": {"default_generation_settings": {"n_ctx": 4096}}}, True),
        (listing() | {"/api/v0/models": {"data": [{"id": "mock", "max_context_length": 9000, "loaded_context_length": 4096}]}}, True),  # noqa: E501
        (listing() | {"/api/v1/models": {"models": [{"key": "mock", "loaded_instances": [{"config": {"context_length": 4096}}]}]}}, True),  # noqa: E501
    ],
)  # fmt: skip
async def test_each_server_is_asked_for_the_window_it_serves(linked, pages, serial):
    is_llama_cpp = "n_ctx" in str(pages)
    assert await linked(pages=pages).info() == ModelInfo(4096, "the server", serial, can_constrain=is_llama_cpp)


@pytest.mark.parametrize("page", [Canned(body="<html>"), Canned(status=500), {"data": 3}, listing(max_model_len="x")])
async def test_a_server_that_gives_no_window_still_works(linked, page):
    link = linked(["Hello."], pages={"/v1/models": page})
    assert (await link.info()).window is None
    assert (await link.ask()).text == "Hello."


async def test_a_server_that_is_still_loading_is_asked_again(linked):
    link = linked(pages={"/v1/models": Canned("Loading model", status=503)}, window=4096)
    assert (await link.info()).window is None
    link.server.pages.clear()
    assert (await link.info()).window == 4096


async def test_a_look_up_that_hangs_is_not_repeated_before_every_step(linked):
    link = linked(lambda seen: "Hello.", pages={"/v1/models": Canned(delay=60)}, timeouts=replace(QUICK, look_up=0.05))
    for _ in range(6):
        await link.model.describe()
        await link.ask()
    assert sum(path == "/v1/models" for path, _ in link.server.visits) <= 3


async def test_an_anthropic_alias_is_looked_up_by_name(linked):
    link = linked(api="anthropic", window=4096, pages={"/v1/models": {"data": [{"id": "mock-2026"}]}})
    assert (await link.info()).window == 4096


async def test_gemini_publishes_its_window_on_its_native_api(start, configure, attach, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "key")
    native = {"models": [{"name": "models/pro", "inputTokenLimit": 4096}]}
    server = start(pages={"/v1beta/openai/models": {"data": [{"id": "models/pro"}]}, "/v1beta/models": native})
    provider = {"base_url": f"{server.origin}/v1beta/openai", "api_key_env": "TEST_KEY"}
    link = attach(server, configure({"model": "gemini/pro", "providers": {"gemini": provider}}))
    assert (await link.info()).window == 4096
    assert {"x-goog-api-key", "authorization"} & server.visits[-1][1].keys() == {"x-goog-api-key"}


async def test_lm_studio_shows_its_window_once_the_model_is_loaded(linked):
    entry = {"id": "mock", "max_context_length": 9000}
    link = linked(["Hello."], publish=False, pages={"/api/v0/models": {"data": [entry]}})
    assert (await link.info()).window is None
    entry["loaded_context_length"] = 4096
    await link.ask()
    assert link.model.info == ModelInfo(4096, "the server", serial=True)


async def test_llama_cpps_router_shows_its_window_once_the_model_is_loaded(linked):
    link = linked(
        ["Hello."], pages={"/v1/models": {"data": [{"id": name, "owned_by": "llamacpp"} for name in ("a", "mock")]}}
    )
    assert (await link.info()).window is None
    link.server.pages["/props?model=mock"] = {"default_generation_settings": {"n_ctx": 4096}}
    await link.ask()
    assert link.model.info.window == 4096


async def test_a_name_that_is_not_listed_comes_with_those_that_are(start, configure, attach, api):
    server = start(api=api, models=("other", "coder:latest"))
    settings = configure(server.config)
    assert (await attach(server, settings, "test/codr").info()).listed_instead == ("coder:latest", "other")
    known = "test/coder" if api == "ollama" else "test/other"
    assert not (await attach(server, settings, known).info()).listed_instead


async def test_a_count_that_stops_growing_is_noticed_at_once(linked):
    def answer(seen):
        return stream(delta("stop", content="Fine."), {"usage": {"prompt_tokens": min(seen.tokens, 4096)}})

    link, history, noticed = linked(answer), [], []
    for _ in range(6):
        history += [UserMessage("word " * 900)]
        noticed.append((await link.ask(*history)).undercounted)
    assert noticed == [False] * 5 + [True]


async def test_the_catalogue_fills_in_only_what_the_server_leaves_out(linked):
    assert await linked(models=("gpt-5",), publish=False).info() == ModelInfo(272_000, "the catalogue")
    assert (await linked(models=("gpt-5.5",), publish=False).info()).window == 922_000
    assert await linked(models=("gpt-5",), window=1_000_000).info() == ModelInfo(1_000_000, "the server")


async def test_a_limit_from_an_error_is_remembered_until_the_server_publishes_another(linked, attach):
    link = linked(window=2048, pages=listing(max_model_len=9000))
    with pytest.raises(Overflow):
        await link.ask(LONG)
    learnt = ModelInfo(2048, "an overflow error")
    assert link.model.info == await attach(link.server, link.settings).info() == learnt
    link.server.pages = listing(max_model_len=16_000)
    assert await attach(link.server, link.settings).info() == ModelInfo(16_000, "the server")


async def test_a_larger_request_that_succeeds_disproves_a_remembered_limit(linked, attach):
    link = linked(["Fine."], window=2048, publish=False)
    with pytest.raises(Overflow):
        await link.ask(LONG)
    link.server.window = 9000
    await link.ask(LONG)
    assert (await attach(link.server, link.settings).info()).window is None


@pytest.mark.parametrize(
    ("trained", "limit", "asked"),
    [(131_072, None, 32_768), (8192, None, 8192), (131_072, 65_536, 65_536), (8192, 65_536, 8192)],
)
async def test_ollama_gets_one_stable_num_ctx_summaries_included(linked, trained, limit, asked):
    link = linked(lambda seen: "Hello.", api="ollama", window=trained, config={"context_limit": limit})
    await link.ask(HI, room=5000)
    await link.ask(HI, LONG, room=900, aside=True)
    assert [seen.body["options"]["num_ctx"] for seen in link.server.requests] == [asked, asked]
    assert link.model.info == ModelInfo(asked, "the server", serial=True, can_constrain=True)


async def test_ollamas_num_ctx_follows_a_changed_context_limit(linked):
    link = linked(lambda seen: "Hello.", api="ollama")
    await link.ask()
    link.settings.save({"context_limit": 50_000})
    await link.ask()
    assert link.body["options"]["num_ctx"] == link.model.info.window == 50_000


async def test_ollama_is_budgeted_on_the_window_it_really_loaded(linked):
    running = {"/api/ps": {"models": [{"name": "mock:latest", "context_length": 4096}]}}
    link = linked(lambda seen: "Hello.", api="ollama", pages=running)
    await link.ask()
    await link.ask()
    assert link.model.info.window == 4096
    assert {seen.body["options"]["num_ctx"] for seen in link.server.requests} == {32_768}


async def test_ollama_configured_as_openai_chat_gets_the_native_api(start, configure, attach):
    server = start(["Hello."], api="ollama")
    config = {"model": "local/mock", "providers": {"local": {"base_url": f"{server.origin}/v1"}}}
    assert (await attach(server, configure(config)).ask()).text == "Hello."


def test_prices_follow_the_catalogue_and_the_cache():
    fresh, cached = Usage(10_000, 100), Usage(10_000, 100, cached=9000)
    assert price("openai/gpt-4o", fresh) == price("gateway/gpt-4o", fresh) == pytest.approx(0.026)
    assert price("anthropic/claude-sonnet-4-5", cached) < price("anthropic/claude-sonnet-4-5", fresh) / 2
    assert price("ollama/gpt-4o", fresh) is price("openai/no-such-model", fresh) is None


def test_an_unlisted_model_does_not_load_the_catalogue():
    code = "import sys, vera.providers.prices as p; p.price('local/qwen', None); print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
