import pytest
from textual import events

from tests.support.server import Canned
from tests.tui.scripts import bash, talk
from vera.messages.chat import TextDelta
from vera.tui.transcript.painter import Painter


def transcript(vera):
    return vera.screen.split("\n")[: vera.app.chat.transcript.size.height]


async def test_scrolling_stays_put_while_text_streams(launch):
    async with launch([Canned("Streaming\n", stall=True)], prepare=talk(5)) as vera:
        await vera.send("go")
        await vera.sees("Streaming")
        vera.press("pageup")
        await vera.sees("more below")
        before = transcript(vera)
        for listener in vera.session.listeners:
            listener(TextDelta("more text\n" * 100 + "The end"))
        await vera.pilot.pause(0.2)
        assert transcript(vera) == before
        vera.press("ctrl+end")
        await vera.sees("The end")


async def test_pages_and_the_wheel_reach_both_ends_and_skip_nothing(launch):
    async with launch(prepare=talk(4)) as vera:
        await vera.sees("answer 3")
        vera.press("ctrl+home")
        await vera.sees("Vera", "question 0")
        before = transcript(vera)
        vera.press("pagedown")
        await vera.until(lambda: transcript(vera)[:2] == before[-2:] and "question 0" not in vera.screen)
        for _ in range(30):
            vera.app.post_message(events.MouseScrollDown(None, 5, 5, 0, 0, 0, False, False, False))
        await vera.sees("answer 3")
        await vera.stops_seeing("more below")


async def test_a_resize_reflows_and_keeps_the_place(launch):
    async with launch(prepare=talk(9)) as vera:
        vera.press("ctrl+home")
        await vera.sees("question 0")
        await vera.pilot.resize_terminal(200, 30)
        await vera.sees("question 0", "question 2")
        assert max(map(len, transcript(vera))) > 190


async def test_the_work_of_drawing_does_not_grow_with_the_history(launch, monkeypatch):
    draw, costs = Painter._draw, []
    monkeypatch.setattr(Painter, "_draw", lambda painter, part: drawn.add(part) or draw(painter, part))
    for turns in (10, 1000):
        drawn = set()
        async with launch(prepare=talk(turns), window=2**20) as vera:
            await vera.sees(f"answer {turns - 1}")
            vera.app.post_message(events.AppBlur())
            vera.app.post_message(events.AppFocus())
            await vera.pilot.resize_terminal(90, 24)
            vera.press(*"typing", "pageup", "ctrl+home")
            await vera.sees("› typing", "question 0")
            costs.append((len(vera.app.screen.query("*")), len(drawn)))
    assert costs[0] == costs[1]


async def test_search_finds_folded_text_steps_through_matches_and_keeps_the_draft(launch):
    async with launch([bash("echo Needle | rev; seq 100"), "An eldeen again."], yes=True, prepare=talk(3)) as vera:
        await vera.send("go")
        await vera.sees("again.")
        vera.press(*"draft", "ctrl+f", *"ELDEEN")
        await vera.sees("Match 2 of 2")
        assert "eldeeN" not in vera.screen
        vera.press("enter")
        await vera.sees("Match 1 of 2", "eldeeN 1 2")
        vera.press("x")
        await vera.sees("No match")
        vera.press("escape")
        await vera.until(lambda: vera.draft == "draft")


async def test_tab_opens_one_result_at_a_time(launch):
    async with launch([bash("seq 100 160"), bash("seq 200 260"), "Done."], yes=True) as vera:
        await vera.send("go")
        await vera.sees("Done.")
        vera.press("tab")
        await vera.sees("▎✓ bash seq 200 260")
        vera.press("up", "up", "enter")
        await vera.sees("▎✓ bash seq 100 160", "▎ 100 ▎ 101")
        vera.press("down")
        await vera.sees("157 158 159 160 ▎✓ bash seq 200 260 61 lines ▎ 258")
        vera.press("up", "enter")
        await vera.sees("61 lines ▎ 158", "Done.")
        vera.press(*"next")
        await vera.sees("› next")
        assert "▎" not in vera.screen


async def test_tab_reaches_a_result_that_is_out_of_sight_and_escape_leaves_the_turn_running(launch):
    async with launch([bash("seq 9"), Canned("more\n\n" * 40 + "Finis\n", stall=True)], yes=True) as vera:
        await vera.send("go")
        await vera.sees("Finis")
        vera.press("tab")
        await vera.sees("▎✓ bash seq 9")
        vera.press("escape")
        await vera.stops_seeing("▎")
        assert vera.session.activity == "working"


async def test_tab_with_nothing_to_open_says_so(launch):
    async with launch(prepare=talk(2)) as vera:
        vera.press("tab", "up", "down", "enter")
        await vera.sees("Nothing is folded yet")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(programs))
    return programs


async def test_copy_claims_success_only_when_a_clipboard_program_took_the_text(launch, programs):
    async with launch(["The **answer**."]) as vera:
        await vera.send("hi")
        await vera.idle()
        await vera.send("/copy")
        await vera.sees("Asked the terminal to copy", "Shift+drag", "/export")
        (programs / "xclip").write_text(f"#!/bin/sh\n/bin/cat > {programs}/copied")
        (programs / "xclip").chmod(0o755)
        await vera.send("/copy")
        await vera.sees("Copied 15 characters.")
        assert (programs / "copied").read_text() == vera.app.clipboard == "The **answer**."


async def test_dragging_selects_and_copies(launch, programs):
    async with launch(["```\nif a:\n    b()\nrest\n```"]) as vera:
        await vera.send("hi")
        await vera.sees("b()")
        row = next(y for y, line in enumerate(transcript(vera)) if "if a:" in line)
        await vera.pilot.mouse_down("#transcript", offset=(0, row))
        await vera.pilot.hover("#transcript", offset=(30, row + 1))
        await vera.pilot.mouse_up("#transcript", offset=(30, row + 1))
        await vera.until(lambda: vera.app.clipboard == "if a:\n    b()")


def backgrounds(vera):
    """Of the whole screen but the cursor."""
    segments = (segment for strip in vera.app.screen._compositor.render_strips() for segment in strip)
    return {style.bgcolor for text, style, _ in segments if text != " " and style and style.bgcolor}


async def test_the_theme_follows_the_setting(launch):
    async with launch(prepare=talk(1), config={"theme": "light"}) as vera:
        vera.press(*"draft")
        await vera.sees("answer 0", "draft")
        await vera.until(lambda: all(min(colour.triplet) > 200 for colour in backgrounds(vera)))
        vera.session.save_settings({"theme": "dark"})
        await vera.until(lambda: all(max(colour.triplet) < 60 for colour in backgrounds(vera)))
