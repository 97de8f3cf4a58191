import threading

import pytest

from tests.support.server import Canned
from vera.tui.chat.completion import FileIndex
from vera.tui.chat.draft import Draft
from vera.tui.chat.input_history import KEPT, InputHistory

LINES = "".join(f"  line {n}\t[x]\n" for n in range(60))


def agree(seen):
    return f"Reply {len(seen.messages)}."


async def test_keys_in_one_burst_act_in_order(launch):
    async with launch(agree) as vera:
        vera.press(*"abx", "backspace", "c", "ctrl+j", "e", "left", "d", "enter", *"next")
        await vera.sees("Reply 1.")
        assert (vera.sent, vera.draft) == (["abc\nde"], "next")


async def test_a_large_paste_is_folded_and_sent_exactly_also_from_history_after_a_restart(launch):
    async with launch(agree) as vera:
        vera.paste(LINES.replace("\n", "\r"))
        await vera.sees("[Pasted 60 lines #1]")
        vera.press("enter")
        await vera.sees("Reply 1.")
        await vera.idle()
        vera.press("up", "enter")
        await vera.sees("Reply 3.")
        assert vera.sent == [LINES, LINES]
    async with launch(agree) as vera:
        vera.press("up", "enter")
        await vera.sees("Reply 1.")
        assert vera.sent == [LINES]


@pytest.mark.parametrize("text", ["  see @a", "/usr/bin/env is missing", "!rm a.txt\nis what it ran", "a\x0cb\u2028c"])
async def test_a_paste_and_enter_send_exactly_that_text(launch, folder, text):
    (folder / "a.txt").write_text("")
    async with launch(agree) as vera:
        vera.paste(text)
        vera.press("enter")
        await vera.sees("Reply 1.")
        assert vera.sent == [text]


async def test_backspace_removes_a_folded_paste_whole(launch):
    async with launch() as vera:
        vera.press("a")
        vera.paste(LINES)
        vera.press("backspace", "b")
        await vera.until(lambda: vera.draft == "ab")


async def test_an_enter_before_the_session_has_loaded_waits(launch):
    loaded = threading.Event()
    async with launch(agree, prepare=lambda session: loaded.wait(), wait=False) as vera:
        vera.press(*"early", "enter")
        await vera.sees("› early", "ctx …")
        loaded.set()
        await vera.sees("Reply 1.")
        assert vera.sent == ["early"]


async def test_history_keeps_the_draft(launch):
    async with launch(agree) as vera:
        await vera.send("one")
        vera.press(*"draft", "up")
        await vera.until(lambda: vera.draft == "one")
        vera.press("down")
        await vera.until(lambda: vera.draft == "draft")


def test_the_history_file_is_private_bounded_and_survives_damage(tmp_path):
    path = tmp_path / "history" / "folder.jsonl"
    history = InputHistory(path)
    for n in range(2 * KEPT):
        history.add(Draft.by_hand(f"message {n}"))
    with path.open("ab") as file:
        file.write(b'"torn')
    assert InputHistory(path).step(1, Draft()).text == f"message {2 * KEPT - 1}"
    assert len(path.read_bytes().splitlines()) == KEPT
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


async def test_commands_complete_and_a_fully_typed_one_runs(launch):
    async with launch() as vera:
        vera.press(*"/co")
        await vera.sees("/compact", "/context", "/copy")
        vera.press("m", "tab")
        await vera.until(lambda: vera.draft == "/compact ")
        vera.press("ctrl+u", *"/help", "enter")
        await vera.sees("Commands")


async def test_files_complete_without_ignored_ones(launch, folder):
    (folder / "src").mkdir()
    for name, text in {"src/parser.py": "PARSER", "my parts.md": "", "parked.log": "", ".gitignore": "*.log"}.items():
        (folder / name).write_text(text)
    async with launch(agree) as vera:
        vera.press(*"read @par")
        await vera.sees("› @src/parser.py", '@"my parts.md"')
        assert "parked" not in vera.screen
        vera.press("enter")
        await vera.until(lambda: vera.draft == "read @src/parser.py ")
        vera.press("enter")
        await vera.sees("Reply 1.")
        assert "PARSER" in vera.sent[0]


def test_files_whose_name_starts_with_the_query_come_first():
    index = FileIndex(["remap.py", "docs/deep/Map.md", "src/map.py", "other.py", "bad\x1bmap"])
    assert index.matching("map", 9) == ["src/map.py", "docs/deep/Map.md", "remap.py"]


async def test_a_shell_command_shows_its_output_and_asks_no_model(launch):
    async with launch() as vera:
        await vera.send("!echo $((6 * 7))")
        await vera.sees("› !echo $((6 * 7)) 42")
        assert not vera.server.requests


async def test_ctrl_c_stops_a_turn_then_clears_the_draft_then_asks_before_quitting(launch):
    async with launch([Canned("Thinking", stall=True)]) as vera:
        await vera.send("go")
        await vera.sees("Thinking")
        vera.press(*"draft", "ctrl+c")
        await vera.sees("Interrupted", "› draft")
        await vera.idle()
        vera.press("ctrl+c")
        await vera.sees("Up brings it back")
        vera.press("up")
        await vera.sees("› draft")
        vera.press("ctrl+c", "ctrl+c")
        await vera.sees("Ctrl+C again")
        assert vera.app.return_code is None
        vera.press("ctrl+c")
        await vera.until(lambda: vera.app.return_code == 0)


async def test_ctrl_d_deletes_in_a_draft_and_quits_without_one(launch):
    async with launch() as vera:
        vera.press(*"ab", "ctrl+d", "home", "ctrl+d")
        await vera.until(lambda: vera.draft == "b")
        assert vera.app.return_code is None
        vera.press("ctrl+d", "ctrl+d")
        await vera.until(lambda: vera.app.return_code == 0)


async def test_a_draft_left_at_exit_is_in_the_history(launch):
    async with launch() as vera:
        vera.press(*"unfinished")
        await vera.sees("unfinished")
    async with launch() as vera:
        vera.press("up")
        await vera.sees("unfinished")


async def test_the_palette_runs_commands(launch):
    async with launch() as vera:
        vera.press("ctrl+p")
        await vera.sees("Command palette", "/compact")
        vera.press(*"keys")
        await vera.stops_seeing("/compact")
        vera.press("enter")
        await vera.sees("Help", "Commands")


async def test_keys_typed_ahead_reach_the_palette_and_the_draft_stays(launch):
    async with launch() as vera:
        vera.press(*"draft", "ctrl+p", *"status", "enter")
        await vera.sees("Auto-compact", "› draft")


@pytest.mark.parametrize(
    ("query", "expected"),
    [("scart", ["src/cart.py"]), ("cart", ["src/cart.py"]), ("rcrt", []), ("a]^\\", ["a[x]^\\.md"]), ("", [])],
)
def test_a_file_is_found_by_an_abbreviation_when_no_name_holds_the_query(query, expected):
    paths = ["src/cart.py", "checks/start.py", "a[x]^\\.md"] if query else []
    assert FileIndex(paths).matching(query, 5) == expected
