from tests.support.server import Canned
from vera.messages.entries import AssistantEntry, UserEntry


def bash(command, **arguments):
    return Canned(calls=[("bash", {"command": command, **arguments})])


def talk(turns):
    """Fills a session with that many finished turns."""

    def prepare(session):
        for n in range(turns):
            session.conversation.append(UserEntry(text=f"question {n}", tokens=5))
            session.conversation.append(AssistantEntry(text=f"answer {n} " + "filler " * 150, tokens=160))

    return prepare
