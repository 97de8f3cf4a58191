import re
import threading

import pytest

from tests.support.server import Canned, StrictServer
from tests.support.talk import is_summary
from tests.tui.scripts import bash, talk
from vera.providers.discovery import LocalServer

MARKUP = "[/ [/x] [a=b,\n[bold]"


async def test_a_reply_is_drawn_once_as_markdown_with_the_model_and_meter_below(launch):
    async with launch([Canned("# Plan\n\nUse **bold** and `list[int]`.", pause=0.01)]) as vera:
        await vera.send("hi")
        await vera.idle()
        await vera.sees("› hi", "Plan Use bold and list[int].", "test/mock", "cache 0%")
        assert vera.screen.count("Plan") == 1
        assert re.search(r"ctx \d+%$", vera.screen)


async def test_a_cost_from_the_price_list_is_marked_as_estimated(launch):
    with StrictServer(["Hello."], models=("gpt-4o",)) as server:
        async with launch(config={"model": "openai/gpt-4o", "providers": {"openai": server.provider}}) as vera:
            await vera.send("hi")
            await vera.sees("Hello.", "~$0.00")


async def test_text_shows_while_it_streams_and_escape_stops_the_turn(launch):
    async with launch([Canned("So far so good", stall=True), "Back again."]) as vera:
        await vera.send("go")
        await vera.sees("So far so good", "Esc stops")
        vera.press("escape", "escape")
        await vera.sees("Interrupted")
        await vera.idle()
        await vera.send("more")
        await vera.sees("Back again.")
        assert vera.screen.count("So far so good") == 1


async def test_reasoning_is_folded_until_asked_for(launch):
    async with launch([Canned("Done.", reasoning="a private thought")]) as vera:
        await vera.send("hi")
        await vera.sees("Reasoning, 3 words", "Done.")
        assert "private" not in vera.screen
        vera.press("ctrl+o")
        await vera.sees("a private thought")


async def test_a_rate_limit_waits_visibly_and_stops_on_escape(launch):
    async with launch([Canned("Slow down", status=429, headers={"Retry-After": "40"})]) as vera:
        await vera.send("hi")
        await vera.sees("Slow down", "Retrying in")
        vera.press("escape")
        await vera.stops_seeing("Retrying in")
        assert len(vera.server.requests) == 1


async def test_a_dropped_stream_leaves_no_text_behind(launch):
    async with launch([Canned("first try", drop=True), "second try"]) as vera:
        await vera.send("hi")
        await vera.sees("second try")
        assert "first try" not in vera.screen


async def test_tool_rows_fold_output_and_show_diffs_and_errors(launch, folder):
    (folder / "a.py").write_text("kept = 0\nold = 1\n")
    calls = [("read", {"path": "a.py"}), ("edit", {"path": "a.py", "old": "old", "new": "new"})]
    async with launch([Canned(calls=[*calls, ("read", {"path": "gone.py"})]), "Done."], yes=True) as vera:
        await vera.send("go")
        await vera.sees("✓ read a.py", "✓ edit a.py +1 −1", "2 - old = 1 2 + new = 1", "✗ read gone.py", "Done.")
        assert vera.screen.count("kept = 0") == 1
        row = next(y for y, line in enumerate(vera.screen.split("\n")) if "✓ read" in line)
        await vera.pilot.click("#transcript", offset=(5, row))
        await vera.until(lambda: vera.screen.count("kept = 0") == 2)


async def test_a_running_command_shows_its_output_and_dies_on_escape(launch):
    async with launch([bash("echo $((6 * 7)); sleep 60"), "Still here."], yes=True) as vera:
        await vera.send("go")
        await vera.sees("○ bash", "42")
        vera.press("escape")
        await vera.sees("✗ bash")
        await vera.idle()
        await vera.send("hi")
        await vera.sees("Still here.")


async def test_a_subagent_shows_its_steps(launch, folder):
    (folder / "notes.txt").write_text("x")
    hold = threading.Event()
    task, look = Canned(calls=[("task", {"prompt": "Survey"})]), Canned(calls=[("read", {"path": "notes.txt"})])
    async with launch([task, look, Canned("Found it.", hold=hold), "All done."]) as vera:
        await vera.send("go")
        await vera.sees("○ task Survey", "notes.txt")
        hold.set()
        await vera.sees("✓ task", "All done.")


