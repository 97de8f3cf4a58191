"""A turn ends, whatever the model does."""

import asyncio
from itertools import count, cycle

import pytest

from tests.support.process import vera
from tests.support.server import Canned
from tests.support.talk import answering, chat, notices, read, run, write
from vera.agent.limits import Limits
from vera.agent.runtime import PARALLEL_SUBAGENTS
from vera.messages.tooling import Decision


def edit(old, new):
    return Canned(calls=[("edit", {"path": "a.txt", "old": old, "new": new})])


def results(session):
    return [entry for entry in session.conversation.live if entry.type == "result"]


TIMED_FAILURE = run('echo "1 failed in 0.$RANDOM""s"; false')


@pytest.mark.parametrize(
    "steps",
    [[read("a.txt")], [read("nope"), read("neither")], [edit("one", "two"), TIMED_FAILURE, edit("two", "one")]],
    ids=["one success", "two failures", "edit, test, revert"],
)
async def test_a_model_in_a_loop_is_told_once_and_then_stopped(serve, open_session, folder, steps):
    (folder / "a.txt").write_text("one\n")
    replies = cycle(steps)
    server = serve(lambda _: next(replies))
    session = await open_session()
    assert not await session.send("go") and "round in circles" in notices(session)[-1]
    assert len(server.requests) <= 10 * len(steps) and server.requests[-1].text.count("repeating yourself") == 1


async def test_polling_whose_output_changes_is_no_loop(serve, open_session):
    server = serve([run("echo x >> ticks; wc -l ticks")] * 12 + ["Done."])
    await chat(await open_session(), 1)
    assert "repeating" not in server.requests[-1].text


async def test_someone_at_the_screen_is_asked_whether_a_loop_may_go_on(serve, open_session):
    server = serve(lambda seen: "Fine." if "look in src" in seen.text else read("nope"))
    approver = answering("yes", Decision("no", "look in src"))
    await chat(await open_session(approver=approver, approve_all=False), 1)
    assert ["circles" in question.title for question in approver.asked] == [True, True] and len(server.requests) == 20


async def test_the_step_limit_counts_subagents_and_leaves_a_conversation_that_goes_on(serve, open_session):
    numbers = count()

    def answer(seen):
        if seen.last.text == "hi":
            return "Hello."
        return Canned(calls=[("task", {"prompt": "look"})]) if "task" in seen.tools else read(f"{next(numbers)}")

    server = serve(answer)
    session = await open_session(limits=Limits(steps=4))
    assert not await session.send("go") and len(server.requests) == 4
    assert notices(session) == ["Stopped at the limit of 4 steps. --max-steps changes it."]
    assert await session.send("hi") and not server.invalid


def test_limits_end_a_run_with_status_1(serve, folder):
    numbers = count()
    server = serve(lambda _: read(f"{next(numbers)}"), models=("gpt-4o",))
    status, out, err = vera(folder, "-p", "go", "--max-steps", "2")
    assert (status, out, len(server.requests)) == (1, "", 2) and "limit of 2 steps" in err


async def test_the_cost_limit_counts_subagents(serve, open_session, monkeypatch):
    monkeypatch.setattr("vera.agent.spend.price", lambda *_: 0.4)
    numbers = count()
    task = Canned(calls=[("task", {"prompt": "look"})])
    server = serve(lambda seen: task if "task" in seen.tools else read(f"{next(numbers)}"))
    session = await open_session(limits=Limits(dollars=1))
    assert not await session.send("go") and len(server.requests) == 3 and "$1.2000" in notices(session)[-1]


async def test_a_cost_limit_that_cannot_apply_says_so(serve, open_session):
    serve([read("nope"), "Done."])
    session = await open_session(limits=Limits(dollars=1))
    assert await session.send("go") and "no known cost" in session.notices[0]


@pytest.mark.parametrize("calls", [write("a", "b", "c"), read("../a", "../b", "../c")])
async def test_stop_at_the_first_of_three_questions_ends_the_turn(serve, open_session, calls):
    server = serve([calls, "Hello."])
    asked, screen = [], asyncio.Lock()

    async def approver(approval):
        async with screen:
            asked.append(approval)
            await asyncio.sleep(0)
        return Decision("stop")

    session = await open_session(approver=approver, approve_all=False)
    assert not await session.send("go") and len(asked) == len(server.requests) == 1
    assert [result.outcome for result in results(session)] == ["refused", "skipped", "skipped"]
    assert all(result.subject for result in results(session)) and session.conversation.live[-1].outcome == "stopped"
    assert await session.send("hi") and not server.invalid


async def test_a_refusal_with_a_reason_goes_on_to_the_next_call(serve, open_session, folder):
    serve([write("a", "b"), "Done."])
    session = await open_session(approver=answering(Decision("no", "not that one"), "yes"), approve_all=False)
    assert await session.send("go") and (folder / "b").exists() and results(session)[0].reason == "not that one"


async def test_stop_at_a_subagents_question_ends_the_whole_turn(serve, open_session):
    task = Canned(calls=[("task", {"prompt": "write"})])
    server = serve(lambda seen: task if "task" in seen.tools else write("a"))
    session = await open_session(approver=answering("stop"), approve_all=False)
    assert not await session.send("go") and len(server.requests) == 2 and len(results(session)) == 1


async def test_an_empty_reply_gets_one_more_try(serve, open_session):
    serve(["", "Here it is.", "", ""])
    session = await open_session()
    assert await session.send("go")
    assert not await session.send("again") and "without an answer" in notices(session)[-1]


async def test_subagents_run_together_up_to_a_limit(serve, open_session, folder):
    def answer(seen):
        if "task" not in seen.tools:
            wait = f"until [ $(ls | wc -l) -ge {PARALLEL_SUBAGENTS} ]; do sleep 0.05; done"
            return "Done." if seen.last.role == "tool" else run(f"touch {seen.last.text}; {wait}")
        tasks = [("task", {"prompt": f"t{number}"}) for number in range(PARALLEL_SUBAGENTS + 1)]
        return "All done." if seen.last.role == "tool" else Canned(calls=tasks)

    server = serve(answer)
    session = await open_session()
    assert await asyncio.wait_for(session.send("go"), 60) and not any(result.is_error for result in results(session))
    order = [seen.last.text if seen.last.role == "user" else "result" for seen in server.requests]
    assert order.index("result") < order.index(f"t{PARALLEL_SUBAGENTS}")
    assert results(session)[0].steps[0].startswith("bash touch t0")
