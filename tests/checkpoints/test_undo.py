import asyncio
import random
import shutil

import pytest

from vera.checkpoints import scan
from vera.checkpoints.checkpoints import Totals
from vera.store.conversation import Conversation

COMMANDS = [
    "echo $RANDOM >> {0}",
    "rm -rf {0}",
    "mv {0} {1}",
    "cp -R {0} {1}",
    "chmod +x {0}",
    "chmod a-w {0}/f",
    "mkdir -p {0}/{1}; echo x > {0}/{1}/f; echo y > {0}/f",
    "rm -rf {0}; ln -s {1} {0}",
    "rm -rf {0}; printf '\\0\\377\\r\\n' > {0}",
]


def latest(work):
    return work.conversation.entries[-1].id


@pytest.mark.parametrize("seed", range(24, 32))
async def test_any_commands_can_be_undone_and_done_again(work, seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(scan, "WORTH_FOLLOWING", 0)
    pick = random.Random(seed)

    def command():
        return "; ".join(f"({pick.choice(COMMANDS).format(*pick.sample('abc', 2))}) || true" for _ in range(3))

    work.shell(command())
    points = []
    for _ in range(4):
        points.append((work.say(), work.files()))
        assert not (await work.run(command())).problem
        await asyncio.sleep(0.025)  # until the files' times can be trusted
    end, (message, then) = work.files(), pick.choice(points)
    assert "Not undone" not in await work.checkpoints.rewind(message, undo_files=True)
    assert work.files() == then
    assert "Not undone" not in await work.checkpoints.rewind(latest(work), undo_files=True)
    assert work.files() == end


async def test_undo_covers_edits_that_an_earlier_rewind_left_in_place(work):
    work.shell("echo 0 > a")
    start, first = work.files(), work.say()
    await work.edit("a", "1\n")
    second = work.say()
    await work.edit("a", "2\n")
    await work.edit("deep/er/b", "new\n")
    await work.checkpoints.rewind(second, undo_files=False)
    assert await work.checkpoints.totals(0) == Totals(files=2, added=2, removed=1)
    assert "restored 2 files" in await work.checkpoints.rewind(first, undo_files=True)
    assert work.files() == start and not (work.folder / "deep").exists()
    assert await work.checkpoints.totals(0) == Totals()


async def test_taking_a_rewind_back_returns_the_conversation_also_after_a_restart(start_work):
    work = start_work()
    first = work.say("one")
    await work.run("echo 1 > a")
    work.say("two")
    await work.checkpoints.rewind(first, undo_files=True)
    rewind = latest(work)
    work.say("instead")
    await work.run("echo other > b")
    work.close()
    work = start_work(conversation=Conversation.open(work.conversation.path))
    await work.checkpoints.rewind(rewind, undo_files=True)
    assert [entry.text for entry in work.conversation.live if entry.type == "user"] == ["one", "two"]
    assert list(work.files()) == ["a"]


async def test_the_users_own_changes_are_never_undone_or_shown(work):
    work.shell("seq 20 | tee later between untouched > /dev/null")
    first = work.say()
    await work.run("echo model | tee -a later between untouched")
    work.shell("echo mine >> later; (echo mine; cat between) > x; mv x between; echo mine > new")
    await work.run("echo again >> between")
    assert not any("mine" in diff.hunks for diff in await work.checkpoints.diffs(0, str))
    kept = {name: state for name, state in work.files().items() if name != "untouched"}
    report = await work.checkpoints.rewind(first, undo_files=True)
    assert "restored 1 file." in report and report.count("changed in another way") == 2
    assert kept.items() <= work.files().items()


async def test_hard_links_come_back_together(work):
    work.shell("echo 1 > a; ln a b")
    start, first = work.files(), work.say()
    await work.run("echo 2 > a")
    assert "restored 2 files" in await work.checkpoints.rewind(first, undo_files=True)
    assert work.files() == start and (work.folder / "a").samefile(work.folder / "b")


async def test_undo_never_writes_through_a_folder_that_became_a_link(work, tmp_path):
    work.shell("mkdir sub; echo 1 > sub/a")
    first = work.say()
    await work.run("rm -r sub")
    (outside := tmp_path / "outside").mkdir()
    (work.folder / "sub").symlink_to(outside)
    assert "Not undone: sub/a" in await work.checkpoints.rewind(first, undo_files=True)
    assert not list(outside.iterdir())


async def test_a_vanished_project_is_named_and_never_made_again(work):
    work.shell("echo 1 > a")
    first = work.say()
    await work.run("rm a")
    shutil.rmtree(work.folder)
    assert "Not undone: a" in await work.checkpoints.rewind(first, undo_files=True)
    assert not work.folder.exists()


async def test_undo_follows_a_renamed_project(start_work, folder):
    work = start_work()
    work.shell("echo 1 > a")
    first = work.say()
    await work.run("echo 2 > a")
    work.close()
    work = start_work(
        folder.rename(folder.with_name("renamed")), conversation=Conversation.open(work.conversation.path)
    )
    await work.run("echo 3 > a")
    await work.checkpoints.rewind(first, undo_files=True)
    assert (work.folder / "a").read_text() == "1\n"


async def test_a_deleted_subfolder_that_the_conversation_began_in_comes_back_where_it_was(start_work, folder):
    start_work().shell("git init -q; mkdir sub; echo 1 > sub/a")
    work = start_work(folder / "sub")
    first = work.say()
    await work.run("cd ..; rm -r sub")
    work.close()
    work = start_work(conversation=Conversation.open(work.conversation.path))
    await work.checkpoints.rewind(first, undo_files=True)
    assert (folder / "sub/a").exists() and not (folder / "a").exists()


async def test_undo_keeps_a_moved_file_that_it_could_not_put_back(work):
    work.shell("echo A=1 > .env")
    asked = work.say()
    await work.run("mv .env settings.bak; echo x > new")
    report = await work.checkpoints.rewind(asked, undo_files=True)
    assert list(work.files()) == ["settings.bak"] and "settings.bak: it was moved here" in report
