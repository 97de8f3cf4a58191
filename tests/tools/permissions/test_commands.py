"""What a command may reach and when it asks. Nothing here is run."""

import pytest

from vera.secrets.masking import MASK
from vera.tools.permissions.access import UNCONFINED, Reach
from vera.tools.permissions.grants import Forbidden

READ_ONLY = r"""
ls -la src
pwd && ls
cat README.md src/*.py | wc -l
head -n 20 src/app.py; tail -5 README.md
sed -n '10,40p' src/app.py
grep -rn '/api/v1' src tests
grep -rn TODO --include='*.py' .
grep -n "a\|b$" src/app.py 2>/dev/null || echo "none $?"
rg -n -A3 'def \w+' src
rg TODO -g '*.py'
find . -name '*.py' -not -path './.git/*' | sort | uniq -c | head
cd src && cat ../README.md
git status --short && git diff HEAD~1 -- src | head -50
git --no-pager log --oneline -5
git branch --show-current
cat README.md  # a remark
test -f README.md && command -v make; python3 --version; date +%F
""".strip().splitlines()

MORE_THAN_READING = r"""
cat .env
cat .e''nv
cat .en?
cat deploy/*
cat ../outside
cat ~/.bashrc
cat ~+/../outside
cat link
cat {README.md,.env}
cat $FILE
cat < .env
cat .[e]nv
head README.md -n ../outside
grep -rn PASSWORD .
grep -r PASSWORD
grep -R PASSWORD src
grep -f .env README.md
grep --file=.env README.md
grep -e PASSWORD .env
rg PASSWORD
rg --pre ./script x src
diff -r . src
git show HEAD:.env
git diff --no-index /etc/hosts README.md
git diff --output=x
git -c core.pager=x log
git branch new
sort -o out README.md
uniq README.md out
sed -i s/a/b/ README.md
sed -n '1w out' README.md
find . -exec touch x {} +
find / -name x
cd .. && ls
cd src || cat ../outside
true | cd src; cat ../outside
(cd src); cat ../outside
cd; ls
./ls
PATH=. ls
ls > out
ls >/dev/null ..
ls; touch x
ls $(touch x)
ls "`touch x`"
ls <(touch x)
ls() { touch x; }; ls
echo \' ; touch x ; \'
echo 'unclosed
test -f ../outside
test -v x
command touch x
date -s now
python --version -c x
egrep -r PASSWORD .
git grep --no-index PASSWORD
""".strip().splitlines()

DESTROYS = """
rm -rf build
rm build -fR
/bin/rm --recursive build
rm *
cd src && timeout 5 rm -r old
bash -lc 'rm -rf build'
for d in a b; do rm -r $d; done
ls | xargs rm
find . -name '*.py' -delete
git clean -fdx
git clean -f -e -n
git -C . reset --hard
git reset --har HEAD~1
git checkout -- .
git checkout src
git checkout main gone.py
git checkout -f main
git restore .
git stash drop
git branch -D topic
""".strip().splitlines()


def test_without_a_sandbox_reading_the_project_asks_nothing(guard):
    assert [command for command in READ_ONLY if guard.asks(command)] == []


def test_without_a_sandbox_all_else_asks_whatever_readers_were_granted(guard):
    (guard.root / "link").symlink_to(".env")
    for command in (
        "grep -Z a README.md",
        "cat -z README.md",
        "rg --json a src",
        "sort -R README.md",
        "ls -Q",
        "egrep a README.md",
        "git grep a",
    ):
        guard.always(command)
    tricks = ["echo #'\ntouch x\n'", "cat .e\\\nnv", "ls\rx", "cat <<E\n$(touch x)\nE"]
    guard.always("git commit")
    tricks += ["git commit # -F - <<'E'\ntouch x\nE", "git commit -F - <<'E'\nE\ntouch x\nE"]
    assert [command for command in MORE_THAN_READING + tricks if not guard.asks(command)] == []


