import re
import subprocess

from tests.support.server import Canned
from tests.tui.scripts import bash


async def test_the_status_line_has_the_folder_and_branch_when_there_is_room(launch, folder):
    subprocess.run(["git", "init", "-q", "-b", "a-long-name-for-a-topic-branch", folder], check=True)
    async with launch(size=(120, 24)) as vera:
        await vera.sees("ask mode", f"{folder.name} (a-long-name-for-a-topic-branch)")
        await vera.pilot.resize_terminal(60, 24)
        await vera.stops_seeing("(a-long")
        assert re.search(r"test/mock +ctx \d+%$", vera.screen)


async def test_the_status_line_says_whether_there_is_a_sandbox_and_counts_jobs(launch):
    async with launch() as vera:
        vera.press("shift+tab")
        await vera.sees("edits mode")
        await vera.until(lambda: vera.session.is_sandboxed is not None)
        await vera.sees("mode · sandbox" if vera.session.runner.is_sandboxed else "mode · no sandbox")
    async with launch([bash("echo up; sleep 60", background=True), "Started."], yes=True) as vera:
        await vera.send("go")
        await vera.sees("Started.", "approving all · no sandbox · 1 job")


async def test_a_turn_ends_with_what_really_changed(launch):
    write = Canned(calls=[("write", {"path": "a.txt", "content": "one\ntwo\n"})])
    async with launch(["I have fixed it.", write, "Done."], yes=True) as vera:
        await vera.send("fix")
        await vera.sees("I have fixed it. ─ no files changed ·")
        await vera.send("really")
        await vera.sees("Done. ─ 1 file changed, +2 −0 ·")


async def test_a_command_row_names_the_files_that_it_changed(launch, folder):
    (folder / "old.txt").write_text("x")
    async with launch([bash("mv old.txt new.txt"), "Done."], yes=True) as vera:
        await vera.send("go")
        await vera.sees("created new.txt", "deleted old.txt")


async def test_escape_at_the_first_question_stops_the_turn_and_each_call_keeps_its_subject(launch, folder):
    calls = [("write", {"path": name, "content": "x"}) for name in ("a.txt", "b.txt", "c.txt")]
    async with launch([Canned(calls=calls)]) as vera:
        await vera.send("go")
        await vera.sees("1 Yes")
        vera.press("escape")
        await vera.sees("⊘ write a.txt refused", "⊘ write b.txt skipped", "⊘ write c.txt skipped", "─ stopped")
        assert len(vera.server.requests) == 1
        assert not list(folder.iterdir())


async def test_a_finished_task_opens_to_its_whole_prompt_and_steps(launch, folder):
    (folder / "notes.txt").write_text("x")
    task = Canned(calls=[("task", {"prompt": "Survey " + "the notes and " * 30 + "report briefly"})])
    async with launch([task, Canned(calls=[("read", {"path": "notes.txt"})]), "Found it.", "Done."]) as vera:
        await vera.send("go")
        await vera.sees("✓ task Survey", "1 step", "Done.")
        vera.press("tab", "enter")
        await vera.sees("report briefly", "· read notes.txt", "Found it.")


async def test_a_deeper_folders_instructions_leave_a_line(launch, folder):
    (folder / "sub").mkdir()
    (folder / "sub/AGENTS.md").write_text("Use tabs.")
    (folder / "sub/a.py").write_text("x")
    async with launch([Canned(calls=[("read", {"path": "sub/a.py"})]), "Done."]) as vera:
        await vera.send("go")
        await vera.sees("+ Instructions from sub/AGENTS.md")


async def test_a_shell_command_runs_during_a_turn(launch):
    async with launch([Canned("Thinking", stall=True)]) as vera:
        await vera.send("go")
        await vera.sees("Thinking")
        await vera.send("!echo $((6 * 7))")
        await vera.sees("42", "Esc stops")


async def test_the_first_message_is_sent_at_launch(launch):
    async with launch(["On it."], first_message="fix the bug") as vera:
        await vera.sees("› fix the bug", "On it.")


async def test_custom_commands_complete_and_are_in_the_palette_and_in_help(launch, folder):
    (commands := folder / ".agents/commands").mkdir(parents=True)
    (commands / "review.md").write_text("---\ndescription: Look for [bugs]\n---\nReview $ARGUMENTS")
    async with launch(["Reviewed."]) as vera:
        await vera.until(lambda: vera.session.recipes)
        vera.press("ctrl+p", *"bugs")
        await vera.sees("/review", "Look for [bugs]")
        vera.press("escape")
        await vera.stops_seeing("Command palette")
        await vera.send("/help")
        await vera.sees("Commands")
        vera.press("end")
        await vera.sees("/review Look for [bugs]")
        vera.press("escape")
        await vera.stops_seeing("/review")
        vera.press(*"/rev")
        await vera.sees("› /review Look for [bugs]")
        vera.press("tab", *"a.py", "enter")
        await vera.sees("Reviewed.")
        assert "Review a.py" in vera.sent[0]


async def test_ctrl_t_shows_the_last_diff_whole(launch):
    content = "".join(f"x{n} = {n}\n" for n in range(40))
    async with launch([Canned(calls=[("write", {"path": "a.py", "content": content})]), "Done."], yes=True) as vera:
        await vera.send("go")
        await vera.sees("Ctrl+T full screen", "Done.")
        vera.press("ctrl+t", "end")
        await vera.sees("40 + x39 = 39")
