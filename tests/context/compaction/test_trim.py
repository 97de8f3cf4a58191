import random

import pytest

from tests.context.kit import Log, labelled
from vera.context.compaction.ranking import Tier, TrimRanking
from vera.context.compaction.trim import Trimmer, fold_all_steps
from vera.context.items import total
from vera.messages.entries import Attachment, ChangeEntry, PinEntry, UserEntry
from vera.messages.tooling import FileChange


def trimmed(log, budget, **options):
    return log.trim(Trimmer(log.snapshot()).plan(budget, **options).rewrites())


def turn():
    return Log().ask()


def finished():
    return turn().read("a", "a").edit("a", "edit").read("b", "b").run("log").answer().ask()


FAILED = {"effect": "ran", "subject": "pytest", "is_error": True}
RANKING = {
    "all that fits stays": (finished().read("c", "c"), 9000, "a edit b log c"),
    "finished output goes first": (finished().read("c", "c"), 3500, "a edit b c"),
    "then a finished read": (finished().read("c", "c"), 2500, "a edit c"),
    "the file being changed is the last of a finished turn": (finished().read("c", "c"), 1000, "c"),
    "finished work goes before older output of the running turn": (finished().run("x").idle(9), 1100, "x"),
    "recent reads and a failure outlast a finished turn's files": (
        finished().read("c", "c").read("d", "d").read("e", "e").run("test", is_error=True),
        4000,
        "c d e test",
    ),
    "the last eight steps overrun the budget": (turn().run("old").run("x").run("y").idle(6), 0, "x y"),
    "so does the latest failure": (turn().run("f1", is_error=True).run("f2", is_error=True).idle(20), 0, "f2"),
    "a failed call does not displace a failing test": (
        turn().run("test", is_error=True).call({}, "No such text.", is_error=True).idle(9),
        0,
        "test",
    ),
    "long logs in hand leave room for the file being changed": (
        turn().read("a", "a").edit("a", "edit").idle(4).run("x", 2000).run("y", 2000).idle(6),
        3000,
        "a edit x y",
    ),
    "a whole copy replaces all older ones": (
        turn().edit("a", "write", whole=True).edit("a", "edit").read("a", "r1").read("a", "r2"),
        9000,
        "r2",
    ),
    "however small they are": (turn().read("a", "r1", 40).read("a", "r2", 40), 9000, "r2"),
    "a part replaces only what it covers": (
        turn().read("a", "in", span=(5, 9)).read("a", "out", span=(1, 7)).read("a", "new", span=(3, 30)),
        9000,
        "out new",
    ),
    "a later run replaces an earlier": (turn().run("r1", command="t").run("r2", command="t"), 9000, "r2"),
    "a refused run replaces nothing": (
        turn().run("r1", command="t").run("no", 10, command="t", outcome="refused"),
        9000,
        "r1 no",
    ),
    "a command outdates the copies of what it changes": (
        turn().read("a", "a").read("b", "b").idle(8).run("fmt", changing=["a"]),
        9000,
        "b fmt",
    ),
    "but not one in hand, which nothing replaces": (turn().read("a", "a").run("fmt", changing=["a"]), 9000, "a fmt"),
    "until it is read again": (turn().read("a", "a").run("fmt", changing=["a"]).read("a", "a2"), 9000, "fmt a2"),
    "so does a subagent": (
        turn()
        .read("a", "a")
        .add(ChangeEntry(subject="a", changes=(FileChange("/project/a", "x", "y"),)))
        .idle(9)
        .read("a", "part", span=(1, 5)),
        9000,
        "part",
    ),
    "a whole copy replaces an attached one": (
        Log()
        .add(UserEntry(text="@a", attachments=(Attachment("a", labelled("old", 500)),)))
        .edit("a", "new", whole=True)
        .answer()
        .ask(),
        9000,
        "new",
    ),
    "small edits stay beside the copy that they change": (
        turn().read("a", "a").edit("a", "e1", 10).edit("a", "e2", 10).edit("a", "e3", 10).run("x").answer().ask(),
        1500,
        "a e1 e2 e3",
    ),
    "a search with no hits does not displace a failing test": (
        turn().call({}, labelled("test", 500) + "\nFAILED t.py::a", **FAILED).run("grep", 10, is_error=True).idle(9),
        0,
        "test grep",
    ),
    "nor does a run that timed out replace it": (
        turn().call({}, labelled("test", 500) + "\nFAILED t.py::a", **FAILED).call({}, "[timed out]", **FAILED),
        9000,
        "test",
    ),
    "no copy outlasts a later change to it": (turn().read("a", "a", 200).edit("a", "big", 900).idle(9), 500, ""),
    "three turns old goes whatever the budget": (finished().answer().ask().answer().ask(), 9000, ""),
    "unless the file is still being changed": (
        finished().answer().ask().edit("a", "e2").answer().ask(),
        9000,
        "a edit e2",
    ),
    "a skill stays for its turn": (turn().read("s", "skill", is_skill=True).run("x").idle(20), 0, "skill"),
    "and no longer": (turn().read("s", "skill", is_skill=True).answer().ask(), 0, ""),
    "a pin stays": (finished().add(PinEntry(text="<b>", target=7)), 0, "b"),
}


