import asyncio

import pytest

from tests.support.server import Canned
from tests.tui.scripts import bash
from vera.messages.tooling import Approval
from vera.tui.chat import approval


def write(path):
    return Canned(calls=[("write", {"path": path, "content": "fresh\n"})])


async def test_yes_runs_the_call_once_and_rings_the_bell(launch, folder, monkeypatch):
    async with launch([write("a.txt"), write("b.txt"), "Done."]) as vera:
        monkeypatch.setattr(vera.app, "bell", lambda: rings.append(1))
        rings = []
        await vera.send("go")
        await vera.sees("a.txt", "1 + fresh", "1 Yes", "Esc No, and stop")
        assert rings
        assert not (folder / "a.txt").exists()
        vera.press("1")
        await vera.sees("✓ write a.txt", "b.txt", "1 Yes")
        vera.press("escape")
        await vera.idle()
        assert [path.name for path in folder.iterdir()] == ["a.txt"]


async def test_always_says_what_it_covers_and_is_not_asked_again(launch, folder):
    async with launch([write("a.txt"), write("b.txt"), "Done."]) as vera:
        await vera.send("go")
        await vera.sees("1 Yes")
        await vera.sees("2 Yes, always: edits inside")
        assert str(folder) in "".join(vera.screen.split())
        vera.press("2")
        await vera.sees("Done.")
        assert (folder / "b.txt").exists()


async def test_a_refusal_can_carry_a_reason_and_the_draft_survives_it(launch, folder):
    async with launch([bash("touch made", access="all"), "Understood."]) as vera:
        vera.press(*"go", "enter", *"my draft")
        await vera.sees("3 No, and say why")
        vera.press("3")
        await vera.sees("Why not?")
        vera.press("escape")
        await vera.sees("3 No, and say why", "› my draft")
        vera.press("3", *"use make 1st")
        await vera.sees("Why not?", "› use make 1st")
        assert "Pause typing" not in vera.screen
        vera.press("enter")
        await vera.sees("Understood.")
        assert "use make 1st" in vera.server.requests[-1].messages[-1].content
        assert vera.draft == "my draft"
        assert not (folder / "made").exists()


@pytest.mark.parametrize(("before", "after"), [("python 3.", "12"), ("", "1. first"), ("", "21")])
async def test_typing_never_answers_a_prompt_that_has_just_appeared(launch, monkeypatch, before, after):
    for name in ("TYPING_PAUSE", "JUST_APPEARED", "NEXT_KEY"):
        monkeypatch.setattr(approval, name, 60)
    async with launch() as vera:
        vera.press(*before)
        await vera.until(lambda: vera.draft == before)
        asking = asyncio.create_task(vera.session.approver(Approval("Run this?", always="all")))
        await vera.sees("Run this?")
        vera.press(*after)
        await vera.sees(f"› {before}{after}", "Pause typing")
        assert not asking.done()
        asking.cancel()


async def test_questions_asked_together_show_one_at_a_time(launch):
    async with launch() as vera:
        asking = asyncio.gather(*(vera.session.approver(Approval(title)) for title in ("First?", "Second?")))
        await vera.sees("First?")
        assert "Second?" not in vera.screen
        vera.press("1")
        await vera.sees("Second?")
        vera.press("escape")
        assert [decision.answer for decision in await asking] == ["yes", "stop"]


async def test_a_long_command_scrolls_and_hides_nothing(launch):
    command = "echo safe\rrm x\x1b[2K\u202e\n" + "".join(f"echo {n}\n" for n in range(60)) + "echo last"
    async with launch([bash(command, access="all")]) as vera:
        await vera.send("go")
        await vera.sees(r"echo safe\rrm x\x1b[2K\u202e", "there is more", "1 Yes")
        vera.press(*["pagedown"] * 12)
        await vera.sees("echo 59 echo last ↑ the end")


async def test_ctrl_c_at_a_prompt_stops_the_turn(launch, folder):
    async with launch([write("a.txt")]) as vera:
        await vera.send("go")
        await vera.sees("1 Yes")
        vera.press("ctrl+c")
        await vera.stops_seeing("Yes")
        await vera.idle()
        assert len(vera.server.requests) == 1
        assert not (folder / "a.txt").exists()


async def test_shift_tab_goes_through_the_modes_and_edits_go_ahead_in_the_project_only(launch, folder, tmp_path):
    async with launch([write("a.txt"), write(str(tmp_path / "outside.txt"))]) as vera:
        vera.press("shift+tab")
        await vera.sees("edits mode")
        await vera.send("go")
        await vera.sees("outside.txt", "1 Yes")
        assert (folder / "a.txt").exists()
        vera.press("shift+tab")
        await vera.sees("plan mode")
        vera.press("shift+tab")
        await vera.sees("ask mode")


def long_diff(lines):
    return Approval("Write a.py", f"@@ -0,0 +1,{lines} @@" + "".join(f"\n+x{n} = {n}" for n in range(lines)), "diff")


async def test_a_diff_of_fifteen_lines_shows_whole_on_a_small_terminal(launch):
    async with launch() as vera:
        asking = asyncio.create_task(vera.session.approver(long_diff(15)))
        await vera.sees("Write a.py", "1 + x0 = 0", "15 + x14 = 14", "1 Yes", "Esc No", "ctx")
        assert "there is more" not in vera.screen
        asking.cancel()


async def test_a_long_question_makes_room_for_the_menu_and_for_a_smaller_terminal(launch):
    async with launch() as vera:
        asking = asyncio.create_task(vera.session.approver(long_diff(60)))
        await vera.sees("there is more")
        vera.press("/")
        await vera.sees("/compact", "1 + x0", "ctx")
        vera.press("backspace")
        await vera.pilot.resize_terminal(60, 16)
        await vera.sees("1 + x0", "1 Yes", "ctx")
        asking.cancel()


async def test_a_question_opens_on_the_full_screen_and_can_be_answered_there(launch):
    async with launch() as vera:
        asking = asyncio.create_task(vera.session.approver(long_diff(60)))
        await vera.sees("Ctrl+T full screen")
        vera.press("ctrl+t", "end")
        await vera.sees("60 + x59", "1 yes")
        vera.press("2", "escape")
        await vera.sees("1 Yes")
        assert not asking.done()
        vera.press("ctrl+t", "1")
        await vera.until(asking.done)
        assert asking.result().answer == "yes"
