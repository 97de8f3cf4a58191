import asyncio
import socket

import pytest

from tests.providers.kit import CALL, HI, delta, picture, stream, until
from tests.support.server import Canned
from vera.errors import ImageRejected, ModelError, Overflow, PayloadTooLarge, ReplayRejected
from vera.messages.chat import UserMessage
from vera.providers.failures import Unexplained, UnreadableCall

LLAMA = "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it"
SUM = "This model's maximum context length is 8192 tokens. However, you requested {} tokens ({} in the messages, {} in the completion)."  # noqa: E501
AT_LEAST = "This model's maximum context length is 8192 tokens. However, you requested {} output tokens and your prompt contains at least {} input tokens."  # noqa: E501


def refusal(message, status=400, headers=None, **fields):
    return Canned(status=status, body={"error": {"message": message, **fields}}, headers=headers or {})


@pytest.mark.parametrize(
    ("answer", "limit", "counted"),
    [
        (refusal("Input tokens exceed the configured limit of 8,192 tokens. Your messages resulted in 9,000 tokens."), 8192, 9000),  # noqa: E501
        (refusal("Too long.", code="context_length_exceeded"), None, None),
        (refusal("prompt is too long: 9000 tokens > 8192 maximum"), 8192, 9000),
        (refusal("input length and `max_tokens` exceed context limit: 8100 + 4000 > 8192"), 8192, 8100),
        (refusal("This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens"), 8192, 9000),  # noqa: E501
        (refusal(SUM.format(9100, 9000, 100)), 8192, 9000),
        (Canned(status=400, body={"object": "error", "message": AT_LEAST.format(0, 8193)}), 8192, 8193),
        (refusal(LLAMA, 500), 8192, 9000),
        (refusal("Too long.", type="exceed_context_size_error", n_prompt_tokens=9000, n_ctx=8192), 8192, 9000),
        (refusal(LLAMA, 200, code=400), 8192, 9000),
        (stream({"error": {"message": LLAMA}}), 8192, 9000),
        (stream(f'event: error\ndata: {{"message": "{LLAMA}"}}\n\n'), 8192, 9000),
        (Canned(status=400, body={"error": "tokens to keep from the initial prompt is greater than the context length"}), None, None),  # noqa: E501
        (Canned(status=400, body=[{"error": {"message": "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."}}]), 8192, 9000),  # noqa: E501
        (refusal("Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)"), 8192, 9000),
        (refusal("The model is loaded with context length of only 8192 tokens, which is not enough."), 8192, None),
        (refusal("prompt token count of 9000 exceeds the limit of 8192"), 8192, 9000),
        (refusal("invalid params, context window exceeds limit (2013)"), None, None),
        (refusal("Please reduce the length of the messages or completion."), None, None),
        (refusal("Prompt contains 9000 tokens, too large for model with 8192 maximum context length"), 8192, 9000),
        (refusal("the prompt is longer than the context length currently available to the model"), None, None),
        (refusal("Request too large for model on tokens per min (TPM): Limit 6000, Requested 9000", 413), None, None),
    ],
)  # fmt: skip
async def test_every_shape_of_overflow_is_recognised(linked, answer, limit, counted):
    link = linked([answer])
    with pytest.raises(Overflow) as caught:
        await link.ask()
    assert (caught.value.limit, caught.value.counted) == (limit, counted)
    assert link.model.info.window == (limit or link.server.window)


