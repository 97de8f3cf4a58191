"""The ways in which servers that imitate Chat Completions differ."""

import json

import pytest

from tests.providers.kit import CALL, HI, delta, stream
from tests.support.server import Canned
from vera.errors import ModelError
from vera.messages.chat import AssistantMessage, ToolCall, ToolMessage, Usage, UserMessage

A, B = '{"path": "a"}', '{"path": "b"}'
OLD_STEP = [HI, AssistantMessage("", (ToolCall("toolu_01", "read", A),)), ToolMessage("toolu_01", "read", "ok")]


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    "events",
    [
        [piece(A, "read"), piece(B, "read")],
        [piece(A[:4], "read"), piece(A[4:]), piece("", "read"), piece(B)],
        [piece(A, "read", index=0, id="x"), piece(B, "read", index=0, id="y")],
        [piece(A, "read", id="null"), piece(B, "read", id="null")],
        [piece(A, "read", index=0, id="same"), piece(B, "read", index=1, id="same")],
        [piece("", "read", index=0, id="x"), piece("", "read", index=1, id="y"), piece(B, index=1), piece(A, index=0)],
        [piece(A[:4], "read", index=0, id="x"), piece(A[4:], "read", index=0, id="x"), piece(B, "read", index=1)],
        [piece(json.loads(A), "read", index=0), piece(json.loads(B), "read", index=1)],
    ],
)
async def test_calls_are_told_apart_without_proper_ids_or_indexes(linked, events):
    reply = await linked([stream(*events, delta("stop"))]).ask()
    assert [(call.name, call.arguments) for call in reply.calls] == [("read", A), ("read", B)]
    assert len({call.id for call in reply.calls} - {"", "null"}) == 2


async def test_an_id_used_at_every_step_is_replaced(linked):
    link = linked(lambda seen: stream(piece(A, "read", id="call_0"), delta("tool_calls")))
    history = await link.step(*await link.step())
    assert history[1].calls[0].id == "call_0" != history[3].calls[0].id


async def test_comments_duplicate_reasoning_and_content_parts_are_read(linked):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "b"}]}, {"type": "text", "text": "Hello"}]
    events = [": keep-alive\n\n", delta(reasoning="a", reasoning_content="a"), delta(content=parts), "data: [DONE]\n\n"]
    reply = await linked([stream(*events)]).ask()
    assert (reply.reasoning, reply.text) == ("ab", "Hello")


async def test_a_server_that_does_not_stream_is_understood(linked):
    whole = {"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}
    assert (await linked([Canned(body=whole)]).ask()).text == "Hello"


@pytest.mark.parametrize(
    ("last", "usage"),
    [
        ({"usage": {"prompt_tokens": 90, "completion_tokens": 5, "total_tokens": 120}}, Usage(90, 30)),
        ({"usage": {"prompt_tokens": 90, "prompt_cache_hit_tokens": 64, "cost": 0.25}}, Usage(90, 0, 64, cost=0.25)),
        ({"usage": {"prompt_tokens": 90}, "timings": {"cache_n": 80}}, Usage(90, 0, 80)),
        ({"x_groq": {"usage": {"prompt_tokens": 90, "completion_tokens": 5}}}, Usage(90, 5)),
        ({"usage": {"prompt_tokens": 0, "completion_tokens": 0}}, None),
    ],
)
async def test_usage_is_read_from_each_servers_fields(linked, last, usage):
    assert (await linked([stream(delta("stop", content="Hi"), last)]).ask()).usage == usage


async def test_a_server_that_wants_reasoning_back_gets_it_on_every_reply(linked):
    def answer(seen):
        replies = [message for message in seen.body["messages"] if message["role"] == "assistant"]
        if any("reasoning_content" not in reply for reply in replies):
            return Canned("The `reasoning_content` in the thinking mode must be passed back to the API.", status=400)
        return Canned(calls=[CALL], reasoning="Next, a.txt.")

    link = linked(answer)
    await link.ask(*await link.step(*OLD_STEP))
    assert [m.reasoning for m in link.server.requests[-1].messages if m.role == "assistant"] == ["", "Next, a.txt."]
    assert len(link.server.requests) == 3


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ("reasoning_content", "'messages.2': property 'reasoning_content' is unsupported"),
        ("stream_options", "Extra inputs are not permitted: stream_options"),
        ("reasoning_effort", "Unrecognized request argument supplied: reasoning_effort"),
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    ],
)
async def test_a_field_that_the_server_refuses_is_sent_only_once(linked, field, complaint):
    def answer(seen):
        refused = f'"{field}"' in json.dumps(seen.body)
        return Canned(complaint, status=400) if refused else Canned(calls=[CALL], reasoning="Hm.")

    link = linked(answer, publish=False, pages={"/api/v0/models": {"data": [{"id": "mock"}]}})
    history = [HI]
    for _ in range(3):
        history = await link.step(*history, effort="low", room=500)
    assert len(link.server.requests) == 4
    assert link.server.requests[-1].cap == 500


