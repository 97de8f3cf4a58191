import pytest

from tests.context.kit import Log, labelled
from vera.context.compaction.cut import plan_cut
from vera.context.compaction.room import NoRoom, NothingToCompact
from vera.context.compaction.trim import Trimmer
from vera.messages.entries import InstructionsEntry, PinEntry

WINDOW = 20_000  # so the target is 9,000


def earlier_turns():
    log = Log(WINDOW)
    for number in range(3):
        log.ask().read("a", f"a{number}").edit("a", f"e{number}").answer(labelled(f"r{number}", 2000))
    return log


def runs(log, *labels, tokens=1000):
    for label in labels:
        log.run(label, tokens)
    return log


def summarized(log):
    return log.summarize(plan_cut(log.snapshot(), log.policy.summarize_at))


STAYING = {
    "the last two turns stay whole": (earlier_turns().ask().run("x"), "a2 e2 r2 x"),
    "else the last steps, and no older ones out of place": (runs(earlier_turns().ask(), *"stuvwxyz"), "v w x y z"),
    "the latest failure before newer output": (
        runs(earlier_turns().ask().run("test", is_error=True), *"stuvwxyz"),
        "test w x y z",
    ),
    "an answer not yet acted on, even past the target": (
        earlier_turns().ask().run("x", 2000).call({}, labelled("answer", 8000), steps=("read a",)),
        "answer",
    ),
    "but not one that would set off the next summary": (earlier_turns().ask().run("x", 13_000), ""),
    "a folder's instructions": (
        runs(Log(WINDOW).ask().add(InstructionsEntry(path="a/AGENTS.md", text="<rules>")), *"qrstuvwxyz"),
        "rules v w x y z",
    ),
    "a skill of the running turn": (
        runs(Log(WINDOW).ask().read("s", "skill", 300, is_skill=True).idle(400), *"wxyz"),
        "skill w x y z",
    ),
}


@pytest.mark.parametrize(("log", "staying"), STAYING.values(), ids=STAYING)
def test_what_stays_beside_a_summary(log, staying):
    assert summarized(log).labels() == staying
    shown = [item.id for item in log.snapshot().items if item.entry.type == "result"]
    results = [entry.id for entry in log.live if entry.type == "result"]
    assert shown == results[len(results) - len(shown) :]
    assert log.size() < log.policy.summarize_at


def test_a_gap_in_the_running_turn_is_marked():
    log = summarized(runs(Log(WINDOW).ask("The task.").idle(400), *"wxyz"))
    record, request, *_ = (item.message.text for item in log.snapshot().items)
    assert request == "The task." and "The first steps of the work on the next message are left out" in record


@pytest.mark.parametrize(
    ("log", "error", "words"),
    [
        (Log(WINDOW).ask().answer(), NothingToCompact, "not enough finished history"),
        (earlier_turns().ask("word " * 16_000), NoRoom, "the latest messages take 16,"),
        (earlier_turns().add(PinEntry(text="word " * 16_000)).ask(), NoRoom, "the pins take 16,.*/unpin"),
        (
            earlier_turns().add(InstructionsEntry(path="a/AGENTS.md", text="word " * 16_000)).ask(),
            NoRoom,
            "the instructions and tool definitions take 17,.*a/AGENTS.md",
        ),
    ],
)
def test_a_cut_that_cannot_be_made_names_the_cause(log, error, words):
    with pytest.raises(error, match=words):
        summarized(log)


def test_a_trim_made_while_the_summary_is_written_is_not_undone():
    log = earlier_turns().ask().edit("b", "b1", 2000).edit("c", "c1", 2000).edit("d", "d1", 2000).idle(1)
    cut = plan_cut(log.run("x", 3000).snapshot(), log.policy.summarize_at)
    assert cut.rewrites
    log.answer().ask().trim(Trimmer(log.snapshot()).plan(0).rewrites())
    folds = [item.message for item in log.snapshot().items if item.is_fold and item.id >= cut.upto]
    log.summarize(cut.for_items(log.snapshot().items))
    assert folds and folds == [item.message for item in log.snapshot().items if item.is_fold]
