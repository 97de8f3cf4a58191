"""Small tasks, done for real by a model of your choice: python -m benchmarks.tasks --model ollama/qwen3:4b

A task has `files`, a `prompt`, and a shell `check` that runs in its folder with the answer in $ANSWER. The model works
in `edits` mode, so its commands run in the sandbox. The checks run what it wrote, with bubblewrap where that is there.
Your providers and keys are used; your conversations, and what Vera has learnt of the model, are left alone.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from vera.config.paths import Paths

TASK_FILES = sorted((Path(__file__).parent / "small_tasks").glob("*.json"))


def _run(command, folder, variables, seconds):
    """The exit status, stdout and stderr. A command that runs out of time is asked to end, and gets 124."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=variables, text=True, errors="replace", **pipes) as process:
        try:
            out, err = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.terminate()
            return 124, "", f"no answer within {seconds} s"
    return process.returncode, out, err


def _confined(command, folder):
    if not shutil.which("bwrap"):
        return command
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", folder, folder]
    return ["bwrap", *mounts, "--unshare-all", "--die-with-parent", *command]


def attempt(task, root, flags, seconds):
    """Whether the task was solved, Vera's exit status, and the last line that it wrote."""
    folder = root / "work"  # always the same, so that the instructions stay in the server's cache
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in task["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    vera = [sys.executable, "-P", "-m", "vera", "--mode", "edits", *flags, "-p", task["prompt"]]
    status, answer, notices = _run(vera, folder, os.environ | {"VERA_HOME": str(root)}, seconds)
    check = _confined(["bash", "-c", task["check"]], folder)
    failed, _, _ = _run(check, folder, {"PATH": os.environ["PATH"], "ANSWER": answer}, 20)
    return not failed, status, (notices if status else answer).strip().rpartition("\n")[2]


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks", epilog="Any other flag goes to Vera.")
    parser.add_argument("--model", required=True, metavar="PROVIDER/NAME")
    parser.add_argument("--tasks", nargs="+", type=Path, default=TASK_FILES, metavar="FILE")
    parser.add_argument("--only", nargs="+", metavar="TASK")
    parser.add_argument("--seconds", type=int, default=600, help="for each task")
    options, flags = parser.parse_known_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        root, own = Path(name), Paths.locate()
        for file in filter(Path.exists, (own.config, own.keys)):
            shutil.copy(file, root)
        for file in options.tasks:
            tasks = json.loads(file.read_text())
            names = [name for name in tasks if not options.only or name in options.only]
            solved = 0
            for name in names:
                start = time.monotonic()
                passed, status, said = attempt(tasks[name], root, ["--model", options.model, *flags], options.seconds)
                solved += passed
                verdict, took = "solved" if passed else "failed", time.monotonic() - start
                print(f"{name:<10} {verdict}  exit {status}  {took:4.0f} s  {said[:60]!r}", flush=True)
            if names:
                print(f"{file.stem}: {solved} of {len(names)}\n")


if __name__ == "__main__":
    main()
