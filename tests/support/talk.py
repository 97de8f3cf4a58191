"""Ready-made conversations for the strict server."""

import random
import re

from tests.support.server import Canned
from vera.messages.entries import CompactionEntry, NoticeEntry
from vera.messages.events import Appended, Notice
from vera.messages.tooling import Decision

SUMMARY = "## Context\nSUMMARY of the work.\n## Decisions\nNone.\n## Open questions / TODO\nCarry on."
_WORDS = re.findall(
    r"\w+", "the a parser reads each record checks its header and hands body to next stage which keeps order"
)


def prose(tokens, seed=0):
    """About that many tokens, in short lines."""
    pick = random.Random(f"{tokens} {seed}")
    return "\n".join(" ".join(pick.choices(_WORDS, k=11)) for _ in range(max(tokens // 12, 1)))


def run(*commands):
    return Canned(calls=[("bash", {"command": command}) for command in commands])


def write(*paths, content="new\n"):
    return Canned(calls=[("write", {"path": path, "content": content}) for path in paths])


def read(*paths):
    return Canned(calls=[("read", {"path": path}) for path in paths])


def is_summary(seen):
    return seen.last.role == "user" and "write a summary of the conversation" in seen.last.text


def summaries(server):
    return [seen for seen in server.requests if is_summary(seen)]


def steps(server):
    return [seen for seen in server.requests if not is_summary(seen)]


def talker(tokens=600, summary=SUMMARY):
    """A model that answers at length, which no trim can help. `summary` may be a function of the request."""

    def answer(seen):
        if is_summary(seen):
            return summary(seen) if callable(summary) else summary
        return f"Answer to {seen.last.text[:20]}\n{prose(tokens, seen.tokens)}"

    return answer


def reader(folder, tokens=900, calls=1, summary=SUMMARY):
    """A model that makes `calls` steps in each turn, each printing a new file of that size."""
    made = []

    def answer(seen):
        if is_summary(seen):
            return summary
        made.append(None)
        number = len(made)
        if number % (calls + 1) == 0:
            return "Done."
        (folder / f"f{number}").write_text(f"START{number}\n{prose(tokens, number)}\nEND{number}\n")
        return Canned(calls=[("bash", {"command": f"cat f{number}"})])

    return answer


async def chat(session, turns, start=0):
    for number in range(start, start + turns):
        assert await session.send(f"message {number}."), notices(session)
        await session.context.finish()


def notices(session):
    return [entry.text for entry in session.conversation.live if isinstance(entry, NoticeEntry)]


def compactions(session, method=None):
    entries = (entry for entry in session.conversation.live if isinstance(entry, CompactionEntry))
    return [entry for entry in entries if method in (None, entry.method)]


def shared_prefix(earlier, later):
    """Whether `later` only adds to the end of `earlier`."""
    same_start = (earlier.system, earlier.tools) == (later.system, later.tools)
    return same_start and later.messages[: len(earlier.messages)] == earlier.messages


def heard(session):
    """The notices that the session gives from now on, stored or passing."""
    texts = []

    def listen(event):
        said = event.entry if isinstance(event, Appended) else event
        if isinstance(said, Notice | NoticeEntry):
            texts.append(said.text)

    session.listeners.append(listen)
    return texts


def answering(*answers):
    """An approver that gives these answers in turn, and keeps the questions in `asked`."""

    async def approver(approval):
        approver.asked.append(approval)
        answer = answers[len(approver.asked) - 1]
        return Decision(answer) if isinstance(answer, str) else answer

    approver.asked = []
    return approver


def allowed(seen):
    """The schema of the arguments of each call that a request allows, by name; None if it holds the reply to none."""
    schema = seen.body.get("format") or seen.body.get("response_format", {}).get("json_schema", {}).get("schema")
    calls = (option["properties"] for option in schema["anyOf"]) if schema else None
    return calls and {call["name"]["const"]: call["arguments"]["properties"] for call in calls}
