from tests.support.server import Canned
from tests.support.talk import run
from vera.checkpoints import scan
from vera.messages.tooling import Decision


def approving(asked, answer="yes"):
    async def approve(approval):
        asked.append(approval)
        return Decision(answer)

    return approve


async def test_what_parallel_subagents_did_to_one_file_is_counted_and_undone(serve, open_session, folder):
    def answer(seen):
        if seen.last.role != "user":
            return "Done."
        if (name := seen.last.text.split()[0]) == "delegate":
            return Canned(calls=[("task", {"prompt": helper}) for helper in ("a", "b", "c")])
        write = ("write", {"path": f"{name}.txt", "content": "new\n"})
        return Canned(calls=[*run(f"echo {name} >> shared").calls, write, *run(f"echo {name} >> shared").calls])

    serve(answer)
    (folder / "shared").write_text("start\n")
    session = await open_session()
    assert await session.send("delegate")
    end = session.conversation.entries[-1]
    assert (end.files, end.added, end.removed) == (4, 9, 0)
    await session.rewind(session.rewind_points()[0].id, undo_files=True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"shared": "start\n"}


async def test_the_old_bytes_of_an_edited_secret_are_not_among_the_saved_outputs(serve, open_session, folder):
    (folder / ".env").write_text("COLOUR=vermilion\nSIZE=1\n")
    serve([Canned(calls=[("edit", {"path": ".env", "old": "SIZE=1", "new": "SIZE=2"})]), "Done."])
    session = await open_session(approve_all=False, approver=approving([]))
    assert await session.send("change the size")
    assert not any(b"vermilion" in path.read_bytes() for path in session.conversation.outputs.folder.glob("*"))
    await session.rewind(session.rewind_points()[0].id, undo_files=True)
    assert (folder / ".env").read_text() == "COLOUR=vermilion\nSIZE=1\n"


async def test_a_command_that_cannot_be_checkpointed_asks_first(serve, open_session, folder, monkeypatch):
    monkeypatch.setattr(scan, "MOST_FILES", 0)
    (folder / "a").touch()
    serve([run("touch b"), "Done."])
    session = await open_session(approve_all=False, mode="edits", approver=approving(asked := [], "no"))
    assert await session.send("go")
    assert len(asked) == 1 and not (folder / "b").exists()
    assert "over 0 files" in asked[0].warning or not session.is_sandboxed  # else every command asks
