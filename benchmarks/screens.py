"""How long each screen takes to appear after Enter, from outside, through a pseudo-terminal of 120 by 40."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.support.server import StrictServer
from tests.tui.terminal import Terminal
from vera.config.paths import Paths
from vera.messages.chat import ToolCall, Usage
from vera.messages.entries import AssistantEntry, ResultEntry, UserEntry
from vera.store.conversations import ConversationStore

ROUNDS = 7
NO_LOCAL_SERVERS = "from vera.providers.endpoints import LOCAL; LOCAL.clear()"
SCREENS = {  # what is typed before the Enter that is timed, and a text near the end of the screen
    "/context": ("/context", "close"),
    "/settings": ("/settings", "close"),
    "Overrides": ("/settings\r", "Reset all"),
    "a value screen": ("/settings\r\r", "without saving"),
    "/model": ("/model", "add an endpoint"),
    "/effort": ("/effort", "without saving"),
    "/resume": ("/resume", "close"),
    "/rewind": ("/rewind", "close"),
}


def fill(store: ConversationStore, messages: int) -> None:
    """A conversation of turns that each hold a message, a call, its result and an answer."""
    conversation = store.start()
    for n in range(messages // 4):
        call, usage = ToolCall(f"call_{n}", "read", f'{{"path": "stage_{n}.py"}}'), Usage(1000 + 240 * n, 20, 240 * n)
        conversation.append(UserEntry(text=f"Look at stage {n}.", tokens=10))
        conversation.append(AssistantEntry(calls=(call,), tokens=20, usage=usage))
        conversation.append(
            ResultEntry(
                call_id=call.id, name="read", subject=f"stage_{n}.py", text="row = next(rows)\n" * 40, tokens=200
            )
        )
        conversation.append(AssistantEntry(text="It reads one row at a time.", tokens=10, usage=usage))
    conversation.close()


@contextmanager
def running(messages: int, conversations: int = 1) -> Iterator[Terminal]:
    with TemporaryDirectory() as name, StrictServer(window=2**20) as server:
        root = Path(name).resolve()
        store = ConversationStore(Paths.under(root / "home").conversations, root)
        for _ in range(conversations):
            fill(store, messages)
        flags = ["--continue"] * bool(messages)
        with Terminal(root / "home", root, server.config, *flags, setup=NO_LOCAL_SERVERS) as terminal:
            terminal.wait_for("test/mock")
            terminal.rest(1)
            yield terminal


def opening(terminal: Terminal, screen: str) -> list[float]:
    """Milliseconds for each opening. The first also loads the code of the screen."""
    keys, ending = SCREENS[screen]
    steps, waits = keys.splitlines(keepends=True), []
    for _ in range(ROUNDS):
        for step in steps:
            terminal.type(step)
            terminal.rest(0.25)
        waits.append(1000 * terminal.type("\r", until=ending))
        for _ in range(keys.count("\r") + 1):
            terminal.rest(0.25)
            terminal.type("\x1b")
        terminal.rest(0.25)
    return waits


def report(name: str, waits: list[float]) -> None:
    print(f"{name}: {median(waits):.0f} ms", flush=True)
    print(f"{name}, the first time: {waits[0]:.0f} ms", flush=True)


def main() -> None:
    with running(2000) as terminal:
        for screen in SCREENS:
            report(f"2,000 messages, {screen}", opening(terminal, screen))
    for messages in (0, 10_000):
        with running(messages) as terminal:
            report(f"{messages:,} messages, /context", opening(terminal, "/context"))
    with running(4, conversations=1000) as terminal:
        report("1,000 conversations, /resume", opening(terminal, "/resume"))


if __name__ == "__main__":
    main()
