"""Each of the eleven settings changes what is sent when it is live, and nothing when it is inert."""

import re
import shutil

import pytest
from msgspec.structs import replace

from tests.support.server import Canned
from tests.support.talk import SUMMARY, chat, is_summary, prose
from vera.commands.settings import rows_of
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.providers.connect import connect

KNOWN, UNKNOWN = {"window": 12_000}, {"publish": False}
SMALL_TRIGGER = {"compaction.trigger_tokens": 9000}


class OneAtATime:
    """Makes summaries wait their turn, so that the order of requests is repeatable."""

    def __init__(self, model):
        self._model = model

    def __getattr__(self, name):
        return replace(self._model.info, serial=True) if name == "info" else getattr(self._model, name)


@pytest.fixture
def play(serve, open_session, folder, home):
    for number in range(8):
        (folder / str(number)).write_text(prose(300, number))

    def answer(seen):
        if is_summary(seen):
            return SUMMARY
        if seen.last.role == "tool":
            return prose(330)
        return Canned(calls=[("read", {"path": str(int(seen.last.text[8:-1]) % 8)})])

    async def play(server_options, settings):
        """What was sent, and which rows were live."""
        shutil.rmtree(home / "conversations", ignore_errors=True)
        server = serve(answer, **server_options)
        session = await open_session(model=OneAtATime(connect(Settings(Paths.under(home)))))
        session.save_settings(settings)
        await chat(session, 26)
        live = {row.key: row.live for row in rows_of(session)}
        return [re.sub(r"conversations/\S+", "", seen.text) for seen in server.requests], live

    return play


@pytest.mark.parametrize(
    ("key", "value", "server", "others", "live"),
    [
        ("context_limit", 8000, KNOWN, {}, True),
        ("context_limit", 50_000, KNOWN, {}, False),
        ("compaction.trigger_fraction", 0.7, KNOWN, {}, True),
        ("compaction.trigger_fraction", 0.7, UNKNOWN, SMALL_TRIGGER, False),
        ("compaction.trigger_tokens", 7000, UNKNOWN, SMALL_TRIGGER, True),
        ("compaction.trigger_tokens", 7000, KNOWN, {}, False),
        ("compaction.target_fraction", 0.25, KNOWN, {}, True),
        ("compaction.target_fraction", 0.25, UNKNOWN, SMALL_TRIGGER, False),
        ("compaction.target_tokens", 1800, UNKNOWN, SMALL_TRIGGER, True),
        ("compaction.target_tokens", 2000, KNOWN, {}, False),
        ("compaction.summary_word_cap", 100, KNOWN, {}, True),
        ("compaction.summary_word_cap", 100, KNOWN, {"compaction.strategy": "mechanical"}, False),
        ("compaction.retained_user_turns", 4, KNOWN, {}, True),
        ("tool_results.ceiling_bytes", 1000, KNOWN, {}, True),
        ("tool_results.total_budget_bytes", 2000, KNOWN, {}, True),
        ("tool_results.stub_after_turns", 1, KNOWN, {}, True),
        ("tool_results.aging_level", "tight", KNOWN, {}, True),
        ("tool_results.aging_level", "lean", KNOWN, {}, True),
        ("context_limit", 8000, KNOWN, {"models": {"test/mock": {"context_limit": 10_000}}}, False),
    ],
)
async def test_live_means_that_requests_change(play, key, value, server, others, live):
    without, _ = await play(server, others)
    with_it, shown = await play(server, others | {key: value})
    assert shown[key] == live == (with_it != without)
