"""Times `vera -p`: one turn, a long reply, and a tool step after a short and a long history."""

import json
import os
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from tests.support.process import vera
from tests.support.server import Canned, StrictServer
from tests.support.talk import SUMMARY, is_summary, prose


def _seconds(root, server, *arguments):
    (root / "config.json").write_text(json.dumps(server.config))
    start = time.perf_counter()
    status, _, err = vera(root / "work", "--yes", *arguments, env=os.environ | {"VERA_HOME": str(root)})
    assert status == 0, err
    return time.perf_counter() - start


def _steps(root, window, count):
    """The milliseconds from the server's reply to its next request, for each of `count` steps."""
    (root / "work/out").write_text(prose(300))
    moments = []

    class Timed(StrictServer):
        def serve(self, raw, headers):
            arrived = time.perf_counter()
            served = super().serve(raw, headers)
            self.requests.clear()
            moments.append((arrived, time.perf_counter()))
            return served

    def answer(seen):
        if is_summary(seen):
            return SUMMARY
        return Canned(calls=[("bash", {"command": f"cat out # {len(moments)}"})]) if len(moments) < count else "Done."

    with Timed(answer, window=window) as server:
        _seconds(root, server, "--max-steps", str(count + 1), "-p", "go")
    return [1000 * (arrived - replied) for (_, replied), (arrived, _) in pairwise(moments)]


def main():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "work").mkdir()
        for label, reply in (("one turn", "Hello."), ("a 20,000-token reply", prose(20_000))):
            with StrictServer(lambda _, reply=reply: reply) as server:
                print(f"{label}: {statistics.median(_seconds(root, server, '-p', 'hi') for _ in range(7)):.2f} s")
        times = _steps(root, 32 * 1024, 2000)
        print(f"tool step at 32k, steps 1 to 500: {statistics.median(times[:500]):.1f} ms")
        print(f"tool step at 32k, steps 1,501 to 2,000: {statistics.median(times[-500:]):.1f} ms")
        with StrictServer(lambda _: "Hello.") as server:
            print(f"one turn after those 4,000 messages: {_seconds(root, server, '-c', '-p', 'hi'):.2f} s")
        print(f"tool step at 128k: {statistics.median(_steps(root, 128 * 1024, 600)):.1f} ms")


if __name__ == "__main__":
    main()
