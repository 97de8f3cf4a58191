"""Conversations to replay: read from a folder, or generated."""

import gzip
import json
import random
import sysconfig
from pathlib import Path


def load(folder):
    """Each *.jsonl or *.jsonl.gz file whose lines are {"role", "text", "calls": [{"tool", "args", "output"}]}."""
    found = {}
    for path in sorted(Path(folder).glob("*.jsonl*")):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            lines = [json.loads(line) for line in file if line.strip()]
        if lines and "role" in lines[0]:
            found[path.name.partition(".jsonl")[0]] = lines
    return found


def generate(seed=1, turns=30):
    """A made-up session of reads, searches, edits and test runs, over the source of Python's standard library."""
    pick = random.Random(seed)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    sources = {path.name: path.read_text(encoding="utf-8").split("\n")[:600] for path in pick.sample(library, 40)}
    sources = {name: lines for name, lines in sources.items() if len(lines) > 200}
    recording, focus = [], []

    def step(tool, output="", error=False, **args):
        said = pick.choice(["", "", f"Next I will {tool} to see how this part behaves and what depends on it."])
        recording.append(
            {
                "role": "assistant",
                "text": said,
                "calls": [{"tool": tool, "args": args, "output": output, "error": error}],
            }
        )

    for turn in range(turns):
        focus = [*focus[-2:], pick.choice(sorted(sources))]
        recording.append(
            {"role": "user", "text": f"Task {turn}: tidy {focus[-1]}, and keep its public names as they are."}
        )
        step("read", "\n".join(sources[focus[-1]]), path=f"lib/{focus[-1]}")
        for _ in range(pick.randint(2, 20)):
            name = pick.choice(focus)
            lines, kind = sources[name], pick.random()
            at = pick.randrange(len(lines) - 60)
            if kind < 0.3:
                old = "\n".join(lines[at : at + 8])
                lines[at] += f"  # checked in task {turn}"
                step("edit", path=f"lib/{name}", old=old, new="\n".join(lines[at : at + 8]))
            elif kind < 0.5:
                step("read", "\n".join(lines[at : at + 60]), path=f"lib/{name}", offset=at + 1, limit=60)
            elif kind < 0.75:
                hits = (f"{name}:{number}:{line}" for number, line in enumerate(lines, 1) if "def " in line)
                step("bash", "\n".join(hits), command=f"grep -n def lib/{name}")
            else:
                results = (f"test_{name}::case_{case} PASSED" for case in range(pick.randint(3, 120)))
                step("bash", "\n".join(results), error=pick.random() < 0.2, command=f"pytest -v test_{name}")
        recording.append({"role": "assistant", "text": f"{focus[-1]} is tidied and its tests have run. " * 6})
    return {"generated": recording}