async def test_a_refused_effort_level_does_not_rule_out_the_others(linked):
    refusal = Canned("Unsupported value for reasoning_effort", status=400)
    link = linked(lambda seen: refusal if seen.body.get("reasoning_effort") == "none" else "Fine.")
    await link.ask(effort="off")
    await link.ask(effort="high")
    assert link.body["reasoning_effort"] == "high"


async def test_a_change_that_did_not_help_is_taken_back(linked):
    refusal = Canned("Something else is wrong, with or without stream_options", status=400)
    link = linked([refusal, refusal, "Fine."])
    with pytest.raises(ModelError):
        await link.ask()
    assert (await link.ask()).usage


async def test_roles_alternate_for_a_template_that_demands_it(linked):
    def answer(seen):
        roles = [m.role for m in seen.messages if m.role != "tool" and not m.calls]
        alternate = all(role == ("user", "assistant")[at % 2] for at, role in enumerate(roles))
        return "Fine." if alternate else Canned("Conversation roles must alternate user/assistant", status=500)

    link = linked(answer)
    await link.ask(UserMessage("A summary."), HI)
    assert len(link.server.requests) == 1
    await link.ask(*OLD_STEP, UserMessage("Stop."), UserMessage("Summarize."), aside=True)
    assert not link.retries


async def test_mistral_gets_short_ids_and_no_user_message_after_a_result(linked):
    link = linked(["Fine."], name="mistral")
    await link.ask(*OLD_STEP, HI)
    messages = link.server.requests[0].messages
    assert [message.role for message in messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert messages[2].call_id.isalnum() and len(messages[2].call_id) == 9
    assert "stream_options" not in link.body


async def test_gemini_gets_its_signature_back_and_a_filler_for_other_calls(linked):
    signed = {"google": {"thought_signature": "c2ln"}}
    events = [piece(A, "read", id="x", extra_content=signed), piece(B, "read", id="y"), delta("stop")]
    link = linked([stream(*events), "Done."], name="gemini")
    await link.ask(*await link.step(*OLD_STEP))
    sent = [call.get("extra_content") for message in link.body["messages"] for call in message.get("tool_calls", ())]
    assert sent == [{"google": {"thought_signature": "skip_thought_signature_validator"}}, signed, None]


async def test_openrouter_keeps_the_middle_caches_claude_and_gets_its_reasoning_back(linked):
    block = {"type": "reasoning.text", "index": 0}
    fragments = [{"text": "Look "}, {"text": "first."}, {"text": "", "signature": "c2ln"}]
    events = [delta(reasoning=fragment["text"], reasoning_details=[block | fragment]) for fragment in fragments]
    answer = [stream(*events, piece(A, "read", id="x"), delta("tool_calls")), "Done."]
    link = linked(answer, name="openrouter", models=("anthropic/claude",))
    await link.ask(*await link.step(), effort="high", cache_key="talk")
    system, _, reply, result = link.body["messages"]
    assert reply["reasoning_details"] == [block | {"text": "Look first.", "signature": "c2ln"}]
    assert "cache_control" in system["content"][0] and "cache_control" in result["content"][0]
    assert link.body["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert (link.body["reasoning"], link.body["session_id"]) == ({"effort": "high"}, "talk")


@pytest.mark.parametrize(
    ("model", "marked"), [("~anthropic/claude-sonnet-latest", True), ("team-sonnet", True), ("gpt-oss", False)]
)
async def test_claude_gets_breakpoints_behind_any_gateway(linked, model, marked):
    link = linked(["Fine."], models=(model,))
    await link.ask(*OLD_STEP)
    system, *_, last = link.body["messages"]
    assert ("cache_control" in str(system), "cache_control" in str(last)) == (marked, marked)


async def test_deepseek_is_asked_for_more_than_its_default_cap_and_for_no_more_than_it_allows(linked):
    link = linked([Canned("the valid range of max_tokens is [1, 16384]", status=400), "Fine."], name="deepseek")
    await link.ask(room=50_000)
    assert [seen.cap for seen in link.server.requests] == [50_000, 16384]
