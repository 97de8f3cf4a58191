"""What is credited to a call, what is left out, and what it costs in storage."""

import asyncio
import os
import random
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vera.checkpoints import mirror, scan
from vera.checkpoints.checkpoints import Totals, Watch
from vera.checkpoints.copies import Copies, digest
from vera.checkpoints.versions import LARGEST_FILE
from vera.errors import StoreError

COMMIT = "git init -q; git add -A; git -c user.name=a -c user.email=a@example.com commit -qm first"


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@contextmanager
def files_cannot_grow():
    """Writes fail as on a full disk."""
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


async def test_nothing_is_stored_until_a_call_may_change_something(work, home):
    assert await work.checkpoints.totals(0) == Totals()
    assert not list(home.iterdir())


async def test_a_change_made_between_calls_is_not_credited(work):
    work.shell("echo 1 > a; echo 1 > b")
    assert await work.changed_by("echo 2 > a") == ["a"]
    work.shell("echo 2 > b; echo new > c")
    assert await work.changed_by("touch a b c") == []
    assert await work.checkpoints.totals(0) == Totals(files=1, added=1, removed=1)


async def test_a_change_that_keeps_the_size_and_the_time_is_seen(work):
    work.shell("echo 1 > a; touch -t 202001010000 a")
    await asyncio.sleep(0.03)
    await work.run("true")
    for number in range(2, 9):
        assert await work.changed_by(f"echo {number} > a; touch -t 202001010000 a") == ["a"]


async def test_ignored_files_count_but_not_secrets_or_what_tools_rebuild(start_work):
    start_work().shell(
        "mkdir -p build src/build; printf '/build\\nnotes.txt\\n.env\\n' > .gitignore; echo PASSWORD=dummy > .env;"
        f"echo 1 | tee notes.txt build/out src/build/tool.py fixture.pem; {COMMIT}"
    )
    work = start_work()
    repository = {name: state for name, state in work.files().items() if name.startswith(".git/")}
    changed = await work.changed_by(
        "mkdir -p node_modules/x env/bin; touch node_modules/x/i.js env/pyvenv.cfg env/bin/python;"
        "echo 2 | tee notes.txt build/out src/build/tool.py fixture.pem"
    )
    assert changed == ["fixture.pem", "notes.txt", "src/build/tool.py"]
    assert work.checkpoints.unprotected == (work.folder / ".env",)
    assert repository.items() <= work.files().items()
    await work.run("rm .env")
    assert "Not undone: .env: no copy" in await work.checkpoints.rewind(1, undo_files=True)


async def test_without_git_a_folder_is_not_left_out_for_its_name_alone(start_work, monkeypatch, tmp_path):
    start_work().shell(f"mkdir build; echo build > .gitignore; echo 1 > build/mine; {COMMIT}")
    work = start_work()
    monkeypatch.setenv("PATH", str(tmp_path))
    async with work.checkpoints.watching(watch := Watch()):
        (work.folder / "build/mine").unlink()
    assert [(Path(change.path).name, change.after) for change in watch.changes] == [("mine", None)]


async def test_worktrees_and_submodules_are_covered_without_their_git_files(start_work, folder):
    start_work().shell(
        f"mkdir main; cd main; echo 1 > a; {COMMIT}; git worktree add -q ../tree; git clone -q . ../tree/sub"
    )
    work = start_work(folder / "tree")
    assert await work.changed_by("echo 2 | tee a sub/a; git -C sub add a") == ["a", "sub/a"]


async def test_a_folder_of_tracked_files_stays_covered_when_a_tool_moves_in(start_work):
    start_work().shell(f"mkdir app; echo 1 > app/main.py; {COMMIT}; touch app/pyvenv.cfg")
    assert await start_work().changed_by("rm app/main.py") == ["app/main.py"]


async def test_files_that_only_come_into_sight_were_not_created(work):
    work.shell("mkdir env; touch env/pyvenv.cfg env/mine")
    assert await work.changed_by("rm env/pyvenv.cfg") == []
    assert await work.changed_by("touch env/pyvenv.cfg") == []


async def test_a_file_too_large_to_copy_or_to_name_is_reported(work):
    with (work.folder / "data.bin").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    work.shell("mkfifo pipe; touch $'caf\\xe9'")
    assert await work.changed_by("echo more >> data.bin; echo more >> caf*") == ["caf\ufffd", "data.bin"]
    assert [os.fsencode(path.name) for path in work.checkpoints.unprotected] == [b"caf\xe9", b"data.bin"]


@pytest.mark.parametrize("place", ["vera-home", "."])
async def test_veras_own_folder_inside_the_project_is_left_out(start_work, folder, place):
    work = start_work(home=folder / place)
    work.say()
    assert await work.changed_by("touch a") == ["a"]
    assert await work.changed_by("true") == []


async def test_overlapping_calls_credit_each_change_once_and_all_are_undone(work):
    work.shell("echo 0 > a")
    start, first = work.files(), work.say()
    async with work.checkpoints.watching(slow := Watch()):
        work.shell("echo 1 > a")
        await work.edit("a", "2\n")
        await work.run("echo 3 > a; echo new > b")
        await work.edit("new/c", "new\n")
        work.shell("echo 4 > a")
    work.log(slow.changes)
    assert await work.checkpoints.totals(0) == Totals(files=3, added=3, removed=1)
    assert "restored 3 files" in await work.checkpoints.rewind(first, undo_files=True)
    assert work.files() == start


