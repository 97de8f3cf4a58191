import pytest

from tests.support.server import Canned
from vera.commands.permissions import permission_lines
from vera.commands.registry import run_command
from vera.errors import UsageError
from vera.messages.tooling import Decision


async def test_grants_outlast_a_restart_and_can_be_kept_and_removed(serve, open_session, folder):
    for name in ("a.key", "b.key"):
        (folder / name).write_text("text")
    calls = [("read", {"path": "a.key"}), ("read", {"path": "b.key"}), ("write", {"path": "c", "content": "c"})]
    serve([*(Canned(calls=[call]) for call in calls), "Done."])

    async def always(_):
        return Decision("always")

    first = await open_session(approve_all=False, approver=always)
    await first.send("Go.")
    await first.aclose()
    session = await open_session(approve_all=False, resume=True)
    mode, *rows = permission_lines(session)
    assert mode.startswith("Mode edits") and [row.rpartition("/")[2] for row in rows] == ["a.key", "b.key"]
    for wrong in ("keep 3", "keep", "drop 1", "remove ²"):
        with pytest.raises(UsageError, match="takes"):
            await run_command(session, f"/permissions {wrong}")
    await run_command(session, "/permissions keep 2")
    await run_command(session, "/new")
    mode, row = permission_lines(session)
    assert mode.startswith("Mode ask") and "this project" in row and row.endswith("b.key")
    await run_command(session, "/permissions remove all")
    assert permission_lines(session)[1].startswith("Nothing is granted")
