"""The chat screen from outside, through a pseudo-terminal of 120 by 40. Reads /proc, so it needs Linux."""

import os
import re
import subprocess
import termios
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.support.server import Canned, StrictServer
from tests.tui.terminal import Terminal
from vera.config.paths import Paths
from vera.messages.entries import AssistantEntry, UserEntry
from vera.store.conversations import ConversationStore
from vera.tui.chat.completion import FileIndex

Figures = Iterator[tuple[str, float, str]]
KEYS = [chr(code) for code in range(0x430, 0x450)] + [chr(code) for code in range(0x3B1, 0x3C9)]
REPLY_CHARACTERS = 80_000  # about 20,000 tokens
PROSE = """## Step {n}

The **loader** in `stage_{n}.py` takes one row at a time, checks it against the *schema*, and passes it on. A row that
is cut short is kept until the rest arrives, so order is preserved and memory stays level.

- Read batch {n}
- Compare the `digest` column

"""
CODE = """def load_{n}(rows: list[dict], most: int = {n}) -> int:
    seen = 0
    for row in rows:
        if row.get("length", 0) > most:
            raise ValueError(f"too long: {{row!r}}")
        seen += 1
    return seen

"""
SECTION = f"{PROSE}```python\n{CODE}```\n\n"


def repeated(template: str) -> str:
    return "".join(template.format(n=n) for n in range(REPLY_CHARACTERS // len(template)))


def cpu_seconds(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(terminal: Terminal, field: str = "VmRSS") -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{terminal.process.pid}/status").read_text())[0]) / 1024


def first_echo(terminal: Terminal) -> float:
    terminal.wait_for("ctx")
    terminal.type("ж", until="ж")
    return time.monotonic() - terminal.started


def echo_until(terminal: Terminal, ending: str) -> float:
    """The median wait for a typed key, in milliseconds, until `ending` shows."""
    waits, since = [], len(terminal.output)
    for key in KEYS:
        terminal.rest(0.3)
        if waits and terminal.output.find(ending.encode(), since) >= 0:
            break
        waits.append(terminal.type(key, until=key))
    terminal.wait_for(ending, since, patience=300)
    return 1000 * median(waits)


def launch(root: Path) -> Figures:
    times = []
    with StrictServer() as server:
        for _ in range(6):
            with Terminal(root / "home", root, server.config) as terminal:
                times.append(first_echo(terminal))
        yield "launch to key echo", median(times[1:]), "s"
        with Terminal(root / "home", root, server.config) as terminal:
            terminal.rest(2)
            before = cpu_seconds(terminal.process)
            terminal.rest(5)
            yield "idle CPU", 100 * (cpu_seconds(terminal.process) - before) / 5, "%"
            yield "idle memory", megabytes(terminal), "MB"


def streams(root: Path) -> Figures:
    replies = {"20k-token reply": repeated(SECTION), "20k-token code fence": "```python\n" + repeated(CODE)}
    for name, text in replies.items():
        reply = Canned(text + "Finis", piece=16, pause=0.002)
        with StrictServer([reply]) as server, Terminal(root / "home", root, server.config) as terminal:
            terminal.rest(2)
            before = cpu_seconds(terminal.process)
            terminal.type("go\r")
            yield f"{name}, key echo", echo_until(terminal, "Finis"), "ms"
            yield f"{name}, CPU", cpu_seconds(terminal.process) - before, "s"


def paced(terminal: Terminal, act: Callable[[int], float]) -> float:
    """The median, in milliseconds, of an action done at a person's pace."""
    waits = []
    for n in range(9):
        terminal.rest(0.2)
        waits.append(act(n))
    return 1000 * median(waits)


def resize(terminal: Terminal, columns: int) -> float:
    since, start = len(terminal.output), time.monotonic()
    termios.tcsetwinsize(terminal.near, (40, columns))
    terminal.wait_for("ctx", since)
    return time.monotonic() - start


def stored_conversation(home: Path, folder: Path, messages: int) -> str:
    conversation = ConversationStore(Paths.under(home).conversations, folder).start()
    for n in range(messages // 2):
        conversation.append(UserEntry(text=f"Describe step {n}.", tokens=6))
        conversation.append(AssistantEntry(text=SECTION.format(n=n), tokens=140))
    conversation.close()
    return conversation.id


def scale(root: Path) -> Figures:
    """An empty conversation has nothing to scroll or reflow, so one of 40 messages stands beside it."""
    for messages in (0, 40, 10_000):
        home = root / f"home-{messages}"
        stored_conversation(home, root, messages)
        flags, name = ["--continue"] if messages else [], f"{messages:,} messages"
        with StrictServer(window=2**20) as server, Terminal(home, root, server.config, *flags) as terminal:
            yield f"{name}, launch to key echo", first_echo(terminal), "s"
            terminal.wait_for("test/mock")
            yield f"{name}, launch to transcript", time.monotonic() - terminal.started, "s"
            terminal.rest(1)
            yield f"{name}, key echo", paced(terminal, lambda n: terminal.type(KEYS[n + 10], KEYS[n + 10])), "ms"
            yield f"{name}, resize", paced(terminal, lambda n: resize(terminal, 100 + n)), "ms"
            if messages:
                yield f"{name}, page up", paced(terminal, lambda n: terminal.type("\x1b[5~", until="Step")), "ms"
            yield f"{name}, memory", megabytes(terminal), "MB"


def fill(root: Path) -> None:
    """50,000 files."""
    for folder in range(500):
        (place := root / f"package_{folder // 20}" / f"part_{folder}").mkdir(parents=True)
        for n in range(100):
            (place / f"module_{folder}_{n}.py").touch()


def repository(root: Path) -> Figures:
    """The two folders take turns, so that a change in the machine's load falls on both."""
    folders = {"empty folder": root / "empty", "200 skills in 50,000 files": (large := root / "large")}
    (root / "empty").mkdir()
    fill(large)
    for n in range(200):
        (skill := large / f".agents/skills/skill-{n}").mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\ndescription: Use it to check the rows of stage {n}.\n---\n{PROSE}")
    subprocess.run("git init -q && git add -A", shell=True, cwd=large, check=True)
    times = defaultdict(list)
    with StrictServer(lambda _: "Finis") as server:
        for name, folder in [*folders.items()] * 6:
            with Terminal(root / "home", folder, server.config) as terminal:
                times[f"{name}, launch to key echo"].append(first_echo(terminal))
                terminal.type("\r", until="Finis")
                times[f"{name}, launch to first answer"].append(time.monotonic() - terminal.started)
    for name, seconds in times.items():
        yield name, median(seconds[1:]), "s"


def completion(root: Path) -> Figures:
    fill(root)
    start = time.monotonic()
    FileIndex.of(root)
    yield "50,000 files, listing in the background", 1000 * (time.monotonic() - start), "ms"
    with StrictServer() as server, Terminal(root / ".home", root, server.config) as terminal:
        terminal.wait_for("test/mock")
        terminal.type("@module_", until=".py")
        waits = []
        for n in range(491, 500):
            terminal.type(("\x7f" * 4 if waits else "") + str(n)[:2])
            terminal.rest(0.2)
            waits.append(terminal.type(f"{str(n)[2]}_", until=f"module_{n}_1.py"))
        yield "50,000 files, @ completion", 1000 * median(waits), "ms"


def flood(root: Path) -> Figures:
    command = Canned(calls=[("bash", {"command": "yes a line of a long build log | head -c 1G", "timeout": 300})])
    with StrictServer([command, "Finis"]) as server, Terminal(root / "home", root, server.config, "--yes") as terminal:
        terminal.wait_for("test/mock")
        terminal.type("go\r")
        yield "1 GB of output, key echo", echo_until(terminal, "Finis"), "ms"
        yield "1 GB of output, peak memory", megabytes(terminal, "VmHWM"), "MB"


def paste(root: Path) -> Figures:
    with StrictServer() as server, Terminal(root / "home", root, server.config) as terminal:
        terminal.wait_for("test/mock")
        text = "a line of a long build log\r" * 75_000
        yield "2 MB paste", terminal.type(f"\x1b[200~{text}\x1b[201~", until="Pasted"), "s"


def report(*measures: Callable[[Path], Figures]) -> None:
    for measure in measures:
        with TemporaryDirectory() as root:
            for name, value, unit in measure(Path(root).resolve()):
                print(f"{name}: {value:.{2 if value < 10 else 0}f} {unit}", flush=True)


def main() -> None:
    report(launch, repository, streams, scale, completion, flood, paste)


if __name__ == "__main__":
    main()
