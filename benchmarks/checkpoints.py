"""What checkpoints add to a command that changes one file, and how quickly /resume can search."""

import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path

from vera.checkpoints.checkpoints import Checkpoints, Watch
from vera.messages.entries import ResultEntry, UserEntry
from vera.project import Project
from vera.store.conversations import ConversationStore

FILES_IN_A_FOLDER = 12
COMMANDS = 9


def make_project(root: Path, files: int) -> None:
    """Files of about 4 kB."""
    chance = random.Random(0)
    lines = [f"name_{chance.getrandbits(24):x} = call({chance.getrandbits(40)}, 'text')\n" for _ in range(5000)]
    for number in range(files):
        folder = root / f"package{number // 500}" / f"module{number // FILES_IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text("".join(chance.choices(lines, k=100)))


async def command(checkpoints: Checkpoints, root: Path) -> tuple[float, float]:
    """Milliseconds on the clock and of CPU, for the checkpoints on both sides together."""
    clock, cpu = time.perf_counter(), time.process_time()
    async with checkpoints.watching(watch := Watch()):
        (root / "output.txt").write_text(str(clock))
    assert len(watch.changes) == 1, watch
    return (time.perf_counter() - clock) * 1000, (time.process_time() - cpu) * 1000


async def longest_stall(work: asyncio.Task[tuple[float, float]]) -> float:
    """The most milliseconds that a key would have waited for the event loop."""
    longest = 0.0
    while not work.done():
        start = time.perf_counter()
        await asyncio.sleep(0.002)
        longest = max(longest, time.perf_counter() - start - 0.002)
    return longest * 1000


async def measure_checkpoints(base: Path, files: int) -> None:
    root, home = base / "project", base / "home"
    make_project(root, files)
    for when in ("ever", "after a restart"):
        conversation = ConversationStore(home / "conversations", root).start()
        checkpoints = Checkpoints(Project.around(root), conversation, home)
        first = asyncio.create_task(command(checkpoints, root))
        stall = await longest_stall(first)
        clock, cpu = first.result()
        print(
            f"{files:,} files, first command {when}: {clock:,.0f} ms ({cpu:,.0f} CPU); keys wait {stall:.0f} ms at most"
        )
        times = []
        for _ in range(COMMANDS):
            conversation.append(UserEntry(text="so that the log has to be synced"))
            times.append(await command(checkpoints, root))
        checkpoints.close()
        conversation.close()
    clock, cpu = map(statistics.median, zip(*times, strict=True))
    print(f"{files:,} files, each later command, which takes two checkpoints: {clock:.1f} ms ({cpu:.1f} CPU)")


def measure_search(base: Path, conversations: int = 500) -> None:
    store = ConversationStore(base / "home", base)
    for _ in range(conversations):
        conversation = store.start()
        for turn in range(10):
            conversation.append(UserEntry(text=f"message {turn} " * 20))
            for _ in range(10):
                conversation.append(ResultEntry(call_id="call", name="tool", text="some output\n" * 300))
        conversation.close()
    clock, cpu = time.perf_counter(), time.process_time()
    messages = sum(1 for listing in store.listings() for _ in listing.typed())
    clock, cpu = (time.perf_counter() - clock) * 1000, (time.process_time() - cpu) * 1000
    size = sum(listing.size() for listing in store.listings()) / 1e6
    print(f"/resume, {messages:,} messages in {conversations} logs of {size:.0f} MB: {clock:.0f} ms ({cpu:.0f} CPU)")


def main() -> None:
    for files in (1000, 50_000):
        with tempfile.TemporaryDirectory() as base:
            asyncio.run(measure_checkpoints(Path(base), files))
    with tempfile.TemporaryDirectory() as base:
        measure_search(Path(base))


if __name__ == "__main__":
    main()
