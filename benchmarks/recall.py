"""How long `recall` takes over a history of 100 MB, half in the log and half in saved outputs."""

import asyncio
import random
import tempfile
import time
from pathlib import Path

from benchmarks.toolbox import call, open_toolbox
from vera.messages.entries import ResultEntry, UserEntry
from vera.store.conversation import Conversation

COMMON_WORDS = ["self", "return", "value", "error", "test", "import", "the", "if", "for", "in", "def", "none"]


def fill(conversation: Conversation) -> None:
    chance = random.Random(0)
    words = COMMON_WORDS * 100 + [f"name_{number:x}" for number in range(5000)]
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
    toolbox = open_toolbox(folder, folder / "home")
    fill(conversation := toolbox.workspace.conversation)
    cases: dict[str, dict[str, object]] = {
        "rare words": {"query": "staging port"},
        "common words": {"query": "return error value"},
        "a dozen common words": {"query": " ".join(COMMON_WORDS)},
        "two identifiers": {"query": "name_12a name_3b7"},
        "no match": {"query": "zebra crossing"},
        "one page by id": {"id": len(conversation.entries), "page": 300},
    }
    for name, arguments in cases.items():
        clock, cpu = time.perf_counter(), time.process_time()
        await call(toolbox, "recall", arguments)
        clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
        print(f"recall in 100 MB, {name}: {clock * 1000:.0f} ms, CPU {cpu * 1000:.0f} ms")
    conversation.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder)))


if __name__ == "__main__":
    main()
