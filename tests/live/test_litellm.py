"""Through a real LiteLLM proxy, which turns each API into Anthropic's for the strict server behind it."""

import json
import secrets

import pytest

from tests.live import servers
from tests.support.server import Canned, StrictServer
from tests.support.talk import SUMMARY, compactions, is_summary, notices, prose
from vera.messages.entries import AssistantEntry

pytestmark = pytest.mark.live

WINDOW = 16 * 1024
KEY = f"sk-{secrets.token_hex(32)}"


def claude(seen):
    if is_summary(seen):
        return SUMMARY
    if seen.last.role == "tool":
        return prose(1500, seen.tokens)
    return Canned("Looking.", [("read", {"path": "a.txt"}), ("read", {"path": "b.txt"})])


@pytest.fixture(scope="module")
def gateway():
    with StrictServer(claude, api="anthropic", window=WINDOW) as upstream, servers.litellm(upstream.origin, KEY) as url:
        yield upstream, url


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
async def test_a_conversation_goes_through_calls_a_trim_and_a_summary(
    gateway, home, folder, open_session, monkeypatch, api
):
    upstream, url = gateway
    for name in "ab":
        (folder / f"{name}.txt").write_text(prose(400, name))
    provider = {"api": api, "base_url": url, "api_key_env": "GATEWAY_KEY"}
    monkeypatch.setenv("GATEWAY_KEY", KEY)
    config = {"model": f"gateway/{servers.CLAUDE}", "providers": {"gateway": provider}, "context_limit": WINDOW}
    (home / "config.json").write_text(json.dumps(config))
    session, sent = await open_session(), len(upstream.requests)
    for number in range(10):
        assert await session.send(f"Question {number}, over {api}."), notices(session)
        await session.context.finish()

    assert not (upstream.invalid or upstream.overflows or notices(session))
    assert {"trim", "summary"} <= {entry.method for entry in compactions(session)}
    replies = [entry for entry in session.conversation.live if isinstance(entry, AssistantEntry)]
    assert [len(reply.calls) for reply in replies] == [2, 0] * 10
    requests = upstream.requests[sent:]
    assert replies[0].usage.input == requests[0].tokens
    cached = sum(seen.cached for seen in requests) / sum(seen.tokens for seen in requests)
    print(api, f"{cached:.0%} cached")
    assert cached > 0.5 or api == "openai-responses"  # that API has no way to mark a breakpoint for Claude
