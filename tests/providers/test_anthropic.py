import pytest
from msgspec.structs import replace

from tests.providers.kit import CALL, HI, stream
from tests.support.server import Canned
from vera.errors import ReplayRejected
from vera.messages.chat import ToolMessage, UserMessage


@pytest.fixture
def api():
    return "anthropic"


def described(**fields):
    return {"/v1/models": {"data": [{"id": "mock", "max_input_tokens": 200_000, **fields}]}}


def blocks(*contents, stop="tool_use"):
    starts = [{"type": "content_block_start", "index": at, "content_block": block} for at, block in enumerate(contents)]
    return stream(*starts, {"type": "message_delta", "delta": {"stop_reason": stop}})


async def test_steps_trims_and_summaries_all_hit_the_cache(linked, api):
    link = linked(lambda seen: Canned(calls=[CALL]), api=api)
    history, requests = [HI], link.server.requests

    def trimmed(before):
        old = [replace(m, text="[trimmed]") if isinstance(m, ToolMessage) else m for m in history[:before]]
        return old + history[before:]

    for _ in range(30):
        history = await link.step(*history, result="line\n" * 200)
    assert [seen.cached for seen in requests[1:]] == [seen.tokens for seen in requests[:-1]]

    history = await link.step(*trimmed(21))
    history = await link.step(*history)
    await link.ask(*trimmed(55))  # the first change lies more than 20 positions before any new breakpoint
    await link.ask(*history[:21], HI)
    assert requests[-2].cached == requests[-1].cached > requests[0].tokens

    await link.ask(UserMessage("A summary."), HI)
    assert requests[-1].cached > 0


async def test_a_summary_request_pays_for_no_cache_write(linked, api):
    link = linked(["Hello.", "Summary."], api=api)
    await link.ask(HI)
    assert (await link.ask(HI, UserMessage("Summarize."), aside=True)).usage.cache_written == 0


async def test_interleaved_and_redacted_thinking_return_intact_and_in_order(linked, api):
    content = [
        {"type": "redacted_thinking", "data": "b3BhcXVl"},
        {"type": "text", "text": "First this."},
        {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {"path": "a"}},
        {"type": "redacted_thinking", "data": "bW9yZQ=="},
        {"type": "text", "text": "Then that."},
        {"type": "tool_use", "id": "toolu_2", "name": "read", "input": {}},
    ]
    link = linked([blocks(*content), "Done."], api=api)
    await link.ask(*await link.step())
    assert link.body["messages"][1]["content"] == content


async def test_thinking_is_bound_to_the_history_before_it(linked, api):
    link = linked([Canned(calls=[CALL], reasoning="Hm."), "Done."], api=api)
    _, reply, result = await link.step()
    assert reply.replay.bound
    with pytest.raises(ReplayRejected):
        await link.ask(UserMessage("edited"), reply, result)
    assert len(link.server.invalid) == 1


async def test_thinking_without_a_signature_is_not_kept(linked, api):
    reply = await linked([blocks({"type": "thinking", "thinking": "Cut o"}, stop="max_tokens")], api=api).ask()
    assert (reply.reasoning, reply.replay, reply.finish) == ("Cut o", None, "length")


async def test_effort_uses_adaptive_thinking(linked, api):
    link = linked(lambda seen: "Hello.", api=api)
    await link.ask(effort="medium")
    assert (link.body["thinking"]["type"], link.body["output_config"]) == ("adaptive", {"effort": "medium"})
    await link.ask(effort="off")
    assert link.body["thinking"] == {"type": "disabled"}
    await link.ask()
    assert "thinking" not in link.body


async def test_an_older_model_gets_a_budget_except_in_a_loop_whose_thinking_was_removed(linked, api):
    pages = described(capabilities={"thinking": {"types": {"adaptive": {"supported": False}}}})
    link = linked(lambda seen: Canned(calls=[CALL], reasoning="Hm."), api=api, pages=pages)
    user, reply, result = await link.step(effort="low")
    await link.ask(user, reply, result, effort="low")
    assert link.body["thinking"] == {"type": "enabled", "budget_tokens": 2048}
    await link.ask(user, replace(reply, replay=None), result, effort="low")
    assert "thinking" not in link.body


async def test_the_cap_is_within_the_room_and_what_the_model_can_write(linked, api):
    link = linked(lambda seen: "Hello.", api=api, pages=described(max_tokens=8192))
    for room in (None, 100_000, 500):
        await link.ask(room=room)
    assert [seen.cap for seen in link.server.requests] == [8192, 8192, 500]


async def test_an_unpublished_output_limit_is_learnt(linked, api):
    link = linked([Canned("max_tokens: 32000 > 4096, which is the maximum allowed", status=400), "Hello."], api=api)
    await link.ask()
    assert link.body["max_tokens"] == 4096


@pytest.mark.parametrize(
    ("between_tools", "off"),
    [(True, {"type": "between_tools"}), (False, {"type": "adaptive", "display": "summarized"})],
)
async def test_a_model_that_always_thinks_shows_its_remarks_and_thinks_least_when_off(linked, api, between_tools, off):
    types = {"disabled": {"supported": False}, "between_tools": {"supported": between_tools}}
    link = linked(lambda seen: "Hello.", api=api, pages=described(capabilities={"thinking": {"types": types}}))
    await link.ask()
    assert link.body["thinking"] == {"type": "adaptive", "display": "summarized"} and "output_config" not in link.body
    await link.ask(effort="off")
    assert (link.body["thinking"], link.body.get("output_config")) == (
        off,
        None if between_tools else {"effort": "low"},
    )


async def test_arguments_are_asked_to_stream_unless_the_server_refuses_that(linked, api):
    refusal = Canned("tools.0.eager_input_streaming: Extra inputs are not permitted", status=400)
    link = linked([refusal, "Hello."], api=api)
    await link.ask()
    assert [seen.tools["read"].get("eager_input_streaming") for seen in link.server.requests] == [True, None]


async def test_every_page_of_the_model_list_is_read(linked, api):
    pages = {
        "/v1/models": {"data": [{"id": "first"}], "has_more": True},
        "/v1/models?limit=1000&after_id=first": {"data": [{"id": "mock", "max_input_tokens": 4096}]},
    }
    assert (await linked(api=api, pages=pages).info()).window == 4096
