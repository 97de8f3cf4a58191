import pytest

from tests.providers.kit import CALL, stream
from tests.support.server import Canned
from vera.errors import Overflow

COMPLETED = {"type": "response.completed", "response": {}}


@pytest.fixture
def api():
    return "openai-responses"


def done(item):
    return {"type": "response.output_item.done", "item": item}


async def test_requests_are_stateless_with_a_stable_cache_key(linked, api):
    link = linked([Canned(calls=[CALL], reasoning="Hm."), "Done."], api=api)
    await link.ask(*await link.step(cache_key="talk"), cache_key="talk", effort="off")
    for seen in link.server.requests:
        assert (seen.body["store"], seen.body["prompt_cache_key"]) == (False, "talk")
        assert seen.body["include"] == ["reasoning.encrypted_content"]
    assert link.body["reasoning"] == {"effort": "none"}


async def test_a_messages_phase_returns_and_reasoning_that_led_nowhere_does_not(linked, api):
    message = {"type": "message", "id": "msg_1", "phase": "commentary", "content": [{"text": "Looking."}]}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "read", "arguments": "{}"}
    reasoning = {"type": "reasoning", "id": "rs_2", "encrypted_content": "sealed:cut off"}
    link = linked([stream(done(message), done(call), done(reasoning), COMPLETED), "Done."], api=api)
    await link.ask(*await link.step())
    assert [item["type"] for item in link.body["input"]][1:] == ["message", "function_call", "function_call_output"]
    assert link.body["input"][1]["phase"] == "commentary"


async def test_overflow_inside_a_stream_is_recognised(linked, api):
    error = {"type": "error", "code": "context_length_exceeded", "message": "Your input exceeds the context window"}
    with pytest.raises(Overflow):
        await linked([stream(error)], api=api).ask()


async def test_a_model_that_does_not_reason_is_asked_without_it(linked, api):
    refusal = Canned("Encrypted content is not supported with this model.", status=400)
    link = linked(lambda seen: refusal if "include" in seen.body else "Hello.", api=api)
    assert (await link.ask(effort="high")).text == "Hello."
    assert "reasoning" not in link.body


async def test_a_refused_cache_key_is_given_up(linked):
    refusal = Canned("anthropic does not support parameters: ['prompt_cache_key']", status=400)
    link = linked(lambda seen: refusal if "prompt_cache_key" in seen.body else "Fine.", api="openai-responses")
    assert (await link.ask(cache_key="talk")).text == "Fine."
