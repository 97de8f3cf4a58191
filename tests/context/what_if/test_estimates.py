"""Estimates from one conversation, against running the same conversation again under the other settings."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.agent.test_overrides import OneAtATime
from tests.support.server import Canned
from tests.support.talk import SUMMARY, chat, compactions, is_summary, prose, read, write
from vera.config.dotted import with_value
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.context.what_if.estimator import Estimator, NothingToGoOn
from vera.context.what_if.replay import Past, Replayer
from vera.messages.entries import AssistantEntry, ResultEntry, SpendEntry
from vera.messages.tooling import Decision
from vera.providers.connect import connect

TURNS = 14


def past_of(session):
    return Past.of(session.conversation, session.context, session.model.ref, session.policy)


def trial(session, key, value):
    return session.settings.as_if(with_value(session.settings.config, key, value))


def billed(session):
    """From what the server reported."""
    total = 0
    for entry in session.conversation.live:
        if isinstance(entry, AssistantEntry | SpendEntry):
            total += 0.1 * entry.usage.cached + 1.25 * (entry.usage.input - entry.usage.cached)
            total += 5 * entry.usage.output if isinstance(entry, SpendEntry) else 0
    return total


@pytest.fixture
def work(serve, open_session, folder, home):
    """Each turn reads a file and answers at length. The last also edits the file that the first read."""
    for number in range(TURNS):
        (folder / f"f{number}").write_text(
            f"the_limit_of_{number} = compute(the_first, {number})\n{prose(700, number)}"
        )
    old = "the_limit_of_0 = compute(the_first, 0)"

    def answer(seen):
        if is_summary(seen):
            return f"{SUMMARY}\n{prose(160)}"
        if seen.last.role == "tool":
            return prose(350)
        number = int(seen.last.text.rpartition("message ")[2][:-1])
        if number == TURNS - 1:
            return Canned(calls=[("edit", {"path": "f0", "old": old, "new": f"{old} + 1"})])
        return Canned(calls=[("read", {"path": f"f{number}"})])

    async def work(settings, turns=TURNS):
        (folder / "f0").write_text(f"{old}\n{prose(700)}")
        serve(answer, window=24_000)
        session = await open_session(model=OneAtATime(connect(Settings(Paths.under(home)))))
        session.approver = pytest.fail  # someone is there, as on the screen, so summaries start while they read
        session.save_settings(settings)
        await chat(session, turns)
        return session

    return work


async def test_estimates_agree_with_real_runs(work):
    session = await work({})
    replayer = Replayer(past_of(session))
    as_it_was = await replayer.score(session.settings)
    assert as_it_was.steps == 2 * TURNS and as_it_was.billed == pytest.approx(billed(session), rel=0.01)
    errors = []
    for key, value in (("tool_results.ceiling_bytes", 1024), *(("context_limit", n) for n in (5200, 6300, 7700, 9100))):
        score, real = await replayer.score(trial(session, key, value)), await work({key: value})
        errors.append(abs(score.billed / billed(real) - 1))
        assert score != as_it_was
        assert score.summaries == pytest.approx(len(compactions(real, "summary")), abs=1)
    # A few tokens either side of a threshold move a whole trim or summary, which in so short a run is a large part.
    *usual, worst = sorted(errors)
    assert max(usual) < 0.03 and worst < 0.15


async def test_an_edit_of_text_that_had_left_is_a_look_up(work):
    session = await work({"tool_results.aging_level": "relaxed"})
    replayer = Replayer(past_of(session))
    roomy = await replayer.score(session.settings)
    cramped = await replayer.score(trial(session, "context_limit", 6000))
    assert (roomy.edits, roomy.lost, cramped.blind, cramped.lost) == (1, 0, 1, 1)


async def test_the_users_own_pins_and_compactions_are_replayed(work):
    session = await work({}, turns=6)
    pin = session.context.pin("Keep the API as it is.")
    session.context.trim_item(session.context.report().largest[0].id)
    await chat(session, 1, start=6)
    session.context.commit(await session.context.plan("llm", "default", "", fall_back=False))
    session.context.unpin(pin)
    await chat(session, 3, start=7)
    score = await Replayer(past_of(session)).score(session.settings)
    assert score.summaries == 1 and score.billed == pytest.approx(billed(session), rel=0.05)


async def test_the_estimator_changes_nothing_runs_no_project_file_and_survives_a_cancel(work, folder, monkeypatch):
    session = await work({}, turns=3)
    (folder / "pickle.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(folder)
    stored = {path: path.stat().st_size for path in session.conversation.path.rglob("*")}
    estimator = Estimator(past_of(session))
    dropped = asyncio.create_task(estimator.estimate(trial(session, "tool_results.ceiling_bytes", 500)))
    await asyncio.sleep(0)
    dropped.cancel()
    async with asyncio.timeout(30):
        assert await estimator.estimate(session.settings) == await Replayer(past_of(session)).score(session.settings)
        assert await estimator.estimate(trial(session, "context_limit", 500)) is None
        await estimator.aclose()
    assert stored == {path: path.stat().st_size for path in session.conversation.path.rglob("*")}
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("missing", [AssistantEntry | ResultEntry, ResultEntry, AssistantEntry])
async def test_an_empty_or_damaged_conversation_gives_nothing_to_go_on(work, missing):
    session = await work({}, turns=2)
    past = past_of(session)
    estimator = Estimator(replace(past, live=[entry for entry in past.live if not isinstance(entry, missing)]))
    with pytest.raises(NothingToGoOn, match="nothing to go on"):
        await asyncio.wait_for(estimator.estimate(session.settings), 30)
    await estimator.aclose()


async def test_a_trim_by_hand_during_a_call_is_replayed_like_one_before_it(serve, open_session, folder):
    async def cost_when_lean(*, during_the_call):
        def trim():
            session.context.trim_item(max(i.id for i in session.context.snapshot().items if i.tokens > 500))

        async def approver(approval):
            if during_the_call:
                trim()
            return Decision("yes")

        turns = [read(f"f{number}") for number in range(9)] + [write(f"{during_the_call}")]
        serve([reply for turn in turns for reply in (turn, "Done.")] + ["Done."] * 6, window=16384)
        session = await open_session(approve_all=False)
        session.approver = approver
        await chat(session, 9)
        if not during_the_call:
            trim()
        await chat(session, 7)
        return (await Replayer(past_of(session)).score(trial(session, "tool_results.aging_level", "lean"))).billed

    for number in range(9):
        (folder / f"f{number}").write_text(prose(1500, number))
    before, during = await cost_when_lean(during_the_call=False), await cost_when_lean(during_the_call=True)
    assert during == pytest.approx(before, rel=0.03)
