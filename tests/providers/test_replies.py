"""What holds on all four APIs."""

import asyncio
import json
from base64 import b64decode
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.providers.kit import CALL, HI, QUICK, picture, until
from tests.support.server import Canned
from vera.errors import ModelError, Overflow
from vera.messages.chat import AssistantMessage, CallProgress, Replay, ToolCall, ToolMessage, UserMessage


async def test_text_reasoning_and_parallel_calls_arrive_whole(linked, api):
    text = "One\u2028line, one \x85 more, 漢字 😀. " * 5
    link = linked([Canned(text, [CALL, ("read", {"path": "b" * 90})], reasoning="First think. " * 5)], api=api)
    reply = await link.ask()
    assert reply.text == link.streamed == text
    assert reply.reasoning == "First think. " * 5
    assert [(call.name, call.parsed()) for call in reply.calls] == [CALL, ("read", {"path": "b" * 90})]
    assert len({call.id for call in reply.calls}) == 2
    assert any(isinstance(event, CallProgress) for event in link.events)


async def test_usage_counts_cached_tokens_as_input(linked, api):
    link = linked([Canned(calls=[CALL]), "Done."], api=api)
    usage = (await link.ask(*await link.step())).usage
    first, second = link.server.requests
    assert (usage.input, usage.output) == (second.tokens, 2)
    assert usage.cached == (None if api == "ollama" else first.tokens)


async def test_a_server_that_reports_no_usage_gives_none(linked, api):
    assert (await linked(["Hello."], api=api, report_usage=False).ask()).usage is None


async def test_a_reply_cut_by_the_cap_says_so(linked, api):
    reply = await linked([Canned("Half", [("read", '{"pa')], finish="length")], api=api).ask()
    assert reply.finish == "length"
    assert all(call.parsed() is None for call in reply.calls)


async def test_steps_share_one_connection_and_one_look_up(linked, api):
    link = linked(lambda seen: "Hello.", api=api)
    await link.ask()
    visits = len(link.server.visits)
    await link.ask()
    await link.model.describe()
    assert (link.server.connections, len(link.server.visits)) == (1, visits + 1)


async def test_reasoning_goes_back_only_to_the_model_that_wrote_it(linked, api):
    link = linked([Canned(calls=[CALL], reasoning="Look first."), "Done.", "Done."], api=api)
    user, reply, result = await link.step()
    stored = Replay(reply.replay.origin, json.loads(json.dumps(reply.replay.data)))
    await link.ask(user, replace(reply, replay=stored), result)
    await link.ask(user, replace(reply, replay=replace(stored, origin="other/model")), result)
    assert [seen.messages[1].reasoning for seen in link.server.requests[1:]] == ["Look first.", ""]


async def test_awkward_histories_are_made_valid(linked, api):
    link = linked(["Fine."], api=api)
    call = ToolCall("an id/from|another API " * 5, "read", '{"path": "\\ud800"}')
    history = [HI, AssistantMessage(" \n"), UserMessage("again"), AssistantMessage("\n", (call,))]
    await link.ask(*history, ToolMessage(call.id, "read", ""), UserMessage("and this"))
    assert link.server.requests[0].last.text == "and this"
    assert not link.server.invalid


async def test_a_summary_request_only_appends_a_message(linked, api):
    link = linked([Canned(calls=[CALL]), "Done.", "Summary."], api=api)
    history = [*await link.step(), UserMessage("go on")]
    await link.ask(*history)
    await link.ask(*history, UserMessage("Summarize."), aside=True)
    _, step, summary = link.server.requests
    assert summary.messages[:-1] == step.messages
    assert (summary.last.text, summary.cached) == ("Summarize.", step.tokens)


async def test_images_are_sent_from_messages_and_results(linked, api, tmp_path):
    link = linked(["A cat."], api=api)
    calls = (ToolCall("one", "read", "{}"), ToolCall("two", "read", "{}"))
    gone = picture(tmp_path, "gone.png")
    Path(gone.path).unlink()
    await link.ask(
        UserMessage("", (picture(tmp_path), gone)),
        AssistantMessage("", calls),
        ToolMessage("one", "read", "b.png", images=(picture(tmp_path, "b.png"),)),
        ToolMessage("two", "read", "text"),
    )
    seen = link.server.requests[0]
    assert [b64decode(image) for image in seen.images] == [b"a.png", b"b.png"]
    assert "gone.png can no longer be read" in seen.messages[0].text


async def test_surrogates_split_across_events_are_joined_and_lone_ones_replaced(linked, api):
    link = linked([Canned("a\ud83d\ude00b\udc00c\ud83d", reasoning="\udc00", piece=1)], api=api)
    reply = await link.ask()
    assert reply.text == "a😀b\ufffdc\ufffd"
    assert link.streamed.startswith("a😀b\ufffdc")
    assert json.dumps([reply.reasoning, reply.replay and reply.replay.data], ensure_ascii=False).encode()


@pytest.mark.parametrize("fault", [{"drop": True}, {"stall": True}, {"error": "Overloaded"}], ids=str)
async def test_a_broken_stream_is_void_and_tried_again(linked, api, fault):
    link = linked([Canned("Half", [CALL], **fault), "Whole."], api=api, timeouts=replace(QUICK, next_output=0.1))
    reply = await link.ask()
    assert (reply.text, reply.calls, len(link.retries)) == ("Whole.", (), 1)


async def test_a_slow_prefill_is_not_a_stall(linked, api):
    link = linked([Canned("Late.", delay=0.3)], api=api, timeouts=replace(QUICK, next_output=0.1))
    assert (await link.ask()).text == "Late."
    assert not link.retries


async def test_a_server_that_never_answers_times_out(linked):
    link = linked(lambda seen: Canned(stall=True), timeouts=replace(QUICK, first_output=0.05))
    with pytest.raises(ModelError, match="stalled"):
        await link.ask()


async def test_cancelling_closes_the_connection(linked, api):
    link = linked([Canned("Some text", stall=True), "Next."], api=api)
    asking = asyncio.create_task(link.ask())
    await until(lambda: link.streamed)
    asking.cancel()
    await until(link.server.requests[0].hung_up.is_set)
    assert asking.cancelled()
    assert (await link.ask()).text == "Next."


async def test_overflow_is_raised_and_not_retried(linked, api):
    link = linked(api=api, window=1000)
    with pytest.raises(Overflow):
        await link.ask(UserMessage("word " * 2000))
    assert len(link.server.overflows) == 1
