"""How long `grep` and `glob` take over a repository of 100,000 files, beside ripgrep alone."""

import asyncio
import random
import resource
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from benchmarks.toolbox import call, open_toolbox
from vera.tools.files.ripgrep import ripgrep

FOLDERS, FILES_IN_EACH, RUNS = 2000, 50, 3
CASES: dict[str, tuple[str, dict[str, object], list[str]]] = {
    "grep, no match": ("grep", {"pattern": "zebra"}, ["zebra"]),
    "grep, a rare regex": ("grep", {"pattern": r"def \w+_77_7\b"}, ["-n", r"def \w+_77_7\b"]),
    "grep, a common word": ("grep", {"pattern": "return"}, ["-n", "return"]),
    "glob, one name": ("glob", {"pattern": "file77_7.*"}, ["--files", "-g", "file77_7.*"]),
    "glob, a third of all": ("glob", {"pattern": "**/*.py"}, ["--files", "-g", "**/*.py"]),
}


def fill(folder: Path) -> None:
    chance = random.Random(0)
    words = ["return", "self"] * 300 + [f"name_{number:x}" for number in range(5000)]
    lines = [" ".join(chance.choices(words, k=6)) + "\n" for _ in range(5000)]
    for outer in range(FOLDERS):
        (module := folder / f"package{outer // 50}/module{outer}").mkdir(parents=True)
        for inner in range(FILES_IN_EACH):
            text = f"def step_{outer}_{inner}():\n" + "".join(chance.choices(lines, k=20))
            (module / f"file{outer}_{inner}.{('py', 'ts', 'md')[inner % 3]}").write_text(text)
    (folder / ".gitignore").write_text("*.log\n*.pyc\nbuild/\nnode_modules/\n.env\n")
    # Only the index is filled: storing the files' content too would take a minute.
    track = "git init -q && git ls-files -oz | git update-index --add --info-only -z --stdin"
    subprocess.run(track, shell=True, cwd=folder, check=True)


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


async def best_of(work: Callable[[], Awaitable[object]]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    clock, cpu = [], []
    for _ in range(RUNS):
        clock_before, cpu_before = time.perf_counter(), cpu_seconds()
        await work()
        clock.append(time.perf_counter() - clock_before)
        cpu.append(cpu_seconds() - cpu_before)
    return min(clock), min(cpu)


async def measure(folder: Path, home: Path) -> None:
    toolbox = open_toolbox(folder, home)
    for name, (tool, arguments, alone) in CASES.items():
        clock, cpu = await best_of(partial(call, toolbox, tool, arguments))
        its_clock, its_cpu = await best_of(partial(asyncio.to_thread, ripgrep, [*alone, "."], folder))
        print(
            f"{name}: {clock * 1000:.0f} ms ({clock / its_clock:.1f}x ripgrep), "
            f"CPU {cpu * 1000:.0f} ms ({cpu / its_cpu:.1f}x)"
        )
    toolbox.workspace.conversation.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        fill(Path(root, "project"))
        asyncio.run(measure(Path(root, "project"), Path(root, "home")))


if __name__ == "__main__":
    main()
