"""What stays of the edits that a trim takes away. The tools and files are real."""

import random
import re

import pytest
from msgspec.structs import replace

from tests.support.server import Canned
from tests.support.talk import compactions, prose, read, run, write
from vera.commands.registry import run_command
from vera.context.compaction.timing import pass_to_run
from vera.context.compaction.trim import Savings
from vera.context.items import full_text

OPENING = "<excerpts of='files, as your edits had left them here'>"
LINES = [f"line_{number} = {number}" for number in range(1, 61)]


def edit(old, new, path="a.py"):
    return Canned(calls=[("edit", {"path": path, "old": old, "new": new})])


def block(name, lines=14):
    return "\n".join(f"{name}_{number} = compute({name!r}, {number})" for number in range(lines))


def excerpts(seen):
    """By file and line."""
    found = {}
    for message in seen.messages:
        for part in message.text.partition(OPENING)[2].removesuffix("\n</excerpts>").split("\n\n")[1:]:
            path, *pieces = re.split(r"\n\[from line (\d+)(?:; may be outdated)?\]\n", part)
            found |= {(path, int(first)): text for first, text in zip(pieces[::2], pieces[1::2], strict=True)}
    return found


def check_against_the_files(seen, folder):
    for (path, first), text in excerpts(seen).items():
        lines = text.split("\n")
        assert (folder / path).read_text().split("\n")[first - 1 : first - 1 + len(lines)] == lines


@pytest.fixture
def work(serve, open_session, folder):
    """Gives a function that runs one turn for each list of steps, and then as many logs as it takes to trim."""
    (folder / "a.py").write_text("\n".join(LINES) + "\n")
    script, logs = [], []

    def answer(seen):
        return script.pop(0)() if callable(script[0]) else script.pop(0)

    async def say(*turns):
        for steps in turns:
            script.extend([*steps, "Done."])
            assert await start.session.send("Change it.")

    async def start(*turns, **settings):
        if not logs:
            start.server = serve(answer, window=16384)
            start.session = await open_session()
            start.session.settings.save(settings)
        session = start.session
        await say(*turns)
        trims = len(compactions(session, "trim"))

        def log():
            if len(compactions(session, "trim")) > trims:
                return "Done."
            logs.append(name := f"log{len(logs)}")
            (folder / name).write_text(prose(600, name))
            script.append(log)
            return read(name)

        script.append(log)
        assert await session.send("Look at the logs.")
        return start.server.requests[-1]

    start.say = say
    return start


async def test_a_read_and_its_edits_leave_one_current_copy_of_the_regions(work, folder):
    steps = [read("a.py"), edit(LINES[39], block("late")), edit(LINES[9], block("early"))]
    seen = await work([*steps, edit("late_7 = compute('late', 7)", "late_7 = None")])
    shown = "\n".join(excerpts(seen).values())
    assert block("early") in shown and "late_0" in shown and "late_7 = None" in shown and "late_13" in shown
    assert "compute('late', 7)" not in seen.text and LINES[25] not in seen.text
    check_against_the_files(seen, folder)


async def test_the_next_pass_replaces_them_and_a_restore_takes_them_away(work, folder):
    for number in range(32):
        (folder / f"n{number}").write_text(prose(600, number))
    looks = [read(f"n{number}") for number in range(32)]
    await work([edit(LINES[9], block("first"))], [*looks[:16], edit(block("first"), block("second")), *looks[16:]])
    shown = ["".join(excerpts(seen).values()) for seen in work.server.requests]
    assert list(dict.fromkeys(shown))[:2] == ["", block("first")] and "first" not in shown[-1]
    assert all(seen.text.count(OPENING) <= 1 for seen in work.server.requests)
    for _ in compactions(work.session):
        work.session.context.restore()
    assert not any(OPENING in item.message.text for item in work.session.context.snapshot().items)


@pytest.mark.parametrize(
    "turns",
    [
        [[edit(LINES[9], block("new")), run("sed -i s/compute/derive/ a.py")]],
        [[edit(LINES[9], block("new")), run("rm a.py")]],
        [[edit(LINES[9], block("new"))], [], []],
        [[write("b.py", content=block("new"))]],
    ],
    ids=["changed by a command", "deleted", "not edited for three turns", "written but never edited"],
)
async def test_nothing_stays_of_a_file(work, turns):
    assert "new_3" not in (await work(*turns)).text


async def test_a_whole_read_shows_what_the_user_has_changed(work, folder):
    edits = [edit(LINES[9], block("mine")), edit(LINES[49], block("other"))]
    seen = await work([*edits, after_the_user(folder, "mine_3 ", "theirs_3 ", read("a.py"))])
    assert "mine_3" not in seen.text and block("other") in seen.text


def after_the_user(folder, old, new, step):
    def change():
        (folder / "a.py").write_text((folder / "a.py").read_text().replace(old, new))
        return step

    return change


