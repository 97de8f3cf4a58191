"""In a large project, folders in which nothing was heard of are not looked at. No change may slip through."""

import asyncio
import mmap
import os
from pathlib import Path

import pytest

from vera.checkpoints import scan
from vera.checkpoints.activity import Activity
from vera.checkpoints.checkpoints import Watch


@pytest.fixture
async def settled(work, monkeypatch):
    if (activity := Activity.where_reliable(work.folder)) is None:
        pytest.skip("This system does not report changes to files.")
    activity.close()
    monkeypatch.setattr(scan, "WORTH_FOLLOWING", 0)
    work.shell("mkdir -p a/deep b/deep c empty; echo a > a/deep/f; echo bb > b/deep/f; echo c > c/f; ln c/f ../link")
    await asyncio.sleep(0.03)
    await work.run("true")
    return work


async def test_a_quiet_folder_is_not_looked_at(settled, monkeypatch):
    looked_at, real = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda path, **options: looked_at.append(path) or real(path, **options))
    await settled.run("true")
    assert looked_at.count(b"f") == 2  # the hard link, before and after


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("echo x > a/deep/f", ["a/deep/f"]),
        ("chmod +x a/deep/f", ["a/deep/f"]),
        ("mv a x; mv b a; mv x b", ["a/deep/f", "b/deep/f"]),
        ("rm -r a; mkdir -p a/deep; touch a/deep/g", ["a/deep/f", "a/deep/g"]),
        ("rmdir empty; mkdir empty; touch empty/f", ["empty/f"]),
        ("echo x >> ../link", ["c/f"]),
        ("ln a/deep/f b/g; echo x >> b/g", ["a/deep/f", "b/g"]),
        ("cd ..; mv work old; cp -a old work; echo x > work/a/deep/f", ["a/deep/f"]),
    ],
)
async def test_every_kind_of_change_is_seen(settled, command, changed):
    assert await settled.changed_by(command) == changed
    await asyncio.sleep(0.03)
    assert await settled.changed_by("true") == []
    assert await settled.changed_by("echo again > b/deep/f") == ["b/deep/f"]


async def test_a_change_made_between_calls_is_still_not_credited(settled):
    settled.shell("echo mine > a/deep/f")
    assert await settled.changed_by("touch a/deep/new") == ["a/deep/new"]


async def test_a_write_through_memory_is_seen_after_more_events_than_the_kernel_holds(settled):
    async with settled.checkpoints.watching(watch := Watch()):
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
            os.utime(settled.folder / "c/f")
            os.utime(settled.folder / "b/deep/f")
        with (settled.folder / "a/deep/f").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[0] = ord("z")
    assert [settled.checkpoints.name(change.path) for change in watch.changes] == ["a/deep/f"]