async def test_two_conversations_in_one_project_each_keep_what_they_overwrote(start_work):
    one, other = start_work(), start_work()
    one.shell("echo old > a")
    first = one.say()
    async with one.checkpoints.watching(watch := Watch()):
        one.shell("echo new > a")
        await other.run("true")
    one.log(watch.changes)
    await one.checkpoints.rewind(first, undo_files=True)
    assert (one.folder / "a").read_text() == "old\n"


async def test_an_interrupted_call_keeps_its_changes(work):
    watch, running = Watch(), asyncio.Event()

    async def call():
        async with work.checkpoints.watching(watch):
            work.shell("touch half-done")
            running.set()
            await asyncio.sleep(30)

    task = asyncio.create_task(call())
    await asyncio.wait_for(running.wait(), 30)
    while task.cancel():
        await asyncio.sleep(0)
    assert [Path(change.path).name for change in watch.changes] == ["half-done"]


@pytest.mark.parametrize(
    ("module", "limit", "said"), [(scan, "MOST_FILES", "over 2 files"), (mirror, "MOST_BYTES", "GB")]
)
async def test_a_huge_project_says_so(work, monkeypatch, module, limit, said):
    monkeypatch.setattr(module, limit, 2)
    work.shell("echo 1 | tee a b c")
    watch = await work.run("rm a")
    assert said in watch.problem and not watch.changes


async def test_the_home_folder_is_never_copied(start_work):
    Path.home().mkdir(exist_ok=True)
    assert "too wide" in (await start_work(Path.home()).run("true")).problem


async def test_a_full_disk_says_so_and_checkpoints_go_on_afterwards(work):
    work.shell("echo 1 > a")
    await work.run("true")
    work.shell("echo 2 > a")
    await work.conversation.sync()
    with files_cannot_grow():
        async with work.checkpoints.watching(watch := Watch()):
            pass
        with pytest.raises(StoreError, match="Nothing was changed"):
            await work.edit("a", "3\n")
    assert "no checkpoint could be saved" in watch.problem
    first = work.say()
    await work.run("rm a")
    await work.checkpoints.rewind(first, undo_files=True)
    assert (work.folder / "a").read_text() == "2\n"


async def test_a_damaged_cache_is_made_again(start_work, home):
    earlier = start_work()
    await earlier.run("echo 1 > a")
    earlier.close()
    [cache] = home.glob("checkpoints/*/files.sqlite")
    cache.write_bytes(b"junk" * 2000)
    assert await start_work().changed_by("echo 2 > a") == ["a"]


async def test_storage_follows_the_size_of_the_change(work, home):
    pick = random.Random(1)
    text = original = "".join(f"{pick.getrandbits(160):040x}\n" for _ in range(12_000))
    (work.folder / "big").write_text(text)
    first = work.say()
    for _ in range(50):
        at = pick.randrange(len(text))
        await work.edit("big", text := f"{text[:at]}x{text[at:]}")
    await work.run("sed -i.old -e '5s/^/y/' -e '11000s/^/y/' big; rm big.old")
    work.checkpoints.close()
    assert size_of(work.conversation.path) < len(text)
    await work.checkpoints.rewind(first, undo_files=True)
    assert (work.folder / "big").read_text() == original
    assert {path.stat().st_mode & 0o077 for path in home.rglob("*")} == {0}


_PIECES = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"\r\n", b"\xff\0", b"c" * 3000, b"d" * 5000 + b"\n"]))


@given(versions=st.lists(_PIECES.map(b"".join), max_size=4))
def test_every_copy_comes_back_byte_for_byte(tmp_path, versions):
    copies = Copies(tmp_path)
    copies.keep(("path", data) for data in versions)
    copies.close()
    assert [copies.get(digest(data)) for data in versions] == versions
    copies.close()


@pytest.mark.parametrize(
    ("before", "after", "lines", "remark"),
    [
        ("a\r\nb\r\n".encode("utf-16"), "a\r\nc\r\n".encode("utf-16"), [" a", "-b", "+c"], ""),
        (b"caf\xe9\n", b"caf\xe8\n", [r"-caf\xe9", r"+caf\xe8"], ""),
        (b"a\rb\r", b"a\rc\r", [" a", "-b", "+c"], ""),
        (b"a\r\nb\r\n", b"a\nc\n", [" a", "-b", "+c"], "Line ends changed"),
        ("a\n".encode("utf-8-sig"), b"a\n", [], "Encoding changed"),
    ],
)
async def test_a_diff_shows_text_as_it_is_read_and_names_what_lines_cannot_show(work, before, after, lines, remark):
    (work.folder / "a").write_bytes(before)
    (work.folder / "next").write_bytes(after)
    await work.run("cp next a")
    (diff,) = await work.checkpoints.diffs(0, str)
    assert (diff.hunks.split("\n")[1:], diff.remark) == (lines, remark)