@pytest.mark.parametrize(
    "answer",
    [
        refusal("Rate limit reached on tokens per min (TPM): Limit 30000, Requested 900. Reduce the length of the messages.", 429),  # noqa: E501
        refusal("Too many tokens, please wait before trying again."),
        refusal("You exceeded your current quota", 429),
        refusal("Context size has been exceeded.", 500),
        refusal("Overloaded", 529),
        refusal("Try again", 400, {"x-should-retry": "true"}),
        refusal("Credit is held by other requests", 402, {"Retry-After": "0"}),
        Canned(status=502, body="<html>Bad gateway</html>"),
        stream(delta(content="Half"), delta("insufficient_system_resource")),
        stream(delta(content="Half")),
        stream(delta(content="Half"), "data: {not json\n\n", delta("stop")),
        stream(delta(tool_calls=[{"function": {"name": "read", "arguments": '{"pa'}}]), "data: [DONE]\n\n"),
    ],
)  # fmt: skip
async def test_a_passing_failure_leads_to_a_visible_wait_and_never_to_compaction(linked, answer):
    link = linked([answer, "Fine."])
    assert (await link.ask()).text == "Fine."
    assert [retry.attempt for retry in link.retries] == [1]


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (refusal("No", 429, code="insufficient_quota"), "quota or credit is spent"),
        (refusal("No", 429, details={"error_code": "enforced_spend_limit_reached"}), "quota or credit is spent"),
        (refusal("No", 429, details=[{"quotaId": "RequestsPerDayPerProject"}]), "quota or credit is spent"),
        (refusal("Your credit balance is too low"), "quota or credit is spent"),
        (refusal("Insufficient Balance", 402), "quota or credit is spent"),
        (refusal("Who are you?", 401), "wants a key"),
        (refusal("API key not valid."), "wants a key"),
        (refusal("smol does not support tools"), "Choose another with /model"),
        (refusal("No endpoints found that support tool use.", 404), "does not support tools"),
        (refusal("No such model", 404), "Check the model's name"),
        (refusal("Broken", 500, {"x-should-retry": "false"}), "Broken"),
        (refusal("Slow down", 429, {"x-should-retry": "false"}), "Slow down"),
        (refusal("Bad value in: add a rate limit of 5 per day"), "per day$"),
        (refusal("Invalid value: 'maximum context length is 5, invalid api key'"), "key'$"),
        (refusal("Not valid", detail=[{"input": "insufficient_quota"}]), "Not valid$"),
        (refusal("Invalid schema for function 'set_spend_limit'"), "limit'$"),
        (refusal("max_tokens 32000 exceeds the limit of 8192"), "8192$"),
        (refusal("Blocked", 403, code="misalignment_policy_violation"), "policy refused"),
        (stream({"error": {"message": "Blocked", "code": "bio_policy"}}), "policy refused"),
        (refusal("An anthropic-workspace-id header is required"), 'under "headers"'),
        (refusal("You can only afford 12", 402), "quota or credit is spent"),
        (refusal("Slow down", 429, {"Retry-After": "7200"}), "wait of 120 minutes"),
        (Canned(body="<html>", headers={"Content-Type": "text/html"}), "web page"),
    ],
)
async def test_a_lasting_failure_is_not_retried_and_says_what_to_do(linked, answer, advice):
    link = linked(lambda seen: answer)
    with pytest.raises(ModelError, match=advice) as caught:
        await link.ask()
    assert type(caught.value) in (ModelError, Unexplained) and len(link.server.requests) == 1


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (refusal("Request exceeds the maximum size", 413, type="request_too_large"), PayloadTooLarge),
        (refusal("image input is not supported - hint: provide the mmproj", 500), ImageRejected),
        (Canned(status=500, body={"error": "error parsing tool call: raw='SECONDS_PER_DAY', err=bad"}), UnreadableCall),
        (refusal("Failed to call a function.", code="tool_use_failed", failed_generation="rate limit"), UnreadableCall),
        (stream(delta("function_call_filter: MALFORMED_FUNCTION_CALL")), UnreadableCall),
        (refusal("Invalid `signature` in `thinking` block"), ReplayRejected),
        (refusal("Could not be verified", code="invalid_encrypted_content"), ReplayRejected),
    ],
)
async def test_a_failure_that_the_agent_can_repair_has_its_own_type(linked, tmp_path, answer, error):
    link = linked([answer])
    with pytest.raises(error):
        await link.ask(UserMessage("look", (picture(tmp_path),)))
    assert len(link.server.requests) == 1


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        (refusal("Wait", 429, {"Retry-After": "90.5"}), 90.5),
        (refusal("Wait", 429, {"retry-after-ms": "70000", "Retry-After": "1"}), 70),
        (refusal("Wait", 429, details=[{"retryDelay": "41s"}]), 41),
        (refusal("Wait", 503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), 0),
    ],
)
async def test_the_wait_is_what_the_server_asks_for_and_can_be_cancelled(linked, answer, seconds):
    link = linked([answer, Canned(stall=True)])
    asking = asyncio.create_task(link.ask())
    await until(lambda: link.retries)
    asking.cancel()
    await asyncio.wait([asking])
    assert link.retries[0].seconds == seconds
    assert asking.cancelled()


