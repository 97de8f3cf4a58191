"""What the sandbox adds to a command: python -m benchmarks.sandbox"""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.project import Project
from vera.secrets.masking import Masker
from vera.store.outputs import Outputs
from vera.tools.permissions.access import UNCONFINED, Reach
from vera.tools.shell.capture import Capture
from vera.tools.shell.runner import CommandRequest, CommandRunner

_RUNS = 40
_FILES_IN_A_FOLDER = 12
_REACHES = {"no sandbox": UNCONFINED, "read-only": Reach(), "writable": Reach(project=True)}


def _make_project(root: Path, files: int) -> Project:
    for number in range(files):
        folder = number // _FILES_IN_A_FOLDER
        path = root / f"package{folder // 60}/module{folder}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for name in (".env", "AGENTS.md", ".pre-commit-config.yaml"):
        (root / name).touch()
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return Project.around(root)


def _cpu() -> float:
    return sum(os.times()[:4])


async def _measure(root: Path, files: int) -> None:
    project, settings = _make_project(root / "project", files), Settings(Paths.under(root / "home"))
    outputs, masker = Outputs(settings.paths.conversations / "one"), Masker(settings, project)
    await asyncio.sleep(2)  # a folder that has only just changed is always listed again
    runner = CommandRunner(project, settings)

    async def run(reach: Reach) -> float:
        start = time.perf_counter()
        request = CommandRequest("true", project.folder, reach, outputs.folder)
        outcome = await runner.run(request, Capture(outputs, masker), lambda _: None)
        assert not outcome.status, outcome.status
        return (time.perf_counter() - start) * 1000

    try:
        start = time.perf_counter()
        if runner.sandbox() is None:
            print(f"Sandbox: {runner.status()}")
            return
        started = (time.perf_counter() - start) * 1000
        print(f"{files:,} files: start and probe {started:.0f} ms, first command {await run(Reach()):.0f} ms")
        for name, reach in _REACHES.items():
            before = _cpu()
            times = [await run(reach) for _ in range(_RUNS)]
            cpu = (_cpu() - before) * 1000 / _RUNS
            print(f"  {name}: median {statistics.median(times):.1f} ms, fastest {min(times):.1f} ms, CPU {cpu:.1f} ms")
    finally:
        runner.close()


def main() -> None:
    for files in (1_000, 50_000):
        with tempfile.TemporaryDirectory() as root:
            asyncio.run(_measure(Path(root).resolve(), files))


if __name__ == "__main__":
    main()
