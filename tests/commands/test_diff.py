import pytest

from tests.support.process import vera
from tests.support.server import Canned
from vera.commands.diff import diff_text
from vera.commands.registry import run_command
from vera.errors import UsageError

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def test_without_the_screen_it_prints_the_files_then_each_diff_with_secrets_masked(serve, folder):
    for name, text in {"app.py": "x = 1\n", "old.txt": "bye\n", "run.sh": "", "token.txt": TOKEN}.items():
        (folder / name).write_text(text)
    change = r"printf 'x = \033[2J\n' > app.py; rm old.txt token.txt; chmod 700 run.sh; printf '\0\0' > data.bin"
    serve([Canned(calls=[("bash", {"command": change})]), "Done.", "Nothing to do."])
    assert vera(folder, "--yes", "-p", "change things")[0] == 0
    status, out, _ = vera(folder, "-c", "-p", "/diff")
    assert status == 0 and out.startswith("This turn: 5 files  +1 −3\n  app.py  +1 −1\n  data.bin  Binary")
    assert "--- a/app.py\n+++ b/app.py\n@@ -1,1 +1,1 @@\n-x = 1\n+x = \\x1b[2J\n" in out
    assert "+++ /dev/null\n@@ -1,1 +0,0 @@\n-bye\n" in out
    assert "Binary, 0 → 2 bytes" in out and "→ 700" in out and TOKEN not in out


async def test_a_turn_that_changed_nothing_gives_way_to_the_whole_conversation(serve, open_session):
    serve([Canned(calls=[("write", {"path": "a", "content": "1\n"})]), "Done.", "You are welcome."])
    session = await open_session()
    assert await session.send("write it") and await session.send("thanks")
    assert (await diff_text(session, "")).startswith("Whole conversation: 1 file  +1 −0")
    assert await diff_text(session, "turn") == "This turn: No file changed"
    with pytest.raises(UsageError, match="takes turn, all"):
        await run_command(session, "/diff HEAD")
