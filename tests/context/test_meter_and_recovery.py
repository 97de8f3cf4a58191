import pytest

from tests.support.server import Canned
from tests.support.talk import SUMMARY, chat, compactions, is_summary, notices, prose, reader, steps, summaries, talker
from vera.commands.registry import run_command
from vera.errors import ContextError
from vera.messages.entries import AssistantEntry

TOO_LONG = Canned("Your input exceeds the context window of this model", status=400)


@pytest.mark.parametrize("scale", [0.8, 1.0, 1.7])
async def test_the_figure_learns_the_servers_tokenizer(serve, open_session, folder, scale):
    server = serve(reader(folder, calls=3), window=16384, scale=scale)
    session = await open_session()
    await chat(session, 8)
    replies = [entry for entry in session.conversation.live if isinstance(entry, AssistantEntry)]
    assert compactions(session) and not server.overflows
    # A ratio under 1 is only trusted once new text has shown it too.
    assert all(abs(reply.request_tokens / reply.usage.input - 1) < 0.05 for reply in replies[1 + (scale < 1) :])


async def test_a_server_that_reports_nothing_still_never_overflows(serve, open_session):
    server = serve(talker(), window=8192, report_usage=False)
    await chat(await open_session(), 25)
    assert summaries(server) and not server.overflows


async def test_without_usage_the_count_in_an_overflow_error_corrects_the_estimate(serve, open_session):
    server = serve(talker(300), window=8192, report_usage=False, scale=1.6)
    await chat(await open_session(), 50)
    assert len(server.overflows) == 1 and len(summaries(server)) > 2


async def test_after_compact_the_meter_drops_at_once_and_no_second_summary_follows(serve, open_session):
    server = serve(talker(1500), window=16384)
    session = await open_session()
    await chat(session, 9)
    assert session.context.request_tokens() > 0.85 * 16384
    await run_command(session, "/compact")
    assert session.context.request_tokens() < 0.45 * 16384
    await chat(session, 1)
    assert len(summaries(server)) == 1


async def test_the_window_comes_from_the_user_or_the_server_and_says_which(serve, open_session):
    serve(window=1024**2)
    session = await open_session()
    assert (session.policy.window, session.policy.window_source) == (1024**2, "the server")
    session.save_settings({"context_limit": "8k"})
    assert (session.policy.window, session.policy.window_source) == (8192, "your context limit")


async def test_the_categories_add_up_to_the_meter_and_the_window(serve, open_session, folder):
    serve(reader(folder), window=16384, scale=1.3)
    session = await open_session()
    await chat(session, 12)
    report = session.context.report()
    assert sum(report.categories.values()) == session.context.request_tokens() == 16384 - report.reserve - report.free
    assert "trim" in {point.mark for point in report.history}


async def test_a_hidden_window_is_learnt_from_one_overflow(serve, open_session):
    server = serve(talker(), window=8192, publish=False)
    session = await open_session()
    await chat(session, 30)
    assert len(server.overflows) == 1 and session.policy.window == 8192


async def test_an_overflow_error_with_no_figures_is_survived(serve, open_session):
    talk = talker()
    serve(lambda seen: TOO_LONG if seen.tokens > 7000 else talk(seen), publish=False)
    session = await open_session()
    await chat(session, 30)
    assert session.policy.window < 7000


async def test_endless_overflow_errors_end_in_the_providers_message_after_ever_smaller_tries(serve, open_session):
    talk, refusing = talker(), False
    server = serve(lambda seen: TOO_LONG if refusing and not is_summary(seen) else talk(seen))
    session = await open_session()
    await chat(session, 10)
    refusing = True
    assert not await session.send("hi")
    sizes = [seen.tokens for seen in steps(server)[10:]]
    assert 1 < len(sizes) <= 7 and sizes == sorted(set(sizes), reverse=True)
    assert "exceeds the context window" in notices(session)[-1]
    refusing = False
    assert await session.send(prose(3000))


async def test_a_first_request_that_overflows_is_not_repeated(serve, open_session):
    server = serve([TOO_LONG, "Hello."])
    session = await open_session()
    assert not await session.send("hi")
    assert len(server.requests) == 1 and await session.send("hi again")


async def test_an_empty_reply_cut_by_length_is_resumed_once(serve, open_session):
    cut = Canned(finish="length")
    server = serve([cut, "Here it is.", cut, cut, SUMMARY])
    session = await open_session()
    assert await session.send("hi") and session.context.snapshot().items[-1].message.text == "Here it is."
    assert not await session.send("again") and len(server.requests) == 4


async def test_a_count_far_below_what_was_sent_is_warned_of_once(serve, open_session):
    serve(talker(10), scale=0.1)
    session = await open_session()
    for _ in range(3):
        await session.send(prose(6000))
    (warning,) = notices(session)
    assert "may be dropping messages" in warning


@pytest.mark.parametrize("report_usage", [True, False])
async def test_the_figure_is_the_same_after_a_resume_and_follows_new_instructions(
    serve, open_session, folder, report_usage
):
    serve(talker(), report_usage=report_usage)
    session = await open_session()
    await chat(session, 3)
    figure = session.context.request_tokens()
    await session.aclose()
    session = await open_session(resume=True)
    assert session.context.request_tokens() == figure
    await session.aclose()
    (folder / "AGENTS.md").write_text(prose(3000))
    assert (await open_session(resume=True)).context.request_tokens() > figure + 2900


async def test_one_overflow_that_no_compaction_can_help_leaves_the_window_as_it_was(serve, open_session):
    serve(["Hello.", TOO_LONG, TOO_LONG], window=32768)
    session = await open_session()
    await chat(session, 1)
    assert not await session.send(prose(9000))
    assert "exceeds the context window" in notices(session)[-1] and session.policy.window == 32768


@pytest.mark.parametrize("tokens", range(6500, 7200, 100))
async def test_a_message_near_the_limit_is_either_sent_or_handed_back(serve, open_session, tokens):
    server = serve(talker(), window=8192)
    session = await open_session()
    await chat(session, 5)
    try:
        assert await session.send(text := prose(tokens)) and server.requests[-1].last.text == text
    except ContextError:
        assert len(session.rewind_points()) == 5
