from itertools import pairwise

from tests.support.talk import prose, read, shared_prefix, write

PLAN = "1. Write a.\n2. Check it."


async def planned(serve, open_session, folder, plan=PLAN, **options):
    (folder / "notes").write_text("EXPLORED\n" + prose(300))
    server = serve([read("notes"), write("a"), plan, write("a"), "Done."], **options)
    session = await open_session(mode="plan", approve_all=False)
    assert session.plan is None and await session.send("add a")
    return server, session


async def test_planning_changes_nothing_and_accepting_pins_the_plan_and_allows_edits(serve, open_session, folder):
    server, session = await planned(serve, open_session, folder)
    assert (
        "Plan mode is on" in server.requests[0].text
        and server.requests[0].last.text.endswith("add a")
        and not (folder / "a").exists()
    )
    assert [entry.outcome for entry in session.conversation.live if entry.type == "result"] == ["ran", "refused"]
    assert session.plan == PLAN and await session.accept_plan(PLAN)
    assert (folder / "a").exists() and session.mode == "edits" and session.plan is None
    assert [pin.text for pin in session.context.pins] == [PLAN] and "Plan mode is off" in server.requests[-1].text
    assert all(shared_prefix(*pair) for pair in pairwise(server.requests))


async def test_an_edited_plan_replaces_the_exploration_when_asked(serve, open_session, folder):
    server, session = await planned(serve, open_session, folder)
    assert await session.accept_plan("Only write a.", compact=True)
    assert "Only write a." in server.requests[-1].text and "EXPLORED" not in server.requests[-1].text


async def test_a_plan_too_long_to_pin_goes_with_the_message(serve, open_session, folder):
    server, session = await planned(serve, open_session, folder, prose(1200), window=8192)
    assert await session.accept_plan(session.plan)
    assert not session.context.pins and server.requests[3].text.count(prose(1200)) == 2


async def test_an_ordinary_answer_is_no_plan(serve, open_session):
    serve(["Hello."])
    session = await open_session()
    await session.send("hi")
    session.set_mode("plan")
    assert session.plan is None