async def test_a_whole_read_renumbers_what_the_user_has_moved(work, folder):
    seen = await work([edit(LINES[9], block("mine")), after_the_user(folder, LINES[0], "\n" * 20, read("a.py"))])
    assert excerpts(seen) and "may be outdated" not in seen.text
    check_against_the_files(seen, folder)


@pytest.mark.parametrize(
    "step",
    [edit("mine_5 = compute('mine', 5)", "mine_5 = 0"), Canned(calls=[("read", {"path": "a.py", "limit": 20})])],
    ids=["an edit", "a partial read"],
)
async def test_after_the_users_change_what_is_contradicted_goes_and_the_rest_is_marked(work, folder, step):
    edits = [edit(LINES[9], block("mine")), edit(LINES[49], block("other"))]
    seen = await work([*edits, after_the_user(folder, "mine_3 ", "theirs_3 ", step)])
    assert "mine_3" not in seen.text and f"may be outdated]\n{block('other')}" in seen.text


async def test_neighbouring_regions_are_shown_as_one(work):
    seen = await work([read("a.py"), edit(LINES[9], block("new")), edit("new_7 =", "seventh =")])
    assert len(excerpts(seen)) == 1 and "seventh" in seen.text


def holder(session):
    return next(item for item in session.context.snapshot().items if OPENING in item.message.text)


async def test_pinned_excerpts_stay(work):
    await work([edit(LINES[9], block("new"))])
    pinned = holder(work.session)
    work.session.context.toggle_pin(pinned.id)
    assert pinned.message.text in (await work([], [], [])).text


@pytest.mark.parametrize("how", ["the excerpts", "a later edit", "/compact --aggressive"])
async def test_they_go_when_the_user_trims(work, how):
    await work([edit(LINES[9], block("first"))])
    session, context = work.session, work.session.context
    await work.say([edit(block("first"), block("second"))], [], [])
    later = next(item for item in context.snapshot().items if "second_3" in full_text(item.message))
    held = holder(session)
    if how.startswith("/"):
        await run_command(session, how)
    else:
        context.trim_item(held.id if how == "the excerpts" else later.id)
    assert not any(OPENING in item.message.text for item in context.snapshot().items)


async def test_a_file_that_is_moved_unread_is_not_shown(work):
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-line_9 = 9\n+nine = 9\n*** End Patch"
    assert LINES[40] not in (await work([Canned(calls=[("apply_patch", {"input": patch})])])).text


async def test_lines_that_the_model_never_saw_are_not_shown(work):
    seen = await work([edit(LINES[9], block("new")), edit("line_30 =", "renamed =")])
    assert list(excerpts(seen).values()) == [block("new")]


async def test_a_line_that_was_read_and_then_changed_in_part_is_shown_with_its_neighbours(work):
    seen = await work([read("a.py"), edit("line_30 =", "renamed =")])
    assert excerpts(seen) == {("a.py", 27): "\n".join([*LINES[26:29], "renamed = 30", *LINES[30:33]])}


async def test_a_budget_that_the_user_set_is_not_overrun(work):
    seen = await work([edit(LINES[9], block("new"))], **{"tool_results.total_budget_bytes": 4096})
    assert OPENING not in seen.text


async def test_an_excerpts_marker_cannot_be_copied_into_a_file(work, folder):
    await work([edit(LINES[9], "[from line 10]\nx = 1")])
    assert "from line" not in (folder / "a.py").read_text()


@pytest.mark.parametrize("seed", range(4))
async def test_after_any_edits_each_excerpt_is_in_its_file_at_its_line(work, folder, seed):
    pick, lines, steps = random.Random(seed), list(LINES), [read("a.py")]
    for number in range(12):
        start = pick.choice([at for at, line in enumerate(lines) if "=" in line])
        old = lines[start : start + pick.randint(1, 6)]
        new = [pick.choice([f"v{number}_{n} = {n}", "}", "    pass"]) for n in range(pick.randint(0, 9))]
        new = [*old[: pick.randrange(len(old))], *new]
        lines[start : start + len(old)] = new
        steps.append(edit("".join(f"{line}\n" for line in old), "".join(f"{line}\n" for line in new)))
    seen = await work(steps)
    assert excerpts(seen)
    check_against_the_files(seen, folder)


async def test_they_go_if_that_saves_the_wait_for_a_summary(work):
    await work([edit(LINES[9], block("new", 120))])
    snapshot = work.session.context.snapshot()
    as_notes = [replace(item, is_note=True) for item in snapshot.items]  # so that nothing else can go
    rewrites = pass_to_run(
        replace(snapshot, items=as_notes), snapshot.policy.max_request + 1000, Savings(), is_first=False, is_cold=False
    )
    assert [rewrite.target for rewrite in rewrites] == [holder(work.session).id] and OPENING not in rewrites[0].text