def test_a_file_named_like_an_option_is_not_expanded_unasked(guard):
    (guard.root / "src/-oout").touch()
    assert guard.asks("cd src && sort *")


def test_git_asks_where_the_repository_would_make_it_run_a_program(guard):
    guard.git("config", "core.fsmonitor", "./script")
    assert guard.asks("git status")
    assert "`git status`" in guard.always("git status") and not guard.asks("git status -s")


def test_a_reader_that_the_project_supplies_asks(guard, monkeypatch):
    (guard.root / "src/ls").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(guard.root / "src"), prepend=":")
    assert guard.asks("ls")


def test_a_chain_needs_a_grant_for_each_piece_that_does_more_than_read(guard):
    assert guard.always("cd src && pytest -q 2>&1 | tail") == "commands that start with `pytest`"
    assert not guard.asks("pytest tests -k 'a and b'; git status")
    assert guard.always("pytest && ruff check . && mypy").count("`") == 4
    assert not guard.asks("mypy src || ruff format")
    for command in ("pytest > out", "pytest $(touch x)", "pytest | sh", "cd .. && pytest", "A=1 pytest", "pytest .env"):
        assert guard.asks(command), command
    assert guard.asks("pytest", folder=guard.root.parent) and not guard.asks("pytest", folder=guard.root / "src")
    assert guard.permit("pytest > out").question.approval.always == ""


@pytest.mark.parametrize(
    ("command", "prefix", "not_covered"),
    [
        ("npm run test -- -u", "npm run test", "npm run deploy"),
        ("cargo test -q", "cargo test", "cargo install x"),
        ("python3 -m pytest -q", "python3 -m pytest", "python3 -c 'print(1)'"),
        ("python tools/check.py a", "python tools/check.py", "python other.py"),
        ("uv run python -m pytest", "uv run python -m pytest", "uv run python -c x"),
        ("CI=1 .venv/bin/pytest -x", "CI=1 .venv/bin/pytest", "PATH=. .venv/bin/pytest"),
        (
            "git add . && git commit -q -F - <<'EOF'\nFix `it`\n\n$(Why).\nEOF",
            "git commit",
            "git commit -F - <<E\n$(x)\nE",
        ),
        ("git commit -m \"$(cat <<'EOF'\nFix (it) in `a`\n\nWhy.\nEOF\n)\"", "git commit", "git -c a=b commit"),
    ],
)
def test_always_covers_the_prefix_that_it_states(guard, command, prefix, not_covered):
    assert f"`{prefix}`" in guard.always(command)
    assert not guard.asks(f"{prefix} other arguments") and guard.asks(not_covered)


def test_always_is_never_so_broad_that_it_means_anything(guard):
    broad = (
        "bash -c ls|python3.11 -c pass|env ls|sudo ls|printf hi|git config a|uv run bash x|rm a|cat .env|grep -r a ."
    )
    for command in broad.split("|"):
        assert guard.always(command) == f"exactly `{command}`"
        assert not guard.asks(command) and guard.asks(f"{command} more")
    assert guard.always(f"cat {guard.paths.keys}") == guard.always("python3 <<'E'\nprint(1)\nE") == ""
    assert guard.always("echo ls | sh") == "exactly `echo ls | sh`" and guard.asks("echo other | sh")


@pytest.mark.parametrize("sandboxed", [False, True])
def test_no_grant_or_mode_covers_a_command_that_destroys(guard, sandboxed):
    guard.sandboxed = sandboxed
    guard.permissions.mode = "edits"
    for harmless in ("git clean -n", "git checkout -b x", "git reset HEAD", "git stash", "git restore --staged a"):
        guard.always(harmless, "write")
        assert not guard.asks(harmless, "write")
    for command in DESTROYS:
        approval = guard.permit(command).question.approval
        assert approval.always == "" and "can destroy work" in approval.warning, command


