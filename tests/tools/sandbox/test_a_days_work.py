"""Whole turns against the strict server, with commands that really run."""

import re
import shutil

import pytest

from tests.support.server import Canned
from tests.support.talk import answering, run, write
from tests.tools.sandbox.rig import git, needs_bubblewrap, repository
from vera.commands.jobs import listing
from vera.commands.registry import run_command
from vera.errors import UsageError
from vera.messages.entries import ResultEntry
from vera.messages.tooling import Decision

FILES = {
    "README.md": "A sample.\n",
    "Makefile": "test:\n\tsh tests/check.sh\nbuild:\n\tmkdir -p out && cp src/* out\n",
    "src/calc.sh": "add() { echo $(($1 + $2)); }\n",
    "tests/check.sh": '. "${0%/*}/../src/calc.sh"; [ "$(add 1 2)" = 3 ] && echo passed\n',
}
DAY = [
    run("ls -la", "git status --short", "git log --oneline | head -5", "cat README.md"),
    run("find . -name '*.sh' -not -path './.git/*' | sort", "grep -n add src/calc.sh", "make test"),
    write("src/one.sh"),
    run("make test 2>&1 | tail -3", "wc -l src/*.sh"),
    write("src/two.sh", "src/three.sh"),
    run("cd tests && sh ./check.sh", "git diff --stat", "sed -n 1,5p Makefile", "make build && ls out"),
    write("notes.md", "docs/usage.md"),
    run("sh tests/check.sh | grep -c passed", "head -3 notes.md; tail -1 README.md", "make test && git status"),
    run("git diff | cat", "ls docs src | wc -l", "git add -A && git commit -qm 'Add three scripts'", "git log -1"),
    "Done.",
]


def _results(session):
    return [entry for entry in session.conversation.live if isinstance(entry, ResultEntry)]


@pytest.fixture
def project(folder):
    repository(folder, FILES)
    git(folder, "config", "user.name", "Test")
    git(folder, "config", "user.email", "test@example.com")
    return folder


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(("sandboxed", "most"), [(True, 2), (False, 6)])
async def test_twenty_commands_and_five_edits_take_few_prompts(
    serve, open_session, project, monkeypatch, sandboxed, most
):
    if sandboxed:
        needs_bubblewrap()
    else:
        monkeypatch.setattr("vera.tools.sandbox.sandbox.system_program", lambda *_: None)
    serve(DAY)
    asked = []

    async def approver(approval):
        asked.append(approval.detail)
        return Decision("always" if approval.always else "yes")

    session = await open_session(approve_all=False, approver=approver)
    assert await session.send("Work.")
    assert [result.is_error for result in _results(session)] == [False] * 25
    assert len(asked) <= most, asked
    assert session.is_sandboxed == sandboxed and git(project, "log", "-1", "--format=%s") == "Add three scripts\n"
    assert len([notice for notice in session.notices if "no sandbox" in notice]) == (0 if sandboxed else 1)


async def test_with_nobody_to_ask_the_model_hears_what_was_blocked_and_no_secret(serve, open_session, project):
    needs_bubblewrap()
    (project / ".env").write_text("PASSWORD=dummy\n")
    server = serve([run("grep -r PASSWORD= .", "touch new"), "Done."])
    session = await open_session(approve_all=False)
    assert await session.send("Look.")
    said = "\n".join(message.text for message in server.requests[-1].messages)
    assert "dummy" not in said and "the project is read-only" in said and not (project / "new").exists()


async def test_what_a_command_changes_after_the_offer_is_recorded(serve, open_session, project):
    needs_bubblewrap()
    serve([run("touch new .envrc"), "Done."])
    session = await open_session(approve_all=False, approver=(approver := answering("yes", "yes")))
    assert await session.send("Go.")
    [result] = _results(session)
    assert [approval.title[:9] for approval in approver.asked] == ["Run again", "Keep .env"]
    assert not result.is_error and str(project / "new") in [change.path for change in result.changes]
    assert (project / ".envrc").exists()


async def test_the_model_hears_of_a_job_that_the_user_stopped(serve, open_session):
    start = Canned(calls=[("bash", {"command": "echo up; sleep 60", "background": True})])
    server = serve([start, "Started.", "I see."])
    session = await open_session()
    assert listing(session) == "There are no background jobs."
    assert await session.send("Start it.") and len(session.jobs.running) == 1
    job_id = re.fullmatch(r"(\d+)  running \d+ s  echo up; sleep 60", listing(session))[1]
    for wrong in ("/jobs stop 0", "/jobs stop", f"/jobs halt {job_id}"):
        with pytest.raises(UsageError):
            await run_command(session, wrong)
    await run_command(session, f"/jobs stop {job_id}")
    assert len(session.jobs.running) == 0 and await session.send("And now?")
    assert any("stopped by the user" in message.text for message in server.requests[-1].messages)