async def test_images_and_files_are_named_under_the_message(launch, folder):
    from PIL import Image

    Image.new("RGB", (40, 30)).save(folder / "shot.png")
    (folder / "a.txt").write_text("one\ntwo\n")
    async with launch(["Seen."]) as vera:
        await vera.send("@shot.png and @a.txt please")
        await vera.sees("+ a.txt", "+ image 40×30", "Seen.")


async def test_outside_text_is_never_taken_for_markup(launch):
    call = Canned(
        reasoning=MARKUP, calls=[("read", {"path": MARKUP}), ("bash", {"command": f"echo '{MARKUP}'", "access": "all"})]
    )
    async with launch([call, Canned(MARKUP, status=400)], size=(100, 60)) as vera:
        vera.paste(MARKUP)
        vera.press("enter", "ctrl+o")
        await vera.sees(f"$ echo '{MARKUP}'", "Yes")
        vera.press("1")
        await vera.idle()
        await vera.sees(f"› {MARKUP}", f"words {MARKUP}", f"✗ read {MARKUP}", f"✓ bash echo '{MARKUP}'")
        vera.app.notify(f"toast {MARKUP}", title="[/title]")
        await vera.sees("[/title]", "toast [/ [/x] [a=b,")


async def test_terminal_codes_never_reach_the_screen(launch):
    printer = bash(r"printf 'a\033[2Jb\033[?10'; sleep 0.2; printf '49hc\033]0;title\007\n1%%\r2%%\n'")
    reply = Canned("x\x1b[2Jy\x1b]0;title\x07z\x07", reasoning="\x1b[?1049l hm", pause=0.001)
    async with launch([printer, reply], yes=True) as vera:
        await vera.send("go")
        await vera.sees("abc 2%", "xyz")
        vera.press("ctrl+o")
        await vera.sees("hm")
        assert not re.search(r"[\x00-\x09\x0b-\x1f]", vera.screen)


async def test_a_message_typed_during_a_turn_joins_its_next_step(launch):
    hold = threading.Event()
    async with launch([Canned(calls=[("glob", {"pattern": "*"})], hold=hold), "Done."]) as vera:
        await vera.send("first")
        await vera.send("second")
        await vera.sees("second queued")
        hold.set()
        await vera.sees("Done.")
        assert vera.sent == ["first", "second"]


async def test_up_takes_a_queued_message_back_and_the_turn_goes_on(launch):
    async with launch([Canned("Thinking", stall=True)]) as vera:
        await vera.send("go")
        await vera.send("a typo")
        await vera.sees("a typo queued")
        vera.press("up")
        await vera.stops_seeing("↑ edits")
        assert (vera.draft, vera.session.queued, vera.session.activity) == ("a typo", [], "working")


async def test_an_interrupt_hands_queued_messages_back_ahead_of_the_draft(launch):
    async with launch([Canned("Thinking", stall=True)]) as vera:
        await vera.send("first")
        await vera.sees("Thinking")
        vera.press(*"second", "enter", *"third", "escape")
        await vera.until(lambda: vera.draft == "second\n\nthird")
        assert len(vera.server.requests) == 1


async def test_a_message_that_is_not_accepted_returns_to_the_composer(launch):
    async with launch(window=4096) as vera:
        vera.paste(huge := "word " * 9000)
        vera.press("enter")
        await vera.sees("✗")
        assert vera.app.chat.composer.draft.text == huge
        assert not vera.server.requests


async def test_during_a_turn_screens_open_and_compaction_is_refused(launch):
    async with launch([Canned("Thinking", stall=True)]) as vera:
        await vera.send("go")
        await vera.sees("Thinking")
        await vera.send("/compact")
        await vera.sees("Compaction runs between turns. Try again once this one finishes.")
        await vera.send("/help")
        await vera.sees("Commands", "/compact")
        vera.press("escape")
        await vera.sees("Thinking", "Esc stops")


