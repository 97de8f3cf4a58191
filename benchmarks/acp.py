"""Times `vera --acp` as an editor meets it: the start, a long reply, and loading a long conversation."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.chat import SECTION, Figures, cpu_seconds, repeated, report, stored_conversation
from tests.support.process import finish, start
from tests.support.server import Canned, StrictServer


class Editor:
    """It only decodes each line, so that the time is Vera's and not a client library's."""

    def __init__(self, root: Path) -> None:
        self.started = time.monotonic()
        self.process = start(root, "--acp", stdin=subprocess.PIPE, env=os.environ | {"VERA_HOME": str(root / "home")})
        self._place = {"cwd": str(root), "mcpServers": []}
        self.call("initialize", protocolVersion=1)

    def call(self, method: str, **params: object) -> dict[str, str]:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=self.process.stdin)
        self.process.stdin.flush()
        return next(message for message in map(json.loads, self.process.stdout) if "method" not in message)["result"]

    def new(self) -> str:
        return self.call("session/new", **self._place)["sessionId"]

    def load(self, session: str) -> None:
        self.call("session/load", sessionId=session, **self._place)

    def say(self, session: str) -> None:
        self.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "go"}])


@contextmanager
def open_editor(root: Path, server: StrictServer) -> Iterator[Editor]:
    (root / "home").mkdir(exist_ok=True)
    (root / "home/config.json").write_text(json.dumps(server.config))
    editor = Editor(root)
    try:
        yield editor
    finally:
        finish(editor.process, "")


def first_answer(root: Path) -> Figures:
    times = []
    with StrictServer(lambda _: "Hello.") as server:
        for _ in range(6):
            with open_editor(root, server) as editor:
                editor.say(editor.new())
                times.append(time.monotonic() - editor.started)
    yield "start to first answer", median(times[1:]), "s"


def long_reply(root: Path) -> Figures:
    reply = Canned(repeated(SECTION), piece=16, pause=0.0005)
    with StrictServer(["Hello.", reply]) as server, open_editor(root, server) as editor:
        editor.say(session := editor.new())
        before = cpu_seconds(editor.process)
        editor.say(session)
        yield "20k-token reply, CPU", cpu_seconds(editor.process) - before, "s"


def long_conversation(root: Path) -> Figures:
    session = stored_conversation(root / "home", root, 10_000)
    with StrictServer(window=2**20) as server, open_editor(root, server) as editor:
        asked = time.monotonic()
        editor.load(session)
        yield "loading 10,000 messages", time.monotonic() - asked, "s"


def main() -> None:
    report(first_answer, long_reply, long_conversation)


if __name__ == "__main__":
    main()
