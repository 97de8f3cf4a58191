"""What masking costs, and what it changes in ordinary text: python -m benchmarks.masking [RECORDING.jsonl.gz ...]"""

import gzip
import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.project import Project
from vera.secrets.masking import Masker

_PIPE_READ = 2**16
_LARGE_RESULT = 2**20


def _split(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def _cpu_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) * 1000


def _whole(masker: Masker, texts: list[str]) -> None:
    for text in texts:
        masker.mask(text)


def _streamed(masker: Masker, texts: list[str]) -> None:
    stream = masker.stream()
    for text in texts:
        stream.feed(text)
    stream.finish()


def _report(name: str, masker: Masker, texts: list[str]) -> None:
    whole = "\n".join(texts)
    megabytes = len(whole.encode()) / 1e6
    at_once = _cpu_ms(partial(_whole, masker, _split(whole, _LARGE_RESULT))) / megabytes
    streamed = _cpu_ms(partial(_streamed, masker, _split(whole, _PIPE_READ))) / megabytes
    changed = sum(masker.mask(text) != text for text in texts)
    print(f"{name}, {megabytes:.1f} MB: {at_once:.1f} ms/MB, as a stream {streamed:.1f} ms/MB; ", end="")
    print(f"{changed} of {len(texts):,} changed")


def _outputs(recording: str) -> list[str]:
    with gzip.open(recording, "rt") as lines:
        return [call["output"] for line in lines for call in json.loads(line).get("calls", ())]


def main(*recordings: str) -> None:
    project = Project.around(Path(__file__).parent)
    files = [project.root / name for name in project.ls_files() or () if not name.endswith(".gz")]
    with tempfile.TemporaryDirectory() as home:
        masker = Masker(Settings(Paths.under(Path(home))), project)
        _report("This repository's files", masker, [file.read_text(errors="replace") for file in files])
        if recordings:
            _report("Recorded tool outputs", masker, [output for name in recordings for output in _outputs(name)])
        print(f"One short result: {_cpu_ms(partial(masker.mask, 'Edited a.py.')):.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
