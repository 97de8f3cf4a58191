import time

import pytest

from tests.context.kit import Log
from tests.support.talk import chat, compactions, reader
from vera.context.compaction.timing import pass_to_run
from vera.context.compaction.trim import Savings

WINDOW = 20_000


def conversation(*, old=0, talk=0, in_hand=0, window=WINDOW, **settings):
    """Thousands of tokens: of output four turns old, of replies, and of the running turn's last steps."""
    log = Log(window, **settings).ask()
    for number in range(old):
        log.run(f"old{number}")
    for _ in range(4):
        log.answer("word " * 250 * talk).ask()
    for number in range(in_hand):
        log.run(f"new{number}")
    return log


def after_a_pass(log, *, is_first=False, is_cold=False):
    rewrites = pass_to_run(log.snapshot(), log.size(), Savings(), is_first=is_first, is_cold=is_cold)
    return log.trim(rewrites).labels() if rewrites else None


LEAN = {"window": 10**6, "tool_results__aging_level": "lean"}
TIMING = {
    "not under the trim level": (conversation(old=9), {"is_first": True, "is_cold": True}, None),
    "the first pass runs for a tenth": (conversation(old=3, talk=9), {"is_first": True}, ""),
    "but not for less": (conversation(old=1, talk=11), {"is_first": True}, None),
    "a later pass waits": (conversation(old=3, talk=9), {}, None),
    "unless the cache is cold": (conversation(old=3, talk=9), {"is_cold": True}, ""),
    "or it frees a quarter": (conversation(old=6, talk=6), {}, ""),
    "or a summary is due": (conversation(old=3, talk=13), {}, ""),
    "under the trigger the work in hand stays": (conversation(talk=5, in_hand=8), {"is_first": True}, None),
    "past it, it stays if older output makes the room": (
        conversation(old=3, talk=9, in_hand=4),
        {},
        "new0 new1 new2 new3",
    ),
    "else its oldest goes": (conversation(talk=8, in_hand=8), {}, "new4 new5 new6 new7"),
    "but not if a summary must follow anyway": (conversation(talk=16, in_hand=1), {}, None),
    "a budget that was set starts a pass": (
        conversation(old=2, in_hand=3, tool_results__total_budget_bytes=16_000),
        {},
        "new0 new1 new2",
    ),
    "and may take the work in hand": (
        conversation(in_hand=5, tool_results__total_budget_bytes=16_000),
        {},
        "new3 new4",
    ),
    "lean trims at any size when that repays the cache": (conversation(old=3, talk=2, **LEAN), {}, ""),
    "and not when it does not": (conversation(old=2, talk=3, **LEAN), {}, None),
    "unless there is no cache": (conversation(old=2, talk=3, **LEAN), {"is_cold": True}, ""),
}


@pytest.mark.parametrize(("log", "circumstances", "staying"), TIMING.values(), ids=TIMING)
def test_when_a_pass_runs(log, circumstances, staying):
    assert after_a_pass(log, **circumstances) == staying


@pytest.mark.parametrize(("pause", "trims"), [(60, 1), (400, 2)])
async def test_a_pause_that_cools_the_cache_lets_a_smaller_pass_run(
    serve, open_session, folder, monkeypatch, pause, trims
):
    serve(reader(folder, tokens=700), window=16384)
    session = await open_session()
    assert await session.send("word " * 4500)
    while not compactions(session) or session.context.request_tokens() < session.policy.trim_at:
        await chat(session, 1)
    assert len(compactions(session)) == 1
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + pause)
    await session.context.make_room()
    assert len(compactions(session, "trim")) == trims
