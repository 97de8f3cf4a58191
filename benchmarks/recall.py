"""How long `recall` takes over a history of 100 MB, half in the log and half in saved outputs."""

import asyncio
import json
import random
import tempfile
import time
from pathlib import Path

from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.messages.chat import ToolCall
from vera.messages.entries import ResultEntry, UserEntry
from vera.project import Project
from vera.store.conversation import Conversation
from vera.tools.permissions.rules import Permissions
from vera.tools.shell.runner import CommandRunner
from vera.tools.toolbox import BUILT_IN, Toolbox
from vera.tools.workspace import Workspace

COMMON_WORDS = ["self", "return", "value", "error", "test", "import"]


def fill(conversation: Conversation) -> None:
    chance = random.Random(0)
    words = COMMON_WORDS * 200 + [f"name_{number:x}" for number in range(5000)]
    lines = [" ".join(chance.choices(words, k=6)) for _ in range(20_000)]

    def text(size: int) -> str:
        return "\n".join(chance.choices(lines, k=size // 45))[:size]

    conversation.append(UserEntry(text="The staging port is 8443."))
    for _ in range(10_000):
        conversation.append(ResultEntry(call_id="call", name="bash", text=text(5000)))
    for _ in range(5):
        saved = conversation.outputs.keep(text(10_000_000).encode())
        conversation.append(ResultEntry(call_id="call", name="bash", text="capped", saved=str(saved)))


async def measure(folder: Path) -> None:
    paths = Paths.under(folder / "home")
    conversation = Conversation.start(paths.conversations, folder)
    fill(conversation)
    project = Project.around(folder)
    runner = CommandRunner(project, Settings(paths))
    toolbox = Toolbox(Workspace(project, conversation, Permissions(project, paths), runner, lambda: 32_000), BUILT_IN)
    cases = {
        "rare words": {"query": "staging port"},
        "common words": {"query": "return error value"},
        "two identifiers": {"query": "name_12a name_3b7"},
        "no match": {"query": "zebra crossing"},
        "one page by id": {"id": len(conversation.entries), "page": 300},
    }
    for name, arguments in cases.items():
        start = time.perf_counter()
        output = await toolbox.prepare(ToolCall("call", "recall", json.dumps(arguments))).run(print)
        assert not output.is_error, output.text
        print(f"recall in 100 MB, {name}: {(time.perf_counter() - start) * 1000:.0f} ms")
    conversation.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder)))


if __name__ == "__main__":
    main()