def test_in_the_sandbox_a_command_asks_only_if_it_could_have_effect(guard):
    guard.sandboxed = True
    for command in (*DESTROYS, *MORE_THAN_READING, "git push"):
        permit = guard.permit(command)
        assert (permit.reach, permit.question) == (Reach(), None)
    guard.permissions.mode = "edits"
    for command in ("make > log", "rm a.tmp", "rm -rf /tmp/scratch", "git push", "kill 12"):
        permit = guard.permit(command)
        assert (permit.reach, permit.question) == (Reach(project=True), None)
    assert guard.asks(f"rm -rf {guard.root}/src") and guard.asks(f"rm -rf {guard.root.parent}")
    for command in ("git push", "npm publish", "python -m twine upload dist/a", "gh pr merge 1"):
        assert guard.always(command, "network") == ""


def test_a_grant_gives_its_access_and_no_more(guard):
    guard.sandboxed = True
    assert guard.permit("git add .", "write", failed=True).question.approval.title == "Run again with write access"
    assert guard.always("git add . && git commit -m a", "write").endswith("`git commit`, with write access")
    guard.always("npm install", "network")
    for command, network in (
        ("git commit -m b && git log", False),
        ("npm install && git add .", False),
        ("npm install", True),
    ):
        permit = guard.permit(command)
        assert (permit.reach, permit.question) == (Reach(project=True, git=True, network=network), None)
    assert guard.permit("npm install && ./script").reach == guard.permit("ls").reach == Reach()
    assert guard.asks("npm install && ./script", "network") and guard.asks("git commit", "network")
    assert guard.always("npm install", "all") == "" and guard.permit("npm install", "all").reach == UNCONFINED
    guard.sandboxed = False
    assert guard.asks("npm install")


def test_a_grant_from_a_time_without_a_sandbox_does_not_lead_out_of_one(guard):
    guard.always("make test")
    guard.sandboxed = True
    assert guard.permit("make test").reach == Reach() and guard.asks("make test", "write")


def test_plan_mode_changes_nothing_whatever_was_granted(guard):
    guard.always("make test")
    guard.sandboxed = True
    guard.always("git commit", "write")
    guard.permissions.mode = "plan"
    assert guard.permit("git commit").reach == Reach()
    assert guard.permit("curl host", "network").reach == Reach(network=True) and guard.asks("curl host", "network")
    for refused in (lambda: guard.permit("git commit", "write"), lambda: guard.changing("a")):
        with pytest.raises(Forbidden, match="plan mode"):
            refused()
    guard.sandboxed = False
    assert guard.asks("make test") and not guard.asks("ls")


def test_a_mask_is_not_written_through_a_command_even_with_yes(guard):
    guard.restart(approve_all=True)
    assert guard.permit("rm -rf build").question is None
    with pytest.raises(Forbidden):
        guard.permit(f"echo 'A_TOKEN={MASK}' > .env")


DAY = """
git status
ls -la
git log --oneline | head -5
find . -name '*.py' | head
grep -rn 'def ' src
cat README.md
python -m pytest -q
sed -n '1,40p' src/app.py
cd src && python -m pytest -q 2>&1 | tail -20
wc -l src/*.py
ruff check . && ruff format --check .
python -m pytest tests/test_app.py -x
make test
git diff --stat
ruff check src
make test 2>&1 | tail
git diff | head -40
git add -A && git commit -m 'Fix the parser'
git log -1
git status --short
""".strip().splitlines()


@pytest.mark.parametrize(("sandboxed", "most"), [(False, 6), (True, 2)])
def test_twenty_commands_and_five_edits_take_few_prompts(guard, sandboxed, most):
    guard.sandboxed = sandboxed
    prompts = 0
    for number, command in enumerate(DAY):
        edit = guard.changing(f"src/file{number}.py") if number % 4 == 3 else None
        for question in filter(None, (edit, guard.permit(command, "write" if "commit" in command else None).question)):
            prompts += 1
            guard.answer_always(question)
    assert len(DAY) == 20 and 0 < prompts <= most