SUMMARY = (
    "## Context\nA long talk about numbers.\n## Decisions\nNone so far.\n## Files modified\nNone.\n"
    "## Tools used\nNone.\n## Open questions / TODO\nGo on with the next question."
)


@pytest.mark.parametrize("summary", [{"text": SUMMARY}, {"text": "No such model", "status": 400}])
async def test_a_message_sent_during_a_compaction_is_held_then_delivered_once(launch, summary):
    hold = threading.Event()
    async with launch([Canned(**summary, hold=hold), "Delivered."], prepare=talk(8)) as vera:
        await vera.send("/compact")
        await vera.sees("Compacting")
        vera.press(*"held", "enter", *"draft")
        await vera.sees("held queued", "› draft")
        hold.set()
        await vera.sees("Delivered.")
        assert [text.count("held") for text in vera.sent if "held" in text] == [1]
        assert vera.draft == "draft"


async def test_escape_stops_a_compaction_with_nothing_changed_or_lost(launch):
    async with launch([Canned(stall=True)], prepare=talk(8)) as vera:
        await vera.send("/compact")
        await vera.sees("Compacting")
        vera.press(*"held", "enter", "escape")
        await vera.sees("› held", "The earlier messages are as they were.")
        await vera.until(lambda: vera.draft == "held")
        assert not [entry for entry in vera.session.conversation.entries if entry.type == "compaction"]


async def test_a_background_summary_shows_in_the_status_line_while_it_runs(launch):
    hold = threading.Event()

    def answer(seen):
        return Canned(SUMMARY, hold=hold) if is_summary(seen) else "Done."

    config = {"compaction": {"trigger_fraction": 0.5}}
    async with launch(answer, prepare=talk(25), window=8192, config=config) as vera:
        await vera.send("hi")
        await vera.sees("Done.", "summarizing · test/mock")
        hold.set()
        await vera.sees("Summarized the earlier messages")
        await vera.stops_seeing("summarizing ·")


async def test_a_receipt_opens_to_the_summary_and_compacted_messages_can_be_found(launch):
    async with launch([SUMMARY], prepare=talk(8), size=(80, 50)) as vera:
        await vera.send("/compact")
        await vera.sees("▸", "→")
        assert "A long talk" not in vera.screen
        vera.press("ctrl+o")
        await vera.sees("A long talk about numbers.")
        await vera.send("/search answer 0")
        await vera.sees("› question 0", "Match 1 of 1")


@pytest.mark.parametrize("notify", [True, False])
async def test_automatic_receipts_follow_the_notify_setting(launch, notify):
    config = {"compaction": {"notify": notify, "strategy": "mechanical"}}
    async with launch(["Done."], prepare=talk(45), window=8192, config=config) as vera:
        await vera.send("hi")
        await vera.sees("Done.")
        assert any(entry.type == "compaction" for entry in vera.session.conversation.entries)
        assert ("→" in vera.screen) == notify


async def test_with_no_model_a_card_shows_what_was_found_and_nothing_is_sent(launch):
    with StrictServer(models=("tiny",)) as local:
        async with launch(
            config={"model": None, "providers": {}}, local_servers=[LocalServer("local", local.url)]
        ) as vera:
            await vera.sees("No model is set up", "/model", "/demo", "/tiny", "ctx –")
            await vera.send("hello")
            await vera.until(lambda: vera.draft == "hello")
            vera.press(*"/model")
            await vera.until(lambda: vera.draft == "/model")
        assert not local.requests


async def test_new_starts_an_empty_transcript(launch):
    async with launch(prepare=talk(1)) as vera:
        await vera.sees("question 0")
        await vera.send("/new")
        await vera.stops_seeing("question 0")


async def test_the_demo_is_labelled_and_there_is_a_way_back(launch):
    async with launch(prepare=talk(1)) as vera:
        await vera.send("/demo")
        await vera.sees("DEMO, a scripted stand-in", "✓")
        assert "question 0" not in vera.screen
        vera.press("ctrl+d")
        await vera.sees("question 0", "test/mock")
        assert not vera.server.requests