@pytest.mark.parametrize(("log", "budget", "staying"), RANKING.values(), ids=RANKING)
def test_what_goes_first(log, budget, staying):
    assert trimmed(log, budget).labels() == staying


@pytest.mark.parametrize(("budget", "staying"), [(3100, "test y last"), (2100, "test last"), (0, "last")])
def test_of_the_work_in_hand_the_failure_goes_last_and_the_latest_step_never(budget, staying):
    log = turn().run("test", is_error=True).run("x").run("y").run("last")
    assert trimmed(log, budget, spare_work_in_hand=False).labels() == staying


def test_all_steps_can_be_trimmed_from_under_a_plan():
    log = turn().read("a", "a").read("b", "b").run("x").answer("The plan.")
    assert log.trim(fold_all_steps(log.snapshot())).labels() == "" and log.text().endswith("]\nThe plan.")


def random_log(pick):
    log = turn()
    for number in range(pick.randrange(60)):
        path, label, tokens = pick.choice("abc"), f"n{number}", pick.choice([10, 200, 1500])
        match pick.randrange(8):
            case 0:
                log.answer().ask()
            case 1 | 2:
                log.read(path, label, tokens, span=pick.choice([None, (1, 15), (5, 50)]))
            case 3 | 4:
                log.edit(path, label, tokens, whole=pick.random() < 0.2)
            case 5:
                trimmed(log, pick.randrange(5000))
            case _:
                log.run(label, tokens, is_error=pick.random() < 0.3, changing=pick.choice(["", "", "", path]))
    return log


@pytest.mark.parametrize("seed", range(40))
def test_nothing_goes_while_anything_that_ranks_lower_remains(seed):
    pick = random.Random(seed)
    log = random_log(pick)
    before, spares = log.snapshot(), pick.random() < 0.5
    ranking = TrimRanking(before)
    plan = Trimmer(before).plan(pick.randrange(8000), spare_work_in_hand=spares)
    after = {item.id: item for item in log.trim(plan.rewrites()).snapshot().items}
    big = [item for item in before.items if item.tokens > 150 and not item.rewritten]
    stayed = [item for item in big if after.get(item.id) == item]
    went = [ranking.tier(item) for item in big if item not in stayed]
    assert max(went, default=0) <= min((ranking.tier(item) for item in stayed), default=Tier.UNTOUCHABLE)
    assert max(went, default=0) < (Tier.IN_HAND if spares else Tier.UNTOUCHABLE)
    assert total(before.items) - total(list(after.values())) == pytest.approx(plan.gain, abs=20)
