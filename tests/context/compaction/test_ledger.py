import pytest

from tests.context.kit import Log, labelled
from tests.support.talk import prose
from vera.context.compaction.ledger import write_handover, write_ledger
from vera.context.tokens import count
from vera.messages.entries import AssistantEntry, ChangeEntry, PinEntry, UserEntry
from vera.messages.tooling import FileChange


def turn(text="Fix it."):
    return Log().ask(text)


def ledger(log, space=1.0):
    return write_ledger(log.snapshot(), (), space)


GONE = FileChange("/project/old.py", "before", None)
SAYS = {
    "an answered message": (turn().answer(), "#1 (handled): Fix it."),
    "a failed turn": (turn().run("x").fail(), "#1 (unfinished): Fix it."),
    "an answer in an older log": (turn().add(AssistantEntry(text="Done.")), "#1 (handled): Fix it."),
    "an interrupted one": (turn().add(AssistantEntry(text="So", finish="interrupted")), "#1 (unfinished): Fix it."),
    "a queued message": (turn().add(UserEntry(text="Too.", origin="queued")).answer(), "#2 (handled): Too."),
    "a reason": (
        turn().run("no", command="rm a", outcome="refused", is_error=True, reason="Never delete."),
        "#3 (on refusing tool rm a): Never delete.",
    ),
    "a pin": (turn().add(PinEntry(text="Use tabs.")), "Pin #2: Use tabs."),
    "a skill of the running turn": (turn().read("s", "skill", 50, is_skill=True), labelled("skill", 50)),
    "edits and reads": (turn().read("a", "a").read("b", "b").edit("a", "e"), "changed\na\n\n## Files read\nb"),
    "what a failing command changed": (turn().run("x", changing=["gen/a.py"], is_error=True), "changed\ngen/a.py"),
    "what a subagent deleted": (turn().add(ChangeEntry(subject="rm old.py", changes=(GONE,))), "\nold.py (deleted)"),
    "an edit before a huge command": (
        turn().edit("mine.py", "e").run("x", changing=[f"gen/{number}.py" for number in range(5000)]),
        "gen/4999.py\nmine.py",
    ),
}
OMITS = {
    "a failure, which may have been fixed": (turn().run("x", command="pytest -v", is_error=True), "pytest"),
    "Vera's own nudges": (turn().add(UserEntry(text="Go on now.", origin="vera")), "Go on now."),
    "a skill of a finished turn": (turn().read("s", "skill", is_skill=True).answer().ask(), "<skill>"),
}


@pytest.mark.parametrize(("log", "line"), SAYS.values(), ids=SAYS)
def test_the_ledger_holds(log, line):
    assert line in ledger(log)


@pytest.mark.parametrize(("log", "words"), OMITS.values(), ids=OMITS)
def test_the_ledger_leaves_out(log, words):
    assert words not in ledger(log)


def chatty(turns, tokens):
    log = turn(labelled("first", 2000)).answer()
    for number in range(turns):
        log.ask(labelled(f"m{number}", tokens)).answer()
    return log


def test_the_task_in_hand_stays_whole_through_failed_turns_and_shrinks_once_it_is_done():
    specification = "\n".join(f"{number}. {prose(20, number)}" for number in range(350))
    log = chatty(5, 500).ask(specification).run("x").fail().ask("continue").fail().ask("continue")
    assert f"(unfinished): {specification}" in ledger(log) and labelled("first", 2000) in ledger(log)
    assert specification not in ledger(log.answer().ask("Something else."))


@pytest.mark.parametrize(
    ("turns", "tokens", "whole", "shortened"), [(5, 500, 5, 0), (5, 2000, 0, 5), (100, 30, 60, 0), (100, 500, 0, 30)]
)
def test_past_their_share_the_longest_messages_shrink_and_then_the_oldest_go(turns, tokens, whole, shortened):
    text = ledger(chatty(turns, tokens).ask("Next."))
    sent = [labelled(f"m{number}", tokens) for number in range(turns)]
    kept = [message for message in sent if message[:200] in text]
    assert kept == sent[-len(kept) :] and (len(kept) == turns or f"({turns - len(kept)} messages left out" in text)
    assert sum(message in text for message in sent) >= whole and text.count("[trimmed; recall id=") >= shortened
    assert labelled("first", 2000) in text and count(text) < 0.16 * 32768


def test_a_subagent_gets_the_pins_and_the_users_words_within_their_share():
    log = chatty(100, 500).add(PinEntry(text="Use tabs.")).ask("Never touch the lock file.")
    text = write_handover(log.snapshot())
    assert "Use tabs." in text and "Never touch the lock file." in text and "<first>" in text
    assert count(text) < 0.16 * 32768