async def test_retries_are_bounded(linked):
    link = linked(lambda seen: refusal("Out of \x1b[2Jorder", 500))
    with pytest.raises(ModelError, match=r"500: Out of order \(tried 5 times\)"):
        await link.ask()
    assert len(link.server.requests) == 5


async def test_an_unreachable_server_is_named(configure, attach):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        link = attach(None, configure(base_url=url.replace("//", "//me:secret@"), model="mock"))
        assert (await link.info()).window is None
        with pytest.raises(ModelError, match=f"Could not connect to {url}.*server is running"):
            await link.ask()


@pytest.mark.parametrize("lower_bound", [False, True])
async def test_where_input_plus_output_must_fit_the_cap_is_lowered(linked, lower_bound):
    def answer(seen):
        cap = seen.cap or 8000
        message = AT_LEAST.format(cap, 8193 - cap) if lower_bound else SUM.format(6000 + cap, 6000, cap)
        return refusal(message) if 6000 + cap > 8192 else "Fits."

    link = linked(answer, window=8192)
    assert (await link.ask(room=3000)).text == "Fits."
    sent = len(link.server.requests)
    await link.ask(room=2000)
    assert len(link.server.requests) == sent + 1


async def test_a_full_shared_cache_is_tried_once_more_before_it_counts_as_an_overflow(linked):
    link = linked(lambda seen: refusal("Context size has been exceeded.", 500))
    with pytest.raises(Overflow):
        await link.ask()
    assert len(link.server.requests) == 2


async def test_the_cap_is_lowered_to_what_the_credit_pays_for(linked):
    poor = refusal(
        "This request requires more credits. You requested up to 64000 tokens, but can only afford 30104", 402
    )
    link = linked(lambda seen: "Fine." if 0 < (seen.cap or 0) <= 30104 else poor, name="openrouter")
    assert (await link.ask(room=100_000)).text == "Fine."


@pytest.mark.parametrize("status", [400, 500])
async def test_an_image_that_causes_a_vague_refusal_is_left_out_from_then_on(linked, tmp_path, status):
    link = linked(lambda seen: refusal("Invalid request", status) if len(seen.images) > 1 else "Fine.")
    good, bad = (UserMessage("look", (picture(tmp_path, name),)) for name in ("good.png", "bad.png"))
    history = await link.step(*await link.step(good), bad)
    assert "Leaving out the new images" in link.retries[-1].reason
    sent = len(link.server.requests)
    await link.ask(*history, HI)
    [last] = link.server.requests[sent:]
    assert len(last.images) == 1 and "refused an image" in last.text


async def test_an_image_is_kept_if_the_refusal_has_another_cause(linked, tmp_path):
    link = linked([refusal("Invalid request"), refusal("Invalid request"), "Fine."])
    message = UserMessage("look", (picture(tmp_path),))
    with pytest.raises(ModelError, match="Invalid request"):
        await link.ask(message)
    await link.ask(message)
    assert link.server.requests[-1].images


A_CALL = delta(tool_calls=[{"id": "x", "function": {"name": CALL[0], "arguments": "{}"}}])
A_BLOCK = {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "x", "name": "read"}}
AN_ITEM = {"type": "response.output_item.done", "item": {"type": "function_call", "name": "read", "arguments": "{}"}}


@pytest.mark.parametrize(
    ("api", "events", "why"),
    [
        ("openai-chat", [A_CALL, delta("content_filter")], "content_filter"),
        ("openai-chat", [A_CALL, delta("content_filter: RECITATION")], "RECITATION"),
        ("openai-chat", [A_CALL, delta("stop", refusal="I cannot.")], "refused"),
        ("anthropic", [A_BLOCK, {"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": {"explanation": "Malware."}}}], "Malware."),  # noqa: E501
        ("openai-responses", [AN_ITEM, {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}}], "refused"),  # noqa: E501
        ("openai-responses", [AN_ITEM, {"type": "response.refusal.delta", "delta": "No."}, {"type": "response.completed", "response": {}}], "refused"),  # noqa: E501
    ],
)  # fmt: skip
async def test_a_refused_reply_has_no_calls_and_says_why_and_what_to_do(linked, api, events, why):
    reply = await linked([stream(*events)], api=api).ask()
    assert (reply.finish, reply.calls) == ("refused", ())
    assert why in reply.refusal and "/rewind" in reply.refusal
